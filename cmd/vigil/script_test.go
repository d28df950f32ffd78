package main

import (
	"errors"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"vigil/e2e/box"
	"vigil/e2e/boxtest"
)

// TestScripts plays each file in testdata in a box of its own, with the real
// programs, kernel and FalkorDB. A script's files are laid out as box.Lay does,
// and $TOKEN is a secret of the user's.
//
//	dev [-STATUS] COMMAND     runs a shell command as the box's user
//	root [-STATUS] COMMAND    as root, outside the daemon's scope
//	other [-STATUS] COMMAND   as a second user
//	until COMMAND             repeats a command of root's until it succeeds
//	daemon start [FLAG...] | stop | log | pause-graph
//	laststop                  sets $ID to the newest decision that did not allow
func TestScripts(t *testing.T) {
	stage := boxtest.Stage(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			b, err := boxtest.SetUpScript(env, box.Options{Stage: stage})
			if err != nil {
				return err
			}
			env.Values[boxKey{}] = b
			env.Setenv("TOKEN", b.Secrets()["TOKEN"])
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"dev":      shell((*box.Box).Human),
			"root":     shell(func(b *box.Box, command string) (string, error) { return b.Root("sh", "-c", command) }),
			"other":    shell(func(b *box.Box, command string) (string, error) { return b.As(box.UID+1, command) }),
			"until":    until,
			"daemon":   daemon,
			"laststop": lastStop,
		},
	})
}

type boxKey struct{}

func boxOf(ts *testscript.TestScript) *box.Box { return ts.Value(boxKey{}).(*box.Box) }

func shell(run func(*box.Box, string) (string, error)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		want, got := 0, 0
		if status, err := strconv.Atoi(args[0]); err == nil {
			want, args = -status, args[1:]
		}
		output, err := run(boxOf(ts), strings.Join(args, " "))
		_, _ = io.WriteString(ts.Stdout(), output)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			got, err = exit.ExitCode(), nil
		}
		ts.Check(err)
		if got != want {
			ts.Fatalf("exit status %d, want %d\n%s", got, want, output)
		}
	}
}

func until(ts *testscript.TestScript, _ bool, args []string) {
	var output string
	if !box.Eventually(func() bool {
		var err error
		output, err = boxOf(ts).Root("sh", "-c", strings.Join(args, " "))
		return err == nil
	}) {
		ts.Fatalf("it never succeeded\n%s", output)
	}
	_, _ = io.WriteString(ts.Stdout(), output)
}

func daemon(ts *testscript.TestScript, _ bool, args []string) {
	switch b := boxOf(ts); args[0] {
	case "start":
		ts.Check(b.Daemon.Start(slices.Clone(args[1:])...))
	case "stop":
		ts.Check(b.Daemon.Stop(syscall.SIGTERM))
	case "log":
		_, _ = io.WriteString(ts.Stdout(), b.Daemon.Log())
	case "pause-graph":
		ts.Check(b.Daemon.SignalGraph(syscall.SIGSTOP))
	default:
		ts.Fatalf("no such action")
	}
}

func lastStop(ts *testscript.TestScript, _ bool, _ []string) {
	stops, err := boxOf(ts).Stops()
	ts.Check(err)
	if len(stops) == 0 {
		ts.Fatalf("nothing was stopped")
	}
	ts.Setenv("ID", stops[len(stops)-1].ID)
}
