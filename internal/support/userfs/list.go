package userfs

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// Entry is a folder or a regular file in a folder.
type Entry struct {
	Name  string
	IsDir bool
	// Ino and Ctime are set for a file.
	Ino   uint64
	Ctime int64
}

// List returns a folder's folders and the regular files whose names are wanted, from its first limit entries. It takes
// the user's rights once for all of them, and follows no link in the folder.
func (u *User) List(path string, limit int, wanted func(name string) bool) (entries []Entry, seen int, err error) {
	dir, err := u.openDir(path)
	if err != nil {
		return nil, 0, err
	}
	defer dir.Close()
	err = u.as(func() error {
		all, err := dir.ReadDir(limit)
		for _, entry := range all {
			var s unix.Stat_t
			switch name := entry.Name(); {
			case entry.IsDir():
				entries = append(entries, Entry{Name: name, IsDir: true})
			case entry.Type().IsRegular() && wanted(name) && unix.Fstatat(int(dir.Fd()), name, &s, unix.AT_SYMLINK_NOFOLLOW) == nil:
				entries = append(entries, Entry{Name: name, Ino: s.Ino, Ctime: s.Ctim.Nano()})
			}
		}
		if seen = len(all); errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return entries, seen, err
}
