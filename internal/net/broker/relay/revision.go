package relay

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Revision is a counter in memory that the daemon shares with a worker. The daemon raises it before the kernel lets more
// of a connection through whose call has changed. So a worker may keep a ruling, with no message, while it stays the same.
type Revision struct {
	*atomic.Uint64
	memory []byte
}

const revisionSize = int(unsafe.Sizeof(atomic.Uint64{}))

// NewRevision returns a counter, and the file by which a worker gets it. Neither side can change the file's size.
func NewRevision() (Revision, *os.File, error) {
	fd, err := unix.MemfdCreate("revision", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return Revision{}, nil, err
	}
	file := os.NewFile(uintptr(fd), "revision")
	var r Revision
	if err = file.Truncate(int64(revisionSize)); err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	}
	if err == nil {
		r, err = mapRevision(fd, unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		return Revision{}, nil, errors.Join(err, file.Close())
	}
	return r, file, nil
}

func mapRevision(fd, protection int) (Revision, error) {
	memory, err := unix.Mmap(fd, 0, revisionSize, protection, unix.MAP_SHARED)
	if err != nil {
		return Revision{}, err
	}
	return Revision{(*atomic.Uint64)(unsafe.Pointer(&memory[0])), memory}, nil
}

// Close ends the use of the counter.
func (r Revision) Close() error { return unix.Munmap(r.memory) }
