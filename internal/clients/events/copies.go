package events

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// maxCopies is how many masked copies are kept for each user. A client reads one as soon as it has its path.
const maxCopies = 16

// Copies keeps masked copies of files, each in a folder of its own. The folders are the daemon's, so that no user can
// lead a write elsewhere, and only the user can read a copy.
type Copies struct {
	Dir string

	mu      sync.Mutex
	folders map[uint32][]string // oldest first
}

// put makes a copy with the base name of the original, and returns its path.
func (c *Copies) put(uid uint32, original, text string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.folders == nil {
		c.folders = map[uint32][]string{}
		_ = os.RemoveAll(c.Dir) // an earlier daemon's; what stays does no harm
	}
	folder := filepath.Join(c.Dir, rand.Text())
	if c.folders[uid] = append(c.folders[uid], folder); len(c.folders[uid]) > maxCopies {
		_ = os.RemoveAll(c.folders[uid][0])
		c.folders[uid] = c.folders[uid][1:]
	}
	const passable = 0o711 // whatever the umask is
	path := filepath.Join(folder, filepath.Base(original))
	err := cmp.Or(
		os.MkdirAll(folder, passable), os.Chmod(c.Dir, passable), os.Chmod(folder, passable),
		os.WriteFile(path, []byte(text), 0o400), os.Chown(path, int(uid), -1),
	)
	if err != nil {
		return "", fmt.Errorf("make a masked copy: %w", err)
	}
	return path, nil
}
