package sensor

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ErrNotPaused is the error for a program that has ended or gone on since it was paused.
var ErrNotPaused = errors.New("the program is no longer paused")

// Pauses is the kernel's side of giving calls their environment.
type Pauses struct{ sensor *Sensor }

// Pauses returns that side.
func (s *Sensor) Pauses() Pauses { return Pauses{s} }

// PauseCalls says whether the first program of each of an agent's calls is paused, while a daemon runs.
func (ps Pauses) PauseCalls(pid int, pause bool) error {
	_, err := ps.sensor.runOn(pid, bpfRequest{
		Command: bpfCommandDO_FLAG, Set: flagIf(pause, bpfProcFlagPROC_PAUSES), Clear: flagIf(!pause, bpfProcFlagPROC_PAUSES),
	})
	return err
}

// NotePrepared notes that a process has its environment, and so has all that it starts.
func (ps Pauses) NotePrepared(pid int) error {
	_, err := ps.sensor.runOn(pid, bpfRequest{Command: bpfCommandDO_FLAG, Set: uint32(bpfProcFlagPROC_PREPARED)})
	return err
}

// Continuation says how a paused program goes on.
type Continuation struct {
	// Prepare, if set, gives it its environment first. The program must stay stopped meanwhile.
	Prepare func() error
	// Again pauses the next program that it becomes.
	Again bool
}

// Continue lets a paused program go on, whatever Prepare returns.
func (ps Pauses) Continue(p Process, c Continuation) error {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if errors.Is(err, unix.ESRCH) {
		return ErrNotPaused
	} else if err != nil {
		return errors.Join(os.NewSyscallError("pidfd_open", err), unix.Kill(p.PID, unix.SIGCONT))
	}
	defer unix.Close(fd)
	request := bpfRequest{Command: bpfCommandDO_FLAG, Fd: uint32(fd)}
	if now, err := ps.sensor.run(request); err == nil && (now.Proc.Id != p.ID || !has(now.Proc.Flags, bpfProcFlagPROC_PAUSED)) {
		return ErrNotPaused
	}
	if c.Prepare != nil {
		err = c.Prepare()
	}
	request.Set = flagIf(c.Prepare != nil && err == nil, bpfProcFlagPROC_PREPARED) | flagIf(c.Again, bpfProcFlagPROC_PAUSES)
	_, failure := ps.sensor.run(request)
	_ = unix.PidfdSendSignal(fd, unix.SIGCONT, nil, 0) // it has ended
	// Only now, so that the next daemon knows of it if this one dies. A program that has been paused again keeps the flag.
	if !c.Again {
		_, _ = ps.sensor.run(bpfRequest{Command: bpfCommandDO_FLAG, Fd: uint32(fd), Clear: uint32(bpfProcFlagPROC_PAUSED)})
	}
	return errors.Join(err, failure)
}

// continueAll lets every paused program go on as it is.
func (ps Pauses) continueAll() error {
	all, err := ps.sensor.Processes()
	for _, p := range all {
		if p.Paused {
			_ = ps.Continue(p.Process, Continuation{}) // it has ended
		}
	}
	return err
}
