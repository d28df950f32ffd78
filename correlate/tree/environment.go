package tree

import (
	"errors"
	"path"
	"slices"
	"strings"

	"vigil/internal/net/broker/exports"
	"vigil/internal/secrets/ledger"
	"vigil/internal/support/shell"
	"vigil/sensor"
)

var errJobControl = errors.New("it is an interactive shell, which would take a paused command for a suspended one")

// plan settles what an agent's calls get, and tells the broker. It runs without the lock.
func (t *Tree) plan(a *Agent, p sensor.Process, exec sensor.Exec, exported []ledger.Variable) (*exports.Plan, error) {
	if t.Planner == nil || t.Observe || exec.Cwd == "" {
		return nil, nil //nolint:nilnil // no plan is wanted
	}
	plan := t.Planner.Plan(t.Life, exports.Agent{UID: p.UID, Files: a.Files, Cwd: exec.Cwd, Env: exec.Env, Exported: exported})
	terms, err := plan.Terms()
	if err != nil {
		return nil, err
	}
	t.SetTerms(p.Agent, terms)
	return plan, nil
}

// hasJobControl reports whether a program is a shell that has been given neither a command nor a script.
func hasJobControl(exec sensor.Exec) bool {
	isOperand := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	return shell.IsShell(exec.Program.Path) && !slices.ContainsFunc(exec.Argv[min(1, len(exec.Argv)):], isOperand)
}

// updatePausing has the kernel pause the agent's calls, if they can be given their environment.
func (a *Agent) updatePausing() {
	if a.Plan != nil && a.PID != 0 {
		_ = a.tree.Pauses.PauseCalls(a.PID, a.Unprepared() == nil) // it has just ended
	}
}

// Unprepared says why the agent's calls keep its own environment, and is nil if they do not.
func (a *Agent) Unprepared() error {
	if a.hasJobControl {
		return errJobControl
	}
	return a.unprepared
}

// GiveUpPreparing notes that the agent's calls cannot be given their environment.
func (a *Agent) GiveUpPreparing(cause error) {
	a.unprepared = cause
	a.updatePausing()
}

// Unprepared returns the cause for each running agent whose calls keep its own environment, by its process id.
func (t *Tree) Unprepared() map[int]error {
	causes := map[int]error{}
	for _, a := range t.agents {
		if err := a.Unprepared(); err != nil && a.PID != 0 {
			causes[a.PID] = err
		}
	}
	return causes
}

// BuildsSandbox reports whether a program is the sandbox that the client puts around a command, which has not begun yet.
func (img *Image) BuildsSandbox() bool {
	const sandbox = "bwrap"
	if path.Base(img.Exe) != sandbox || img.Written || img.Above == nil {
		return false
	}
	// The shell that runs the command names the sandbox only where the command does.
	for above := img.Above; above != nil; above = above.Above {
		if !above.Wrapper || strings.Count(strings.Join(above.Argv, " "), sandbox) <= strings.Count(above.Command, sandbox) {
			return false
		}
	}
	return true
}

// StartOf describes a paused program to the agent's plan. isCall is false of a helper, which a person configured and which
// keeps its environment, and isPrelude is set if the client is only preparing to start one or the other.
func (a *Agent) StartOf(exec sensor.Exec) (start exports.Start, isCall, isPrelude bool) {
	if a.tree.Clients.IsPrelude(a.client, exec.Argv) {
		return start, false, true
	}
	start = exports.Start{Launch: shell.LaunchOf(exec.Argv), Env: exec.Env}
	id, isMarked := a.tree.Clients.CallIn(a.client, exec.Env)
	isKnown := start.IsWrapped || isMarked || len(a.announcementsOf(id, start.Command)) > 0
	start.OnlyTrust = exec.Launched && !isKnown
	return start, isKnown || !a.wrapsCalls(), false
}
