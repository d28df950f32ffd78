package correlate

import (
	"bytes"
	"path"
	"slices"

	"vigil/graph"
	"vigil/internal/agents"
	"vigil/internal/ledger"
	"vigil/internal/userfs"
	"vigil/policy"
	"vigil/sensor"
)

// agent is a long-lived client, or the stand-in for one above `vigil run --call`.
type agent struct {
	sensor.Process
	files    *userfs.User
	program  string
	client   string // its name in package agents, if it is one of those
	cwd      string
	env      []string
	exported []ledger.Variable // the secrets in its environment and its shell's start-up files

	// ready is closed once the ledger knows its sources. Until then its calls' events wait in backlog.
	ready   chan struct{}
	backlog []sensor.Event

	bounds    []policy.Path
	hooked    bool
	wary      bool
	session   string
	announced []*announcement
	untold    []graph.Decision
	calls     map[uint64]*call
}

// maxBacklog bounds the events that wait for one agent. Past it they are handled without its sources.
const maxBacklog = 1 << 14

func (a *agent) waiting() bool { return !closed(a.ready) }

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// agentOf returns the agent above a process. One that started unseen is learned from /proc.
func (c *Correlator) agentOf(p sensor.Process) *agent {
	if a := c.agents[p.Agent]; a != nil {
		return a
	}
	if p.Call != 0 {
		p = sensor.Process{Agent: p.Agent, UID: p.UID, PID: p.PID}
		defer func() { c.agents[p.Agent].PID = 0 }() // only its surroundings come from the call's process
	}
	return c.meet(p, inspect(p.PID))
}

// meet starts to fingerprint the sources around an agent, or does so again after its exec.
func (c *Correlator) meet(p sensor.Process, exec sensor.Exec) *agent {
	a := c.agents[p.Agent]
	if a == nil {
		a = &agent{files: userfs.New(p.UID), calls: map[uint64]*call{}}
		c.agents[p.Agent] = a
	}
	a.Process, a.program = p, path.Base(exec.Given)
	a.client = agents.Running(exec.Given, exec.Argv)
	if a.ready != nil && a.cwd == exec.Cwd && slices.Equal(a.env, exec.Env) {
		return a
	}
	ready := make(chan struct{})
	a.cwd, a.env, a.ready = exec.Cwd, exec.Env, ready
	c.readSystem()
	var exported []ledger.Variable
	c.aside(func() {
		if exec.Cwd != "" {
			exported = c.Ledger.Enrol(c.life, p.UID, exec.Cwd, exec.Env)
		}
	}, func() {
		close(ready)
		if a.ready != ready {
			return
		}
		a.exported = exported
		c.updateWary(a)
		backlog := a.backlog
		a.backlog = nil
		for _, e := range backlog {
			c.handle(e)
		}
	})
	return a
}

// deferred keeps an event for later if it depends on an agent whose sources are not known yet.
// Its call stays marked meanwhile.
func (c *Correlator) deferred(e sensor.Event) bool {
	if e.Call == 0 && c.agents[e.Agent] == nil {
		return false
	}
	a := c.agents[e.Agent]
	if call := c.calls[e.Call]; call != nil {
		a = call.agent
	} else if a == nil {
		a = c.agentOf(e.Process)
	}
	if link, ok := e.What.(sensor.Link); ok && !a.waiting() {
		for _, other := range c.agents {
			if slices.ContainsFunc(other.backlog, func(e sensor.Event) bool { return e.Call == link.From }) {
				a = other
			}
		}
	}
	if !a.waiting() || len(a.backlog) >= maxBacklog {
		return false
	}
	if packet, ok := e.What.(sensor.Packet); ok {
		packet.Payload = bytes.Clone(packet.Payload)
		e.What = packet
		if packet.Steered {
			return false // the resolver does its own waiting
		}
	}
	a.backlog = append(a.backlog, e)
	return true
}

func (c *Correlator) handleAgent(e sensor.Event) {
	switch what := e.What.(type) {
	case sensor.Exec:
		c.meet(e.Process, what)
	case sensor.Exit:
		if a := c.agents[e.Agent]; a != nil {
			a.PID = 0
			c.forgetIfIdle(a)
		}
	default:
		c.handleFile(e)
	}
}

// forgetIfIdle drops an agent that has ended, once its calls have too.
func (c *Correlator) forgetIfIdle(a *agent) {
	if a.PID == 0 && len(a.calls) == 0 && !a.waiting() {
		delete(c.agents, a.Agent)
		a.env, a.announced = nil, nil // its ended calls still point here
		if a.bounds != nil {
			c.check(opForget, c.Sensor.DropNote(a.Agent))
		}
	}
}

// updateWary has an agent's calls start marked without a daemon whenever they could begin with a secret.
func (c *Correlator) updateWary(a *agent) {
	wary := len(a.exported)+len(a.bounds) > 0 || slices.ContainsFunc(a.announced, func(n *announcement) bool { return len(n.Paths)+len(n.Bounds) > 0 })
	if wary != a.wary && a.PID != 0 {
		a.wary = wary
		_ = c.Sensor.SetWary(a.PID, wary, a.hooked) // it has just ended
	}
}

// wraps reports whether the agent is a client whose tool calls are known by their wrapper or their environment.
func (a *agent) wraps() bool {
	return a.hooked || a.client != ""
}
