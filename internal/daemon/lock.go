package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"vigil/internal/store/statedir"
)

// locks are folders that this process has to itself. The kernel releases them
// however it ends, so none is ever stale.
type locks []*os.File

// take locks a folder, making it with that mode if it is missing.
func (l *locks) take(dir string, mode fs.FileMode) error {
	file, err := statedir.Lock(dir, mode)
	if err == nil {
		*l = append(*l, file)
	}
	return err
}

// takePins locks the folder of the pins, if it exists and is not yet held. It can
// hold no ordinary file, so the lock is on the folder.
func (l *locks) takePins(dir string) error {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if slices.ContainsFunc(*l, func(held *os.File) bool { return sameFile(held, folder) }) {
		return folder.Close()
	}
	*l = append(*l, folder)
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another vigild is already running with its pins in %s; stop it first, or give this one its own --pin-dir", dir)
	} else if err != nil {
		return fmt.Errorf("locking %s: %w", dir, err)
	}
	return nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (l *locks) release() {
	for _, file := range *l {
		_ = file.Close()
	}
}
