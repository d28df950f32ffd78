package sources

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"

	"vigil/internal/secrets/files"
)

// noEntry is what a look-up gives for a file that has none.
var noEntry = &Entry{}

// index finds entries by key, path and inode, and keeps the kernel watching those that expose. Its lock is never
// held over I/O.
type index struct {
	watches *files.Watches
	clean   *files.Clean
	derived Derived

	mu      sync.Mutex
	entries map[string]*Entry // by key
	byPath  map[string]string // keys
	byID    map[files.ID]string
	unsaved set[string] // keys
	// generation counts the changes of the tables.
	generation int
}

func newIndex(watches *files.Watches, clean *files.Clean, derived Derived) *index {
	return &index{
		watches: watches, clean: clean, derived: derived,
		entries: map[string]*Entry{}, byPath: map[string]string{}, byID: map[files.ID]string{}, unsaved: set[string]{},
	}
}

func (x *index) withKey(key string) *Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	return cmp.Or(x.entries[key], noEntry)
}

func (x *index) withID(id files.ID) *Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	return cmp.Or(x.entries[x.byID[id]], noEntry)
}

func (x *index) at(path string) *Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	return cmp.Or(x.entries[x.byPath[path]], noEntry)
}

// of returns the entry of this very inode.
func (x *index) of(f *files.File) *Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, key := range [...]string{x.byID[f.ID], x.byPath[f.Path]} {
		if e := x.entries[key]; e != nil && e.handle == f.Handle {
			return e
		}
	}
	return noEntry
}

// predecessor returns the entry that a new inode at path takes over.
func (x *index) predecessor(path string) *Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	return cmp.Or(x.entries[path], x.entries[x.byPath[path]], noEntry)
}

func (x *index) all() []*Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Values(x.entries))
}

func (x *index) placed() (entries []*Entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, key := range x.byPath {
		entries = append(entries, x.entries[key])
	}
	return entries
}

// freeKey returns the wanted key, with a number if it is taken.
func (x *index) freeKey(wanted string) string {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := wanted
	for n := 2; x.entries[key] != nil; n++ {
		key = wanted + keySeparator + strconv.Itoa(n)
	}
	return key
}

// currentGeneration is asked before the tables are used on a file, and its answer given to put.
func (x *index) currentGeneration() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.generation
}

// expire makes every entry out of date, also those that are being made.
func (x *index) expire() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.generation++
	for key, e := range x.entries {
		expired := *e
		expired.version.Firm = false
		x.entries[key] = &expired
	}
}

// put adds an entry, or replaces the one with its key, whose lock the caller holds.
func (x *index) put(e Entry, generation int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	old := cmp.Or(x.entries[e.key], noEntry)
	if old.Exists() && x.byPath[old.path] == e.key {
		delete(x.byPath, old.path)
	}
	if old.Exists() && old.id != e.id && x.byID[old.id] == e.key {
		// A read of the old inode may still be on its way. Under the lock, it finds either the entry or this.
		delete(x.byID, old.id)
		if old.Exposes() {
			x.derived.Tombstone(old.id, old.Exposures())
		} else {
			x.clean.Add(old.id, files.Version{Ctime: old.version.Ctime})
		}
	}
	e.version.Firm = e.version.Firm && generation == x.generation
	e.watch = old.watch
	if e.Exposes() {
		x.watches.Set(&e.watch, e.id)
	} else {
		x.watches.End(&e.watch)
	}
	x.entries[e.key], x.byID[e.id], x.unsaved[e.key] = &e, e.key, true
	if e.path != "" {
		x.byPath[e.path] = e.key
	}
	x.clean.Remove(e.id)
}

// drop removes an entry from the index, if it is there, and from the store.
func (x *index) drop(key string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.unsaved[key] = true
	e := x.entries[key]
	if e == nil {
		return
	}
	delete(x.entries, key)
	if x.byPath[e.path] == key {
		delete(x.byPath, e.path)
	}
	if x.byID[e.id] == key {
		delete(x.byID, e.id)
	}
	watch := e.watch
	x.watches.End(&watch)
}

// takeUnsaved returns the entries that have changed, by key. nil is one that was dropped.
func (x *index) takeUnsaved() map[string]*Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.unsaved) == 0 {
		return nil
	}
	taken := make(map[string]*Entry, len(x.unsaved))
	for key := range x.unsaved {
		taken[key] = x.entries[key]
	}
	x.unsaved = set[string]{}
	return taken
}
