package procs

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAProcessHoldsASocketUntilItClosesIt(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		t.Fatal(err)
	}
	self := os.Getpid()
	if !slices.Contains(NewestFirst(), self) || !HoldsSocket(self, uint32(stat.Ino)) || HoldsSocket(0, uint32(stat.Ino)) {
		t.Error("the socket is not found in this process alone")
	}
	if err := unix.Close(fd); err != nil || HoldsSocket(self, uint32(stat.Ino)) {
		t.Errorf("it is held after it was closed (%v)", err)
	}
}
