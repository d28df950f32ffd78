package sensor

import (
	"iter"
	"os"
	"strconv"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Sockets yields a copy of each socket that a process holds, good until the next. It begins with the
// few descriptors from `likely` on, which it may yield twice.
func Sockets(pid, likely int) iter.Seq[int] {
	return func(yield func(int) bool) {
		process, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			return
		}
		defer unix.Close(process)
		visit := func(theirs int) bool {
			// Only sockets are copied: closing the copy of a file would flush it.
			var stat unix.Stat_t
			if unix.Stat("/proc/"+strconv.Itoa(pid)+"/fd/"+strconv.Itoa(theirs), &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
				return true
			}
			fd, err := unix.PidfdGetfd(process, theirs, 0)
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
		entries, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/fd") // a process that has gone holds none
		for _, entry := range entries {
			if theirs, err := strconv.Atoi(entry.Name()); err == nil && !visit(theirs) {
				return
			}
		}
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
