package userfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	// ErrNotRegular is returned for a directory, a FIFO, a device or a socket.
	ErrNotRegular = errors.New("not a regular file")
	// ErrTooLarge comes with as much of the file as the limit allows.
	ErrTooLarge = errors.New("file is too large")
)

// Info is what the kernel says about a file. Times are in nanoseconds.
type Info struct {
	Ino          uint64
	Size         int64
	Ctime, Btime int64 // Btime is 0 where the file system has none
	Owner, Links uint32
	mode         uint16
}

// IsDir reports whether the file is a directory.
func (i Info) IsDir() bool { return i.mode&unix.S_IFMT == unix.S_IFDIR }

// File is a regular file held by an O_PATH descriptor: it stays the same file
// whatever happens to its name. The caller closes it.
type File struct {
	*os.File
	// Path is where the file was when it was opened, with links resolved.
	Path string
	// Info is from that moment too.
	Info Info
	user *User
}

// Open finds the regular file at path, following links.
func (u *User) Open(path string) (*File, error) {
	return u.openAt(unix.AT_FDCWD, path, 0)
}

// OpenIn is Open in the mount namespace, and under the root, of a process.
func (u *User) OpenIn(pid int, path string) (*File, error) {
	root, err := os.OpenFile("/proc/"+strconv.Itoa(pid)+"/root", unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return u.openAt(int(root.Fd()), path, unix.RESOLVE_IN_ROOT)
}

func (u *User) openAt(dir int, path string, resolve uint64) (*File, error) {
	fd, err := u.locate(dir, path, 0, resolve)
	if err != nil {
		return nil, err
	}
	return u.hold(fd, path)
}

// locate returns an O_PATH descriptor. The links in /proc are refused, because
// root's right to follow them does not go with its other rights.
func (u *User) locate(dir int, path string, flags, resolve uint64) (fd int, err error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | flags, Resolve: resolve | unix.RESOLVE_NO_MAGICLINKS}
	err = u.as(func() (err error) {
		fd, err = unix.Openat2(dir, path, &how)
		return err
	})
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// hold takes ownership of fd.
func (u *User) hold(fd int, name string) (*File, error) {
	info, err := stat(fd)
	if err == nil && info.mode&unix.S_IFMT != unix.S_IFREG {
		err = ErrNotRegular
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return &File{File: os.NewFile(uintptr(fd), name), Path: pathOf(fd, name), Info: info, user: u}, nil
}

func link(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// pathOf falls back on name for a file that was opened by handle and whose name
// the kernel no longer has in its cache.
func pathOf(fd int, name string) string {
	path, err := os.Readlink(link(fd))
	if path = strings.TrimSuffix(path, " (deleted)"); err != nil || path == "/" {
		return name
	}
	return path
}

func stat(fd int) (Info, error) {
	var s unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s); err != nil {
		return Info{}, err
	}
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	return Info{
		Ino: s.Ino, Size: int64(s.Size), Ctime: nanos(s.Ctime), Btime: nanos(s.Btime),
		Owner: s.Uid, Links: s.Nlink, mode: s.Mode,
	}, nil
}

// Exists reports whether a path leads to a file of any type.
func (u *User) Exists(path string) bool {
	fd, err := u.locate(unix.AT_FDCWD, path, 0, 0)
	if err == nil {
		_ = unix.Close(fd)
	}
	return err == nil
}

// Stat describes a file of any type, and returns its path with links resolved.
func (u *User) Stat(path string) (string, Info, error) { return u.describe(path, 0) }

// Lstat is Stat for a link itself.
func (u *User) Lstat(path string) (string, Info, error) { return u.describe(path, unix.O_NOFOLLOW) }

// Readlink returns what a symbolic link points to.
func (u *User) Readlink(path string) (target string, err error) {
	err = u.as(func() (err error) {
		target, err = os.Readlink(path)
		return err
	})
	return target, err
}

func (u *User) describe(path string, flags uint64) (string, Info, error) {
	fd, err := u.locate(unix.AT_FDCWD, path, flags, 0)
	if err != nil {
		return "", Info{}, err
	}
	defer unix.Close(fd)
	info, err := stat(fd)
	return pathOf(fd, path), info, err
}

// ReadFile reads a regular file of at most limit bytes.
func (u *User) ReadFile(path string, limit int64) ([]byte, error) {
	f, err := u.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadAll(limit)
}

// Changed reports whether the file's ctime has moved since it was opened.
func (f *File) Changed() bool {
	now, err := stat(int(f.Fd()))
	return err != nil || now.Ctime != f.Info.Ctime
}

// InMemory reports whether the file lies on tmpfs.
func (f *File) InMemory() bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &system) == nil && system.Type == unix.TMPFS_MAGIC
}

// Reader opens the file for reading, if its user may. The caller closes it.
func (f *File) Reader() (*os.File, error) {
	fd, err := f.reopen()
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: f.Path, Err: err}
	}
	return os.NewFile(uintptr(fd), f.Path), nil
}

// reopen returns a descriptor for reading.
func (f *File) reopen() (fd int, err error) {
	err = f.user.as(func() (err error) {
		// O_NONBLOCK fails at once where another process holds a lease.
		fd, err = unix.Open(link(int(f.Fd())), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

// ReadAll returns the content, or its first limit bytes and ErrTooLarge.
func (f *File) ReadAll(limit int64) ([]byte, error) {
	r, err := f.Reader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return data[:limit], fmt.Errorf("%s holds more than %d bytes: %w", f.Path, limit, ErrTooLarge)
	}
	return data, err
}

// Busy reports whether any process has the file open, or mapped, for writing.
// The kernel grants a read lease only if none has. A file system with no leases
// always seems idle.
func (f *File) Busy() bool {
	fd, err := f.reopen()
	if err != nil {
		return errors.Is(err, unix.EWOULDBLOCK)
	}
	defer unix.Close(fd)
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return errors.Is(err, unix.EAGAIN)
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing ends it too
	return false
}
