package box

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// process is a program that runs in the box.
type process struct {
	cmd *exec.Cmd
	// A file, since children in the background would hold a pipe open.
	output *os.File
	done   chan struct{}
	err    error // set before done is closed
}

// command prepares argv to run as the user in the user's cgroup, and as root in any other.
func (b *Box) command(group string, env []string, argv ...string) *exec.Cmd {
	// env searches the box's path, where package exec would search the host's.
	cmd := &exec.Cmd{Path: "/usr/bin/env", Args: append([]string{"env"}, argv...), Dir: "/"}
	cmd.Env = []string{"PATH=" + searchPath, "LANG=C.UTF-8", "HOME=/root"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if group == userGroup {
		cmd.Dir = b.project
		cmd.Env = append(cmd.Env, "HOME="+Home, "USER=dev", "SHELL=/bin/bash",
			"SSL_CERT_FILE="+certificates, "NODE_EXTRA_CA_CERTS="+certificates)
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: UID, Gid: UID}
	}
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

func (b *Box) start(group string, cmd *exec.Cmd) (*process, error) {
	cgroup, err := os.Open(filepath.Join(b.cgroup, group))
	if err != nil {
		return nil, err
	}
	defer cgroup.Close()
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(cgroup.Fd())

	p := &process{cmd: cmd, done: make(chan struct{})}
	if p.output, err = os.CreateTemp(b.dir, "output-"); err != nil {
		return nil, err
	}
	if cmd.Stdout == nil {
		cmd.Stdout = p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = p.output
	}
	if err := b.machine.Do(cmd.Start); err != nil {
		return nil, errors.Join(err, p.output.Close())
	}
	go func() {
		p.err = errors.Join(cmd.Wait(), p.output.Close())
		close(p.done)
	}()
	return p, nil
}

func (p *process) printed() string {
	text, err := os.ReadFile(p.output.Name())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) wait() error {
	select {
	case <-p.done:
		return p.err
	case <-time.After(Patience()):
		_ = p.cmd.Process.Kill()
		return fmt.Errorf("%v: %w", p.cmd.Args[1:], os.ErrDeadlineExceeded)
	}
}

func (b *Box) run(group string, argv ...string) (string, error) {
	cmd := b.command(group, nil, argv...)
	p, err := b.start(group, cmd)
	if err != nil {
		return "", err
	}
	err = p.wait()
	return p.printed(), err
}

// Human runs a shell command as the user, in the project and under no agent, and returns what it printed.
func (b *Box) Human(command string) (string, error) {
	return b.run(userGroup, "sh", "-c", command)
}

// Root runs a program as root, outside the daemon's scope, and returns what it printed.
func (b *Box) Root(argv ...string) (string, error) {
	return b.run(rootGroup, argv...)
}
