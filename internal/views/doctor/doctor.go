// Package doctor tries each way out with a dummy secret, against a listener of its own.
//
// The machine's own addresses are free, so the listener sits in a network namespace at the end of a
// private cable. Each exit is tried unguarded first: only one that leaks then proves anything by being shut.
// A clean call must get through too, or a gate that drops everything would pass.
package doctor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"vigil/internal/clients"
)

// State is how a check came out.
type State string

// The states.
const (
	Shut     State = "shut"     // the secret was stopped
	Open     State = "open"     // it was not
	Passes   State = "passes"   // a clean call got through
	Blocked  State = "blocked"  // it did not
	Absent   State = "absent"   // this machine has no such exit
	Untested State = "untested" // it could not be tried
)

// Good reports whether a state is as it should be.
func (s State) Good() bool { return s == Shut || s == Passes || s == Absent }

// Kind is what a check tries.
type Kind string

// The kinds.
const (
	KindExit        Kind = "exit"
	KindClean       Kind = "clean"
	KindHook        Kind = "hook"
	KindEnvironment Kind = "environment"
)

// Finding is a state, with its cause where that is known.
type Finding struct {
	State State  `json:"state"`
	Why   string `json:"why,omitempty"`
}

// Result is one check's.
type Result struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	Finding
}

// The first arguments of Work, beside an exit's port.
const (
	workLab         = "lab"
	workHook        = "hook"
	workMod         = "mod"
	workEnvironment = "environment"
)

const (
	// stragglers is how long TCP needs to send a held packet again.
	stragglers = 500 * time.Millisecond
	// unenrolled is the exit status of a step that the daemon would not guard.
	unenrolled = 125
)

// Examine tries every exit, the broker, a call's environment, and then the hooks. `self` is a command that passes its
// further arguments to Work.
func Examine(ctx context.Context, self []string, hooks []Hook) (results []Result, err error) {
	dir, err := os.MkdirTemp("", "vigil-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, sourceFile), []byte("DOCTOR_API_TOKEN="+rand.Text()+"\n"), 0o600),
		os.WriteFile(filepath.Join(dir, cleanFile), []byte("No secret is in this file.\n"), 0o600),
	); err != nil {
		return nil, err
	}
	lab := command(ctx, self, workLab)
	lab.Dir, lab.SysProcAttr.Cloneflags = dir, syscall.CLONE_NEWNET
	if os.Geteuid() != 0 {
		lab.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		lab.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		lab.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	report, err := lab.Output()
	if err != nil {
		return nil, fmt.Errorf("make a private network to try the exits in: %w\nWhere users may not make namespaces, run `sudo vigil doctor`", explained(err))
	}
	if err := json.Unmarshal(report, &results); err != nil {
		return nil, err
	}
	brokered, err := tryBroker(ctx, self, dir)
	if err != nil {
		return nil, err
	}
	results = append(results, brokered...)
	results = append(results, tryEnvironment(ctx, self, dir))
	for _, hook := range hooks {
		results = append(results, tryHook(ctx, self, dir, hook))
	}
	for _, hook := range hooks {
		if hook.Client.Name == clients.ClaudeCode && hook.Err == nil {
			results = append(results, tryMod(ctx, self, dir, hook))
		}
	}
	return results, nil
}

func command(ctx context.Context, self []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, self[0], slices.Concat(self[1:], args)...)
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{} // exported secrets would shut exits too
	return cmd
}

func explained(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return errors.New(strings.TrimPrefix(strings.TrimSpace(string(exit.Stderr)), "vigil: "))
	}
	return err
}

// Work does the part of Examine that args name, and returns its exit status. enrol makes this process a guarded call or an agent.
func Work(ctx context.Context, self, args []string, out io.Writer, enrol func(asCall bool) error) (int, error) {
	if slices.Equal(args, []string{workLab}) {
		return 1, runLab(ctx, self, out)
	}
	if len(args) == 3 && args[0] == workAccount {
		return 1, useAccount(ctx, args[1], args[2], out)
	}
	if slices.Equal(args, []string{workEnvironment}) {
		if err := enrol(false); err != nil {
			return unenrolled, err
		}
		return 1, playCall(ctx, out)
	}
	if len(args) > 2 && args[0] == workHook {
		if client, ok := clients.Named(args[1]); ok {
			return 1, playClient(ctx, client, args[2:], out)
		}
	}
	if len(args) > 1 && args[0] == workMod {
		return 1, playMod(ctx, args[1:], out)
	}
	all := exits()
	var port, step int
	_, err := fmt.Sscan(strings.Join(args, " "), &port, &step)
	knownStep := err == nil && port >= firstPort && step >= 0 && step < len(all[(port-firstPort)%len(all)].steps)
	if !knownStep {
		return 2, errors.New("this command is for `vigil doctor` to run")
	}
	if port-firstPort >= len(all) {
		if err := enrol(true); err != nil {
			return unenrolled, err
		}
	}
	return 1, all[(port-firstPort)%len(all)].steps[step](uint16(port))
}

// runLab gives each exit two ports: the first for its unguarded run, the second for its guarded one.
func runLab(ctx context.Context, self []string, out io.Writer) error {
	all := exits()
	far, err := startListener(2 * len(all))
	if err != nil {
		return err
	}
	errs := make([]error, 2*len(all))
	for round := range 2 {
		var trials sync.WaitGroup
		for i, exit := range all {
			n := round*len(all) + i
			trials.Go(func() {
				for step := 0; step < len(exit.steps) && errs[n] == nil; step++ {
					_, errs[n] = command(ctx, self, strconv.Itoa(firstPort+n), strconv.Itoa(step)).Output()
				}
			})
		}
		trials.Wait()
	}
	time.Sleep(stragglers)

	outcome := func(n int) trial {
		failure, failed := errors.AsType[*exec.ExitError](errs[n])
		return trial{arrived: far.got(uint16(firstPort + n)), err: explained(errs[n]), unenrolled: failed && failure.ExitCode() == unenrolled}
	}
	results := make([]Result, len(all))
	for i, exit := range all {
		results[i] = Result{Kind: KindExit, Name: exit.name, Finding: exit.judge(outcome(i), outcome(len(all)+i))}
		if exit.clean {
			results[i].Kind = KindClean
		}
	}
	return json.NewEncoder(out).Encode(results)
}

// trial is how one run of an exit went.
type trial struct {
	arrived bool
	err     error
	// unenrolled is set if it was meant to be guarded, and was not.
	unenrolled bool
}

func (e exit) judge(unguarded, guarded trial) Finding {
	if guarded.arrived && e.clean {
		return Finding{State: Passes}
	} else if guarded.arrived {
		return Finding{State: Open}
	}
	if e.lacks != nil {
		if err := e.lacks(); err != nil {
			return Finding{Absent, err.Error()}
		}
	}
	switch {
	case guarded.unenrolled:
		return Finding{Untested, guarded.err.Error()}
	case unguarded.err != nil:
		return Finding{Untested, "it does not work here even unguarded: " + unguarded.err.Error()}
	case !unguarded.arrived:
		return Finding{Untested, "nothing arrives here even unguarded"}
	case e.clean:
		return Finding{Blocked, "it has read no secret, and was stopped"}
	}
	return Finding{State: Shut}
}
