// Package inotify follows folders. Package fsnotify always asks to hear of every write, which doubles what a write in
// the folder costs; this hears when a written file is closed.
package inotify

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// Watcher is safe for concurrent use.
type Watcher struct {
	*os.File
	fd      int
	folders sync.Map // by watch descriptor
	watches sync.Map // by folder
}

// Change is something that happened to a name. With no name, changes have been lost.
type Change struct {
	Name          string
	Created, Gone bool
}

// IsLoss reports whether the watcher has lost changes, and cannot say which.
func (c Change) IsLoss() bool { return c.Name == "" }

const (
	madeMask = unix.IN_CREATE | unix.IN_MOVED_TO
	goneMask = unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
)

// NewWatcher returns a watcher of no folder. The caller closes it.
func NewWatcher() (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("inotify_init", err)
	}
	return &Watcher{File: os.NewFile(uintptr(fd), "inotify"), fd: fd}, nil
}

// Add follows the names in a folder.
func (w *Watcher) Add(dir string) error {
	watch, err := unix.InotifyAddWatch(w.fd, dir, madeMask|goneMask|unix.IN_CLOSE_WRITE|unix.IN_ATTRIB|unix.IN_ONLYDIR)
	if err != nil {
		return &os.PathError{Op: "watch", Path: dir, Err: err}
	}
	w.folders.Store(int32(watch), dir)
	w.watches.Store(dir, uint32(watch))
	return nil
}

// Remove undoes Add.
func (w *Watcher) Remove(dir string) {
	value, _ := w.watches.LoadAndDelete(dir)
	if watch, ok := value.(uint32); ok {
		_, _ = unix.InotifyRmWatch(w.fd, watch) // it fails for a folder that is gone
	}
}

// Changes yields until the watcher is closed.
func (w *Watcher) Changes(yield func(Change) bool) {
	for buffer := make([]byte, 64<<10); ; {
		size, err := w.Read(buffer)
		if err != nil {
			return
		}
		for rest := buffer[:size]; len(rest) >= unix.SizeofInotifyEvent; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
			rest = rest[end:]
			value, _ := w.folders.Load(watch)
			switch dir, known := value.(string); {
			case mask&unix.IN_IGNORED != 0:
				w.folders.Delete(watch)
				w.watches.CompareAndDelete(dir, uint32(watch))
			case mask&unix.IN_Q_OVERFLOW != 0 && !yield(Change{}),
				known && !yield(Change{filepath.Join(dir, name), mask&madeMask != 0, mask&goneMask != 0}):
				return
			}
		}
	}
}
