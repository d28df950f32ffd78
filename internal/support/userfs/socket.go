package userfs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// ErrMoved is returned for a socket that has been renamed, linked or changed since it was bound.
var ErrMoved = errors.New("the socket has changed since it was bound")

// Listener returns the id of the process that began to listen on the Unix socket at path, which may have ended since.
// It connects for that, and sends nothing. It follows no link.
func (u *User) Listener(path string) (pid int, info Info, err error) {
	place, err := u.locate(unix.AT_FDCWD, path, 0, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return 0, Info{}, err
	}
	defer unix.Close(place)
	if info, err = stat(place); err == nil && info.Btime != 0 && info.Ctime != info.Btime {
		err = ErrMoved
	}
	if err == nil {
		pid, err = u.peerAt(link(place))
	}
	if err != nil {
		return 0, Info{}, &fs.PathError{Op: "connect", Path: path, Err: err}
	}
	return pid, info, nil
}

func (u *User) peerAt(path string) (pid int, err error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(socket)
	if err := u.as(func() error { return unix.Connect(socket, &unix.SockaddrUnix{Name: path}) }); err != nil {
		return 0, err
	}
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}
