package sensor

import (
	"time"

	"golang.org/x/sys/unix"
)

// wallTime converts a recent reading of the kernel's monotonic clock, in milliseconds that wrap around.
func wallTime(milliseconds uint32) time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for an unknown clock
	age := uint32(now.Nano()/int64(time.Millisecond)) - milliseconds
	return time.Now().Add(-time.Duration(age) * time.Millisecond)
}
