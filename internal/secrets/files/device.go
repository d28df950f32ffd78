package files

import (
	"os"

	"golang.org/x/sys/unix"
)

// DeviceOf returns the kernel's number for the device that a folder lies on.
func (u *User) DeviceOf(dir string) (dev uint64, ok bool) {
	d, err := os.OpenFile(dir, unix.O_PATH, 0)
	if err != nil {
		return 0, false
	}
	defer d.Close()
	id, _, err := u.kernel.Identify(d)
	return id.Dev, err == nil
}
