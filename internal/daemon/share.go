package daemon

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"vigil/internal/support/procs"
)

// claimCPUShare has the scheduler prefer the daemon to the calls that wait for it. Where it groups processes by session,
// thirty busy agents would leave it a thirtieth, and their lookups would time out. Under systemd the unit's CPUWeight counts instead.
func claimCPUShare() {
	leader, _ := unix.Getsid(0)
	// sudo makes a session for its command. Any other is also a person's shell's, whose share is not ours to change.
	if leader == os.Getpid() || leader == os.Getppid() && filepath.Base(procs.Exe(leader)) == "sudo" {
		_ = os.WriteFile("/proc/self/autogroup", []byte("-10"), 0) // a kernel may lack such groups
	}
}
