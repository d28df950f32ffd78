package correlate

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"vigil/correlate/tree"
	"vigil/internal/net/broker/exports"
	"vigil/internal/secrets/ledger"
	"vigil/internal/support/health"
	"vigil/internal/support/newborn"
	"vigil/internal/support/shell"
	"vigil/sensor"
)

// prepare gives a paused program its environment, lets it go on, and returns its exec as that has become.
func (k *call) prepare(p sensor.Process, exec sensor.Exec) sensor.Exec {
	c, a := k.owner, k.tree.Agent
	if exec.Cut {
		whole := tree.Inspect(p.PID)
		exec.Argv, exec.Env, exec.Cut = whole.Argv, whole.Env, len(whole.Argv) == 0
	}
	start, isCall, isPrelude := a.StartOf(exec)
	plan, terms := a.Plan, a.Terms
	var (
		given *exports.Call
		err   error
	)
	next := sensor.Continuation{Again: isPrelude}
	k.tree.Queue.Unlocked(func() {
		if isCall && plan != nil {
			given, err = plan.Call(start)
		}
		if given != nil {
			if next.Prepare = func() error { return newborn.Rewrite(p.PID, given.Edit) }; given.Terms != terms {
				c.SetTerms(p.Agent, given.Terms)
			}
		}
		err = errors.Join(err, c.parts.Pauses.Continue(p, next))
	})
	switch {
	case given != nil && err == nil:
		k.tree.Given, k.tree.Prepared, exec.Env = given, true, given.Edit.Apply(exec.Env)
	case errors.Is(err, sensor.ErrNotPaused) || errors.Is(err, newborn.ErrStarted) || errors.Is(err, newborn.ErrForeign):
		// Another call can wake it. What it has then is no more its business than before.
		k.tree.Given = given.Missed()
	case err != nil:
		c.parts.Log.Warn("could not give an agent's calls their environment", "pid", a.PID, "error", err)
		a.GiveUpPreparing(err)
	}
	return exec
}

// Environment returns how a process that is about to become argv must change its environment. For one that has been enrolled
// as an agent it only says what its calls will lack. Under an agent there is nothing left to change.
func Environment(c *Correlator, pid int, argv []string) (edit newborn.Edit, withheld []string) {
	p, followed, _ := c.parts.Kernel.Find(pid) // one that has gone needs nothing
	var (
		plan *exports.Plan
		env  []string
	)
	c.locked(func() {
		if a := c.tree.Agent(p.Agent); followed && a != nil && (p.Call == 0 || a.PID == 0) {
			plan, env = a.Plan, a.Env
		}
	})
	if plan == nil || len(argv) == 0 {
		return edit, nil
	} else if p.Call == 0 {
		return edit, plan.Withheld()
	}
	given, err := plan.Call(exports.Start{Launch: shell.LaunchOf(argv), Env: env})
	if err != nil || c.parts.Pauses.NotePrepared(pid) != nil {
		return edit, nil
	}
	c.locked(func() {
		if k := c.calls[p.Call]; k != nil {
			k.tree.Given, k.tree.Prepared = given, true
		}
	})
	return given.Edit, given.Withheld
}

// AgentsEnv returns the environment of the agent that a process is or descends from, or nil.
func AgentsEnv(c *Correlator, pid int) (env []string) {
	id := c.AgentOf(pid)
	c.locked(func() {
		if a := c.tree.Agent(id); a != nil {
			env = a.Env
		}
	})
	return env
}

// watchStandIns notes where a call's stand-ins may have gone.
func watchStandIns(k *call, e sensor.Event) {
	if k == nil || !k.tree.Given.HasStandIns() {
		return
	}
	switch what := e.What.(type) {
	case sensor.Exec:
		k.tree.Run.Started(k.tree.Given, what.Argv, what.Env)
	case sensor.Author:
		k.tree.Run.Wrote(ledger.Ref{Path: what.Path, ID: ledger.ID(what.ID)})
	case sensor.Access:
		if what.Write {
			k.tree.Run.Wrote(ledger.Ref{Path: what.Path, ID: ledger.ID(what.ID)})
		}
	}
}

// adviceOn returns what words the advice on the environment of a tool call's calls. That needs no lock.
func adviceOn(calls []*tree.Call) func(output string, failed bool) string {
	var advisers []func(string, bool) string
	for _, k := range calls {
		if given, run := k.Given, k.Run.Take(); given != nil {
			advisers = append(advisers, func(output string, failed bool) string {
				run.Failed = run.Failed || failed
				return given.Advice(run, output)
			})
		}
	}
	return func(output string, failed bool) string {
		var notes []string
		for _, advise := range advisers {
			if note := advise(output, failed); note != "" && !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
		return strings.Join(notes, "\n")
	}
}

func unpreparedWarnings(causes map[int]error) (warnings []health.Warning) {
	for _, pid := range slices.Sorted(maps.Keys(causes)) {
		warnings = append(warnings, health.EnvironmentUnset.Warnf(
			"The calls of agent %d keep its own environment: %v. They get its real exported keys, so scripts may be stopped, "+
				"and the broker is not used for them.", pid, causes[pid]))
	}
	return warnings
}
