package daemon

import (
	"os"

	"golang.org/x/sys/unix"
)

// claimCPUShare has the scheduler prefer the daemon to the calls that wait for it. Where it groups processes by session,
// thirty busy agents would leave it a thirtieth, and their lookups would time out. Under systemd the unit's CPUWeight counts instead.
func claimCPUShare() {
	if session, _ := unix.Getsid(0); session == os.Getpid() { // or else the share is also a person's shell's
		_ = os.WriteFile("/proc/self/autogroup", []byte("-10"), 0) // a kernel may lack such groups
	}
}
