// Package unprivileged starts and confines the daemon's workers: processes that parse what a user's programs made, as that
// user, and that none of those programs can read or trace.
package unprivileged

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// Confinement says what a worker is to become.
type Confinement struct {
	Name     string
	UID, GID int
	Groups   []int
	Memory   int64 // bytes, beyond what it has at its start
	// Dials lets it open TCP connections.
	Dials bool
}

// Command returns the command that starts this very program as a worker, also once an upgrade has replaced its file.
// What a dying worker prints may hold secrets, and goes nowhere.
func Command(name, flag string) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{name, flag}, Env: []string{}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

// Reap waits for a worker to end. One that is stopped is ended too, so that nothing waits for it.
func Reap(worker *os.Process) {
	for unix.Waitid(unix.P_PID, worker.Pid, new(unix.Siginfo), unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT, nil) == unix.EINTR {
		continue
	}
	_ = worker.Kill()
	_, _ = worker.Wait() // whoever was using it has failed for want of an answer
}

// Confine turns this process into a worker. It starts as root, since whatever has just been exec'd as a user can be
// traced by that user's other processes, and the agent is one of them.
func Confine(c Confinement) error {
	for _, step := range []struct {
		what string
		do   func(Confinement) error
	}{
		{"limit its memory", limitMemory},
		{"become the user", becomeUser},
		{"drop its capabilities", dropCapabilities},
		{"confirm that it cannot be traced", confirm},
		{"filter its system calls", filterSystemCalls},
	} {
		if err := step.do(c); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

// limitMemory bounds the address space, of which Go has by now reserved much that it will never use.
func limitMemory(c Confinement) error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	stat, err := self.Stat()
	if err != nil {
		return err
	}
	debug.SetMemoryLimit(c.Memory / 2)
	size := uint64(stat.VirtualMemory()) + uint64(c.Memory)
	return errors.Join(
		unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: size, Max: size}),
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
		os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0), // the daemon's own is low, and inherited
		os.WriteFile("/proc/self/comm", []byte(c.Name), 0),
	)
}

// becomeUser goes in two steps. A change of the effective id sets the process as dumpable as fs.suid_dumpable says, so
// the real id stays root's until that is undone. Without root, a worker can only be its own user's.
func becomeUser(c Confinement) error {
	if os.Geteuid() == 0 {
		err := errors.Join(syscall.Setgroups(c.Groups), syscall.Setresgid(c.GID, c.GID, c.GID), syscall.Setresuid(0, c.UID, 0))
		if err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	return syscall.Setresuid(c.UID, c.UID, c.UID)
}

// dropCapabilities matters for root's own worker, which a change of user has not stripped.
func dropCapabilities(Confinement) error {
	header, none := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno != 0 {
		return errno
	}
	return nil
}

func confirm(c Confinement) error {
	dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	if err != nil {
		return err
	}
	if ruid, euid, suid := unix.Getresuid(); dumpable != 0 || ruid != c.UID || euid != c.UID || suid != c.UID {
		return fmt.Errorf("its uids are %d, %d and %d, and dumpable is %d", ruid, euid, suid, dumpable)
	}
	return nil
}

// allowedCalls are what Go's runtime needs, and the use of descriptors that are open already. So a worker has no
// network, opens no file, runs no program, and cannot reach the daemon's socket, where it would pass for a person.
var allowedCalls = []uint32{
	unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_WRITE, unix.SYS_RECVMSG, unix.SYS_FCNTL, unix.SYS_CLOSE,
	unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_GETTIME, unix.SYS_GETRANDOM,
	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE,
	unix.SYS_CLONE, unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY,
	unix.SYS_TGKILL, unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK,
	unix.SYS_RESTART_SYSCALL, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST, // the C library's threads, under the race detector
}

// dialingCalls are what Go's net package needs beside those, once it has a socket.
var dialingCalls = []uint32{
	unix.SYS_CONNECT, unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT, unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME, unix.SYS_SHUTDOWN,
	unix.SYS_WRITEV, unix.SYS_SPLICE, unix.SYS_PIPE2,
}

// filterSystemCalls makes all but allowedCalls fail as if the kernel lacked them. It goes through prctl, since older
// versions of systemd leave seccomp(2) out of @system-service.
func filterSystemCalls(c Confinement) error {
	const numberOffset, archOffset, familyOffset = 0, 4, 16 // in struct seccomp_data
	arch := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	refuse := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4}, bpf.JumpIf{Val: arch, SkipTrue: 1}, refuse,
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
	}
	allowIfAmong := func(values ...uint32) {
		for _, value := range values {
			program = append(program, bpf.JumpIf{Val: value, SkipFalse: 1}, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW})
		}
	}
	if allowIfAmong(allowedCalls...); c.Dials {
		allowIfAmong(dialingCalls...)
		program = append(program, bpf.JumpIf{Val: unix.SYS_SOCKET, SkipTrue: 1}, refuse, bpf.LoadAbsolute{Off: familyOffset, Size: 4})
		allowIfAmong(unix.AF_INET, unix.AF_INET6)
	}
	raw, err := bpf.Assemble(append(program, refuse))
	if err != nil {
		return err
	}
	filter := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))} // the same layout
	_, _, errno := psx.Syscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0)
	if errno == 0 {
		_, _, errno = psx.Syscall3(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&filter)))
	}
	if errno != 0 {
		return errno
	}
	return nil
}
