package sources

import (
	"path/filepath"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/internal/secrets/files"
)

// maxFolders bounds the folders that are followed for one user.
const maxFolders = 4096

// folders holds the folders in which changes are followed, and the paths there that are stale: to be read again.
type folders struct {
	wake func()

	mu      sync.Mutex
	watched map[string]bool // false until the watcher has been given it
	stale   *lru.Cache[string, struct{}]
}

func newFolders(wake func()) *folders {
	return &folders{wake: wake, watched: map[string]bool{}, stale: files.NewCache[string, struct{}]()}
}

// follow asks for a folder to be watched.
func (f *folders) follow(dir string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, asked := f.watched[dir]; !asked && len(f.watched) < maxFolders && filepath.IsAbs(dir) {
		f.watched[dir] = false
		f.wake()
	}
}

func (f *folders) forget(dir string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.watched, dir)
}

func (f *folders) isWatched(dir string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.watched[dir]
}

// takeUnwatched returns the folders that the caller must now watch.
func (f *folders) takeUnwatched() (dirs []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for dir, watched := range f.watched {
		if !watched {
			dirs, f.watched[dir] = append(dirs, dir), true
		}
	}
	return dirs
}

func (f *folders) addStale(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stale.Add(path, struct{}{})
}

func (f *folders) takeStale() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	paths := f.stale.Keys()
	f.stale.Purge()
	return paths
}
