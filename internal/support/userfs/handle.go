package userfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ErrGone says for certain that a file no longer exists under any name.
var ErrGone = errors.New("file was deleted")

// Handle identifies a file across renames, links and reboots. A file that
// reuses the inode number of a deleted one has another.
type Handle string

// Handle returns the file's handle. On a file system that has none, the inode
// number and the time of birth stand in, and cannot be opened.
func (f *File) Handle() Handle {
	h, _, err := unix.NameToHandleAt(int(f.Fd()), "", unix.AT_EMPTY_PATH)
	if err != nil {
		return Handle(fmt.Sprintf("born:%d:%d", f.Info.Ino, f.Info.Btime))
	}
	return Handle(fmt.Sprintf("%d:%x:%d", h.Type(), h.Bytes(), f.Info.Btime))
}

// OpenHandle finds a file wherever it has moved. near is a path that it once
// had. It takes root; the content is still read with the user's rights.
func (u *User) OpenHandle(h Handle, near string) (*File, error) {
	var (
		kind int32
		data []byte
	)
	if _, err := fmt.Sscanf(string(h), "%d:%x:", &kind, &data); err != nil {
		return nil, errors.ErrUnsupported
	}
	f, err := u.openByHandle(near, func(int) (unix.FileHandle, error) { return unix.NewFileHandle(kind, data), nil })
	if err == nil && f.Handle() != h {
		_ = f.Close()
		return nil, fs.ErrNotExist
	}
	return f, err
}

// OpenInode is OpenHandle for a file known only by inode number and generation,
// on the file systems whose handles are made of those two. The caller checks
// that it got the file it meant.
func (u *User) OpenInode(ino uint64, gen uint32, near string) (*File, error) {
	return u.openByHandle(near, func(dir int) (unix.FileHandle, error) {
		var system unix.Statfs_t
		if err := unix.Fstatfs(dir, &system); err != nil {
			return unix.FileHandle{}, err
		}
		model, _, err := unix.NameToHandleAt(dir, "", unix.AT_EMPTY_PATH)
		if err != nil {
			return model, err
		}
		data, order := model.Bytes(), binary.NativeEndian
		switch kind := uint32(system.Type); {
		case len(data) == 8 && (kind == unix.EXT4_SUPER_MAGIC || kind == unix.XFS_SUPER_MAGIC):
			order.PutUint32(data, uint32(ino))
			order.PutUint32(data[4:], gen)
		case len(data) == 12 && kind == unix.XFS_SUPER_MAGIC, len(data) == 20 && kind == unix.BTRFS_SUPER_MAGIC:
			order.PutUint64(data, ino)
			order.PutUint32(data[len(data)-4:], gen)
		case len(data) == 12 && kind == unix.TMPFS_MAGIC:
			order.PutUint32(data, gen)
			order.PutUint64(data[4:], ino)
		default:
			return model, errors.ErrUnsupported
		}
		return unix.NewFileHandle(model.Type(), data), nil
	})
}

func (u *User) openByHandle(near string, build func(dir int) (unix.FileHandle, error)) (*File, error) {
	dir, err := u.Nearest(near)
	if err != nil {
		return nil, err
	}
	mount, err := u.openDir(dir)
	if err != nil {
		return nil, err
	}
	defer mount.Close()
	h, err := build(int(mount.Fd()))
	if err != nil {
		return nil, err
	}
	fd, err := unix.OpenByHandleAt(int(mount.Fd()), h, unix.O_PATH|unix.O_CLOEXEC)
	if errors.Is(err, unix.ESTALE) {
		return nil, ErrGone
	} else if err != nil {
		return nil, &fs.PathError{Op: "open by handle", Path: near, Err: err}
	}
	return u.hold(fd, near)
}

// Nearest returns the deepest directory above path that still exists.
func (u *User) Nearest(path string) (string, error) {
	for dir := range Above(filepath.Dir(path)) {
		if _, info, err := u.Lstat(dir); err == nil && info.IsDir() {
			return dir, nil
		}
	}
	return "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}
