package web

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"vigil/sensor"
)

var (
	errAgent    = errors.New("this page is for people, and does not answer an agent or its calls")
	errNoHolder = errors.New("cannot tell which process is asking, so it might be an agent; use a browser on this machine, or `ssh -L`")
)

// peers finds out who is at the other end of a loopback connection.
type peers struct {
	agents func(pid, socket int) bool
	last   atomic.Int64 // the process found last, which a browser's next connection also comes from
}

// identify returns the user who made the connection. It fails unless a process is
// seen to hold it, so hiding or leaving gains nothing.
func (p *peers) identify(from, to *net.TCPAddr) (uid uint32, err error) {
	uid, inode, err := sensor.FindSocket(from, to)
	if err != nil {
		return 0, errors.Join(errNoHolder, err)
	}
	all, err := procfs.AllProcs()
	if err != nil {
		return 0, err
	}
	here, err := os.Stat("/proc/thread-self/ns/net")
	if err != nil {
		return 0, err
	}
	pids := []int{int(p.last.Load())}
	for _, proc := range slices.Backward(all) {
		pids = append(pids, proc.PID)
	}
	for _, pid := range pids {
		if there, err := os.Stat(fmt.Sprintf("/proc/%d/ns/net", pid)); err != nil || !os.SameFile(here, there) {
			continue
		}
		if held, agents := p.inspect(pid, inode); agents {
			return 0, errAgent
		} else if held {
			p.last.Store(int64(pid))
			return uid, nil
		}
	}
	return 0, errNoHolder
}

// inspect reports whether a process holds the socket, and if so whether it is an agent's.
func (p *peers) inspect(pid int, inode uint32) (held, agents bool) {
	dir, link := fmt.Sprintf("/proc/%d/fd/", pid), fmt.Sprintf("socket:[%d]", inode)
	entries, _ := os.ReadDir(dir) // a process that has gone holds none
	i := slices.IndexFunc(entries, func(entry os.DirEntry) bool {
		target, _ := os.Readlink(dir + entry.Name())
		return target == link
	})
	if i < 0 {
		return false, false
	}
	theirs, _ := strconv.Atoi(entries[i].Name())
	for socket := range sensor.Sockets(pid, theirs) {
		var stat unix.Stat_t
		if unix.Fstat(socket, &stat) == nil && stat.Ino == uint64(inode) {
			return true, p.agents(pid, socket)
		}
	}
	return false, false
}
