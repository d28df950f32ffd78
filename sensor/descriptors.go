package sensor

import (
	"iter"
	"os"
	"strconv"
	"sync"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// descriptors gives access to the descriptors of one process. The zero value is that of none.
type descriptors struct {
	pid     int
	process int // a pidfd
	folder  int // /proc/PID/fd
}

// openDescriptors returns the zero value for a process that has gone.
func openDescriptors(pid int) descriptors {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return descriptors{}
	}
	folder, err := unix.Open(fdFolder(pid), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		_ = unix.Close(process)
		return descriptors{}
	}
	return descriptors{pid, process, folder}
}

func fdFolder(pid int) string { return "/proc/" + strconv.Itoa(pid) + "/fd" }

func (d descriptors) close() {
	if d.pid != 0 {
		_, _ = unix.Close(d.process), unix.Close(d.folder) // nothing was written
	}
}

// sockets is Sockets for this process.
func (d descriptors) sockets(likely int) iter.Seq[int] {
	return func(yield func(int) bool) {
		if d.pid == 0 {
			return
		}
		visit := func(theirs int) bool {
			// Only sockets are copied: closing the copy of a file would flush it.
			var stat unix.Stat_t
			if unix.Fstatat(d.folder, strconv.Itoa(theirs), &stat, 0) != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
				return true
			}
			fd, err := unix.PidfdGetfd(d.process, theirs, 0)
			if err != nil {
				return true
			}
			defer unix.Close(fd)
			return yield(fd)
		}
		for theirs := likely; likely > 0 && theirs < likely+4; theirs++ {
			if !visit(theirs) {
				return
			}
		}
		entries, _ := os.ReadDir(fdFolder(d.pid)) // a process that has gone holds none
		for _, entry := range entries {
			if theirs, err := strconv.Atoi(entry.Name()); err == nil && !visit(theirs) {
				return
			}
		}
	}
}

// withSocket runs do on a copy of a socket, and reports whether the process holds it.
func (d descriptors) withSocket(socket Socket, do func(fd int)) bool {
	for fd := range d.sockets(socket.descriptor) {
		if cookie, _ := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_COOKIE); cookie == socket.Cookie {
			do(fd)
			return true
		}
	}
	return false
}

// socketFinder finds held sockets. It keeps the last process's descriptors open, since the next socket is mostly its too.
type socketFinder struct {
	mu   sync.Mutex
	last descriptors
}

// withSocket runs do on a copy of a socket, if its process still holds it.
func (f *socketFinder) withSocket(socket Socket, do func(fd int)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last.pid != socket.pid || !f.last.withSocket(socket, do) { // the id may be another process's by now
		f.last.close()
		f.last = openDescriptors(socket.pid)
		f.last.withSocket(socket, do)
	}
}

func (f *socketFinder) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last.close()
	f.last = descriptors{}
}

// Sockets yields a copy of each socket that a process holds, good until the next. It begins with the
// few descriptors from `likely` on, which it may yield twice.
func Sockets(pid, likely int) iter.Seq[int] {
	return func(yield func(int) bool) {
		d := openDescriptors(pid)
		defer d.close()
		d.sockets(likely)(yield)
	}
}

// Tag puts the sockets that an adopted process already had under its call's gate.
func (s *Sensor) Tag(process Process) {
	owner := bpfProc{Agent: process.Agent, Call: process.Call, Id: process.ID, Image: process.Image, Pid: uint32(process.PID), Uid: process.UID}
	for fd := range Sockets(process.PID, 0) {
		if family, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN); family == unix.AF_INET || family == unix.AF_INET6 {
			_ = s.maps.Tags.Update(int32(fd), bpfTag{Owner: owner}, ebpf.UpdateNoExist) // a tag that is there stays
		}
	}
}
