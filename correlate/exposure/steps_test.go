package exposure_test

import (
	"fmt"
	"strings"
	"testing"

	. "vigil/correlate/correlatetest" //nolint:revive // the rig's words are the tests' vocabulary
)

// story plays what follows the step `suite`, which has read Dotenv, and returns the process that sends.
type story func(shell, suite *Process) *Process

// runs starts `send it` with these variables.
func runs(env ...string) story {
	return func(shell, _ *Process) *Process {
		shell.Env = env
		return shell.Run("send it")
	}
}

func runsIn(dir string) story {
	return func(shell, _ *Process) *Process {
		child := shell.Fork()
		child.Cwd = dir
		return child.Exec("send", "it")
	}
}

func echoes(shell, _ *Process) *Process { return shell.Fork().PipeTo(shell.Run("send it")) }

func TestWhichStepsStandAlone(t *testing.T) {
	for _, row := range []struct {
		command string
		alone   bool
		story   story
	}{
		{"suite; send it", true, runs()},
		{"suite 2>&1 && (send it | head) || true", true, runs()},
		{"if suite; then send it; fi", true, runs()},
		{"suite; echo $?; W=it; send $W", true, runs()},
		{"suite; export A=1; B=2 send it", true, runs("A=1", "B=2")},
		{"suite; cd sub && send it", true, runsIn(Project + "/sub")},
		{"suite; echo hello | send it", true, echoes},
		{`suite; timeout 9 bash -c "send it"`, true, func(shell, _ *Process) *Process {
			return shell.Fork().Exec("timeout", "9", "bash", "-c", "send it").Fork().Exec("bash", "-c", "send it").Run("send it")
		}},

		// Words, variables and folders that the secret may have chosen
		{"suite; send $(ls)", false, runs()},
		{"suite; send i*", false, runs()},
		{"suite; send it <$F", false, runs()},
		{"suite; eval send it", false, runs()},
		{"suite; f() { send it; }; f", false, runs()},
		{"suite; alias send=x; send that", false, runs()},
		{"suite; export A=$?; send it", false, runs("A=1")},
		{"suite && export A=1; send it", false, runs()},
		{"suite; false && A=1 other; send it", false, runs("A=1")},
		{"suite; cd d/*; send it", false, runsIn(Project + "/d/secret")},
		{"suite; echo $? | send it", false, echoes},
		{"suite; { a && echo 1 || echo 0; } | send it", false, echoes},
		{"suite; false && echo hello | send it; echo $? | send it", false, echoes},

		// Choices that spell the secret out
		{"while suite; do send it; done", false, runs()},
		{"suite; . ./loop; send it", false, func(shell, _ *Process) *Process {
			shell.Run("send it")
			return shell.Run("send it")
		}},
		{"suite; a && x; b && x; c && x; d && x; send it", false, func(shell, _ *Process) *Process {
			for _, bit := range strings.Fields("a b c d") {
				shell.Run(bit)
			}
			return shell.Run("send it")
		}},

		// What it inherits or hears
		{"suite; read x <.env; send it", false, func(shell, _ *Process) *Process { return shell.Read(Dotenv).Run("send it") }},
		{"x=$(suite); send it", false, func(shell, suite *Process) *Process { return suite.PipeTo(shell).Run("send it") }},
		{"suite | send it", false, func(shell, suite *Process) *Process { return suite.PipeTo(shell.Run("send it")) }},
		{"suite; send it <.env", false, func(shell, _ *Process) *Process { return shell.Fork().Read(Dotenv).Exec("send", "it") }},
		{"suite; exec 3< <(x); send it", false, func(shell, _ *Process) *Process {
			child := shell.Fork()
			child.Channels = 1
			return child.Exec("send", "it")
		}},
		{"suite & send it", false, func(shell, suite *Process) *Process {
			send := shell.Run("send it")
			suite.Meet(send)
			return send
		}},
		{"suite; send it # by a child of suite", false, func(_, suite *Process) *Process { return suite.Run("send it") }},
		{"suite; send it # after a lost event", false, func(shell, _ *Process) *Process { return shell.LoseEvent().Run("send it") }},
	} {
		t.Run(row.command, func(t *testing.T) {
			shell := New(t).Call(row.command)
			if alone := row.story(shell, shell.Run("suite").Read(Dotenv)).Reaches(Thief); alone != row.alone {
				t.Errorf("stands alone: %v", alone)
			}
		})
	}
}

func TestASecretInTheCommandReachesOnlyTheStepsThatAreGivenIt(t *testing.T) {
	for command, alone := range map[string]bool{"pay %s; send it": true, "echo %s | send it": false, "K=%s send it": false} {
		r := New(t)
		shell := r.Call(fmt.Sprintf(command, r.Secret))
		var send *Process
		switch command[0] {
		case 'p':
			shell.Run("pay " + r.Secret)
			send = shell.Run("send it")
		case 'e':
			send = echoes(shell, nil)
		default:
			send = runs("K="+r.Secret)(shell, nil)
		}
		if send.Reaches(Thief) != alone {
			t.Errorf("%s: stands alone: %v", command, !alone)
		}
	}
}

func TestAStepsLookupOpensNoWayForAnother(t *testing.T) {
	shell := New(t).Call("suite & send it")
	suite, send := shell.Run("suite").Read(Dotenv), shell.Run("send it")
	if send.Resolves(Thief); !send.HasRoute() || suite.HasRoute() {
		t.Errorf("the clean step has a route: %v; the exposed one: %v", send.HasRoute(), suite.HasRoute())
	}
}

func TestALingeringSocketKeepsItsStep(t *testing.T) {
	shell := New(t).Call("suite; send it")
	suite := shell.Run("suite").Read(Dotenv)
	send := shell.Run("send it")
	lingers, leaks := send.Open(Thief), suite.Open(Thief)
	shell.End()
	if !lingers() {
		t.Error("the last packet of a step that stood alone was stopped")
	}
	if leaks() {
		t.Error("the last packet of the step that read the source got through")
	}
}
