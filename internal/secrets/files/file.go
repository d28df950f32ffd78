package files

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/internal/support/userfs"
)

const (
	// Tick is longer than the clock step of file times. A file that changed
	// within it may change again with no trace in its ctime.
	Tick = 20 * time.Millisecond
	// cacheSize bounds each of a user's caches.
	cacheSize = 1 << 16
)

// File is an open file with its identities. The caller closes it.
type File struct {
	*userfs.File
	ID     ID
	Handle userfs.Handle
	// Written is the kernel's flag, as the file was opened. See [Kernel.Identify].
	Written bool
	opened  time.Time
}

// Version returns the version that the file had when it was opened.
func (f *File) Version() Version {
	return Version{Ctime: f.Info.Ctime, Firm: f.opened.Sub(time.Unix(0, f.Info.Ctime)).Abs() > Tick}
}

// Version says which content of a file was looked at. The zero value is none.
type Version struct {
	Ctime int64
	// Firm is set if no later content can have the same ctime.
	Firm bool
}

// Covers reports whether a file with this ctime surely has the content that was looked at.
func (v Version) Covers(ctime int64) bool { return v.Firm && v.Ctime == ctime }

// Clean remembers, of files that have no entry anywhere, the version that was found free of secrets.
type Clean = lru.Cache[ID, Version]

// NewCache returns a bounded cache, which is safe for concurrent use.
func NewCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](cacheSize) // fails only for a size of 0
	return cache
}

// Controls reports whether a user may speak for a file.
func Controls(uid uint32, file userfs.Info) bool { return uid == 0 || uid == file.Owner }
