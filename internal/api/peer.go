package api

import (
	"errors"
	"net"
	"time"

	"vigil/internal/support/procs"

	"golang.org/x/sys/unix"
)

// Peer is the process that made a connection, as the kernel tells it.
type Peer struct {
	PID int // 0 if the process is outside the daemon's pid namespace
	UID uint32

	conn     *net.UnixConn
	accepted time.Duration // since boot
}

// Owns reports whether the peer may see and change that user's data.
func (p Peer) Owns(uid uint32) bool { return p.UID == 0 || p.UID == uid }

func peerOf(conn *net.UnixConn) (Peer, error) {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		return Peer{}, err
	}
	cred, err := option(conn, unix.GetsockoptUcred, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	return Peer{PID: int(cred.Pid), UID: cred.Uid, conn: conn, accepted: time.Duration(now.Nano())}, nil
}

func option[T any](conn *net.UnixConn, get func(fd, level, name int) (T, error), name int) (value T, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return value, err
	}
	if failed := raw.Control(func(fd uintptr) { value, err = get(int(fd), unix.SOL_SOCKET, name) }); failed != nil {
		return value, failed
	}
	return value, err
}

// Alive reports whether PID still names the running process that connected. A
// process can connect, pass the socket on and exit. Then nothing says that it
// was under an agent, and its number may by now be another's.
func (p Peer) Alive() bool {
	const (
		tick      = 10 * time.Millisecond // USER_HZ
		pfExiting = 0x4                   // set before the probes forget a process, and kept by a zombie
	)
	stat, found := procs.Stat(p.PID)
	if !found || stat.Flags&pfExiting != 0 || time.Duration(stat.Starttime)*tick > p.accepted {
		return false
	}

	// Linux 6.5 names the very process, which also covers the wait in the backlog.
	pidfd, err := option(p.conn, unix.GetsockoptInt, unix.SO_PEERPIDFD)
	if err != nil {
		return errors.Is(err, unix.ENOPROTOOPT)
	}
	defer unix.Close(pidfd)
	err = unix.PidfdSendSignal(pidfd, 0, nil, 0) // sends nothing
	return err == nil || errors.Is(err, unix.EPERM)
}
