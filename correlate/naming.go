package correlate

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/agents"
	"vigil/internal/shell"
	"vigil/internal/userfs"
	"vigil/policy"
	"vigil/sensor"
)

const (
	maxAnnounced = 256
	// staleAfter is when a call that was announced and never ran, because the user refused it, is given up.
	// Nothing expires in the middle of a turn, where a call can wait on a prompt for hours.
	staleAfter  = time.Minute
	maxUntold   = 32
	maxSettings = 1 << 20
)

// announcement is a tool call that the hook has let through.
type announcement struct {
	hook.Announcement
	time  time.Time
	calls []*call // those that it started, or may have
	taken bool
}

// Announce tells the correlator of a tool call that is about to run.
func (c *Correlator) Announce(caller hook.Caller, n hook.Announcement) {
	if h := c.harm.Load(); h != nil && n.Command != "" {
		h.Before(caller, n)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.agents[caller.Agent]
	if a == nil || !caller.Genuine {
		return
	}
	a.session = n.Session
	if n.Command != "" {
		a.announced = append(a.announced[max(0, len(a.announced)+1-maxAnnounced):], &announcement{Announcement: n, time: time.Now()})
		c.updateWary(a)
	}
}

// Finish is told that a tool call has returned, or with no id that the agent is between calls. It returns
// the stops that the agent has not heard of, and what the call carried. The call's derived files are then durable.
func (c *Correlator) Finish(_ context.Context, caller hook.Caller, toolUseID string) (outcome hook.Outcome) {
	var wrote []string
	c.locked(func() {
		a := c.agents[caller.Agent]
		if a == nil || !caller.Genuine {
			return
		}
		outcome.Stops, a.untold = a.untold, nil
		a.announced = slices.DeleteFunc(a.announced, func(n *announcement) bool {
			if n.ToolUseID != toolUseID {
				return toolUseID == "" && time.Since(n.time) > staleAfter
			}
			for _, k := range n.calls {
				outcome.Carried = append(outcome.Carried, k.carriedPaths()...)
				if k.derived {
					wrote = append(wrote, k.record.ID)
				}
			}
			return true
		})
		c.updateWary(a)
	})
	for _, call := range wrote {
		c.settle(call)
	}
	return outcome
}

func (k *call) carriedPaths() (paths []policy.Path) {
	for _, e := range k.exposures.sorted() {
		if e.Carries {
			paths = append(paths, e.through(k, nil))
		}
	}
	return paths
}

// commandOf returns the command that a shell was started with.
func (c *Correlator) commandOf(exec sensor.Exec) (command string, wrapped, ok bool) {
	if command, ok := shell.Unwrap(exec.Argv); ok {
		return command, true, true
	}
	command, ok = shell.InlineScript(exec.Argv)
	return command, false, ok && among(c.programs.Shells, exec.Program.Path)
}

// prelude reports whether a call's first exec is still the client's own doing. The next then counts as the first.
func (c *Correlator) prelude(k *call, p sensor.Process, exec sensor.Exec) bool {
	if !agents.IsPrelude(k.agent.client, exec.Argv) {
		return false
	}
	k.images[p.Image] = k.root.image
	c.depart(k, exec.Previous)
	k.root = c.processOf(k, p)
	return true
}

// name ties a call to the tool call that caused it, by the id or else the command that its first program was given.
// Order proves nothing, so where several announcements fit, all are recorded and none is chosen.
func (c *Correlator) name(k *call, root *process, exec sensor.Exec) {
	command, wrapped, ok := c.commandOf(exec)
	id, marked := agents.CallIn(k.agent.client, exec.Env)
	var fits []*announcement
	for _, n := range k.agent.announced {
		if id != "" && n.ToolUseID == id { // also when it is run again, outside a sandbox
			fits = []*announcement{n}
			break
		}
		if ok && !n.taken && shell.Same(n.Command, command) {
			fits = append(fits, n)
		}
	}
	switch len(fits) {
	case 0:
		k.helper = !wrapped && !marked && !exec.Cut && k.agent.wraps() && !c.agentConfigured(k.agent, exec, command)
		k.bridge = k.helper && among(c.programs.Bridges, exec.Program.Path)
		if k.helper {
			k.ambient, k.bounds = false, nil
		}
		if k.root = root; !k.helper {
			c.record(k)
		}
	case 1:
		n := fits[0]
		n.taken, k.match, k.recorded = true, graph.MatchNamed, true
		k.record = graph.Call{ID: n.Call, Session: n.Session, ToolUseID: n.ToolUseID, Tool: n.Tool, Summary: n.Summary}
	default:
		k.match, k.record.Tool = graph.MatchAmbiguous, fits[0].Tool
		for _, n := range fits {
			k.candidates = append(k.candidates, n.Call)
		}
		c.record(k)
	}
	for _, n := range fits {
		n.calls = append(n.calls, k)
		k.bounds = slices.Concat(k.bounds, n.Bounds)
		c.expose(k, root, n.Paths)
	}
}

// record stores a call that no hook has stored. A helper is stored only once it matters.
func (c *Correlator) record(k *call) {
	if k.recorded {
		return
	}
	k.recorded = true
	if k.record.Summary == "" && k.root != nil {
		k.record.Summary = c.labelOf(k, k.root.image)
	}
	if a := k.agent; k.record.Session == "" { // an agent with no hooks has one session
		if a.session == "" {
			a.session = "agent-" + graphID(a.Agent)
			k.user.Record(graph.Session{ID: a.session, Client: c.masked(k, a.program), Cwd: c.masked(k, a.cwd)})
		}
		k.record.Session = a.session
	}
	k.user.Record(k.record)
}

// agentConfigured reports whether a client starts this program because of settings that an agent wrote.
func (c *Correlator) agentConfigured(a *agent, exec sensor.Exec, command string) bool {
	if hook, _ := agents.HookOf(command); hook == c.Hook || exec.Program.Path == c.Hook {
		return false
	}
	for _, file := range agents.Launchers(a.cwd, a.files.Home) {
		if !c.Ledger.AgentWrote(a.UID, file) {
			continue
		}
		data, err := a.files.ReadFile(file, maxSettings) // what the client cannot read starts nothing
		commands, complete := agents.CommandsIn(file, data)
		if !complete || errors.Is(err, userfs.ErrTooLarge) || slices.ContainsFunc(commands, func(configured string) bool {
			return configured == command || path.Base(configured) == path.Base(exec.Given)
		}) {
			return true
		}
	}
	return false
}
