// Package atomicfile writes a file whole or not at all, and durably. The modes that it is given hold whatever the umask.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// Replace gives a file new content, and keeps its mode, its owner, its group and any symbolic link to it.
// A file that does not exist yet gets newMode.
func Replace(path string, data []byte, newMode fs.FileMode) error {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return write(path, data, newMode, nil)
	} else if err != nil {
		return err
	}
	old, err := os.Stat(target)
	if err != nil {
		return err
	}
	return write(target, data, old.Mode(), old.Sys().(*syscall.Stat_t))
}

// WritePrivate writes a file that only this process's user can read, in place of whatever is at the path.
func WritePrivate(path string, data []byte) error { return write(path, data, 0o600, nil) }

func write(path string, data []byte, mode fs.FileMode, owner *syscall.Stat_t) error {
	dir := filepath.Dir(path)
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it does nothing once the file is in place
	if owner != nil {
		if err := pending.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("keeping the owner and group of %s: %w", path, err)
		}
	}
	_, err = pending.Write(data)
	if err := errors.Join(err, pending.Chmod(mode.Perm())); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return Sync(dir)
}

// Sync makes a file, or the list of a folder's entries, durable.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// MakeDir makes a missing folder with that mode, and the missing ones above it so that everyone can enter them.
func MakeDir(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeDir(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil {
		return err
	}
	return os.Chmod(dir, mode)
}
