package box

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Daemon controls the vigild of a box, and its FalkorDB.
type Daemon struct {
	box     *Box
	process *process // nil unless it was started and not stopped since
}

// Start starts vigild, and returns once it is guarding or observing.
func (d *Daemon) Start(flags ...string) (err error) {
	if d.box.Unguarded {
		return nil
	}
	argv := append([]string{"vigild"}, flags...)
	if !d.box.Unscoped {
		argv = append(argv, "--cgroup", filepath.Join(d.box.cgroup, userGroup))
	}
	cmd := d.box.command(daemonGroup, nil, argv...)
	log, err := os.OpenFile(d.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if d.process, err = d.box.start(daemonGroup, cmd); err != nil {
		return err
	}
	var status string
	up := func() bool {
		status, err = d.box.Root("vigil", "status")
		if strings.Contains(status, "only observing") {
			err = nil
		}
		return err == nil || d.process.ended()
	}
	// Several boxes may be starting at once, each through the kernel's verifier.
	for range 4 {
		if Eventually(up) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("vigild did not come up: %w\n%s%s", err, status, d.Log())
	}
	return nil
}

// Up reports whether the daemon was started and not stopped since.
func (d *Daemon) Up() bool { return d.process != nil }

// Stop sends vigild a signal, and waits until it and FalkorDB have ended.
func (d *Daemon) Stop(signal syscall.Signal) error {
	daemon := d.process
	if daemon == nil {
		return nil
	}
	d.process = nil
	if err := daemon.cmd.Process.Signal(signal); err != nil {
		return err
	}
	if err := daemon.wait(); err != nil && signal != syscall.SIGKILL {
		return fmt.Errorf("vigild did not stop cleanly: %w", err)
	}
	if !Eventually(func() bool { return len(d.PIDs()) == 0 }) {
		return errors.New("FalkorDB outlives vigild")
	}
	return nil
}

// Signal sends vigild a signal.
func (d *Daemon) Signal(signal syscall.Signal) error {
	if d.process == nil {
		return nil
	}
	err := d.process.cmd.Process.Signal(signal)
	if err == nil && signal == syscall.SIGSTOP { // it has stopped only when all its threads have
		err = unix.Waitid(unix.P_PID, d.process.cmd.Process.Pid, nil, unix.WSTOPPED|unix.WNOWAIT, nil)
	}
	return err
}

// SignalGraph sends FalkorDB a signal.
func (d *Daemon) SignalGraph(signal syscall.Signal) error {
	if d.process == nil {
		return nil
	}
	err := errors.New("FalkorDB is not running")
	for _, pid := range d.PIDs() {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "redis-server\n" {
			err = syscall.Kill(pid, signal)
		}
	}
	return err
}

// PIDs returns the processes of vigild, its FalkorDB and its workers.
func (d *Daemon) PIDs() []int {
	list, _ := os.ReadFile(filepath.Join(d.box.cgroup, daemonGroup, "cgroup.procs"))
	var pids []int
	for field := range strings.FieldsSeq(string(list)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (d *Daemon) logPath() string { return filepath.Join(d.box.dir, "vigild.log") }

// Log returns all that vigild has printed in this box.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.logPath())
	return string(text)
}
