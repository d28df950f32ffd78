package correlate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"vigil/correlate/hook"
	"vigil/internal/agents"
	"vigil/sensor"
)

// ErrOutOfScope is the error for a process outside the cgroup that the daemon guards.
var ErrOutOfScope = errors.New("this process is outside the cgroup that vigild guards")

// Enrol makes a process an agent, or one guarded call. One that is in a call already stays in it.
// It returns once the sources around it are known.
func (c *Correlator) Enrol(ctx context.Context, pid int, asCall bool) (err error) {
	if !c.Sensor.InScope(pid) {
		return ErrOutOfScope
	}
	var a *agent
	err = errors.New("vigild is stopping")
	c.locked(func() {
		var p sensor.Process
		var fresh bool
		if p, fresh, err = c.Sensor.Enrol(pid, sensor.Enrolment{UID: uidOf(pid), Call: asCall, Launcher: true}); err != nil {
			return
		}
		switch a = c.agentOf(p); {
		case asCall && p.Call == 0:
			err = errors.New("it is an agent already, and cannot become a call")
		case asCall && fresh:
			call := c.callOf(p)
			call.unopened, call.root = true, c.processOf(call, p)
		}
	})
	if err != nil {
		return fmt.Errorf("enrol process %d: %w", pid, err)
	}
	return c.await(ctx, a)
}

// await returns once an agent's sources are known.
func (c *Correlator) await(ctx context.Context, a *agent) error {
	for {
		c.mu.Lock()
		ready, waiting := a.ready, a.waiting()
		c.mu.Unlock()
		if !waiting {
			return nil
		}
		select {
		case <-ready:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// UnderAgent reports whether a process is an agent or one of its descendants. One that cannot be found counts.
func (c *Correlator) UnderAgent(pid int) bool {
	_, followed, err := c.Sensor.Find(pid)
	return followed || err != nil
}

// Caller says on whose behalf a hook process speaks, and false if it is out of scope. The first hook
// of an agent that nothing has enrolled yet does so.
func (c *Correlator) Caller(ctx context.Context, pid int, uid uint32) (caller hook.Caller, inScope bool) {
	p, followed, _ := c.Sensor.Find(pid) // one that has gone is out of scope below
	if !followed {
		if !c.Sensor.InScope(pid) {
			return caller, false
		}
		if parent := parentOf(pid); uidOf(parent) == uid && c.Sensor.InScope(parent) && !among(c.programs.Shells, inspect(parent).Program.Path) {
			c.locked(func() { c.adopt(parent) })
			p, followed, _ = c.Sensor.Find(pid)
		}
	}
	if !followed { // a person is trying the hook in a shell
		exec := inspect(pid)
		return hook.Caller{UID: uid, Genuine: true, Cwd: exec.Cwd, Env: exec.Env}, true
	}

	var a *agent
	caller = hook.Caller{UID: uid, Agent: p.Agent}
	identify := func() {
		if a = c.agentOf(p); a.waiting() {
			return
		}
		caller.Cwd, caller.Env = a.cwd, a.env
		caller.Genuine = c.isHook(a, p)
		if caller.Genuine && !a.hooked {
			a.hooked = true
			_ = c.Sensor.SetWary(a.PID, a.wary, true) // it has just ended
		}
		a = nil
	}
	if c.locked(identify); a != nil && c.await(ctx, a) == nil {
		c.locked(identify)
	}
	return caller, true
}

// isHook reports whether a process is the hook as the agent itself started it. A tool call's first
// program is its shell, so it cannot pass for the hook by calling exec.
func (c *Correlator) isHook(a *agent, p sensor.Process) bool {
	k := c.calls[p.Call]
	if k == nil || k.root == nil || k.root.PID != p.PID {
		return false
	}
	first := k.root.image
	if k.execs <= 1 && first.Exe == c.Hook {
		if len(first.Argv) > 2 && first.Argv[1] == "--client" { // it was adopted after its shell's exec
			a.client = cmp.Or(a.client, first.Argv[2])
		}
		return true
	}
	// Codex and Gemini CLI start the hook through a shell. They mark each tool call's shell, which is then no helper.
	_, client := agents.HookOf(first.command)
	return k.helper && client != "" && client == a.client && c.processOf(k, p).image.Exe == c.Hook
}

// enrolRunning enrols the known clients that started before the probes did.
func (c *Correlator) enrolRunning() {
	var clients []procfs.ProcStat
	for _, pid := range c.Sensor.Members() {
		if stat, ok := statOf(pid); ok && isClient(stat) {
			clients = append(clients, stat)
		}
	}
	// A client that another started belongs to that one's call, unless it is that client's own next stage.
	slices.SortFunc(clients, func(a, b procfs.ProcStat) int { return cmp.Or(cmp.Compare(a.Starttime, b.Starttime), a.PID-b.PID) })
	for _, client := range clients {
		if _, followed, _ := c.Sensor.Find(client.PID); !followed {
			c.adoptStages(client.PID, clients)
		}
	}
}

// adoptStages adopts a client's later stages, and then the client.
func (c *Correlator) adoptStages(pid int, clients []procfs.ProcStat) {
	for _, next := range clients {
		if next.PPID == pid && isNextStage(inspect(pid), inspect(next.PID)) {
			c.adoptStages(next.PID, clients)
		}
	}
	c.adopt(pid)
}

func isClient(stat procfs.ProcStat) bool {
	if stat.Comm == "node" || strings.HasSuffix(stat.Comm, "MainThread") { // as newer versions of node call themselves
		return agents.Running("", inspect(stat.PID).Argv) != ""
	}
	return agents.Running(stat.Comm, nil) != ""
}

// isNextStage reports whether a client's child is the same client going on, and no tool call.
func isNextStage(parent, child sensor.Exec) bool {
	client := agents.Running(parent.Given, parent.Argv)
	_, isCall := agents.CallIn(client, child.Env)
	return client != agents.ClaudeCode && client == agents.Running(child.Given, child.Argv) && !isCall
}

// adopt makes a running process an agent, and each child that it has, with its descendants, a call.
func (c *Correlator) adopt(pid int) {
	p, fresh, err := c.Sensor.Enrol(pid, sensor.Enrolment{UID: uidOf(pid)})
	if err != nil || !fresh {
		return
	}
	c.agentOf(p)
	followed := map[int]sensor.Process{pid: p}
	// A child can fork between the listing and its own enrolment, so look until nobody is new.
	for found := true; found; {
		found = false
		for _, child := range c.Sensor.Members() {
			if _, known := followed[child]; known {
				continue
			}
			parent, ok := followed[parentOf(child)]
			if !ok {
				continue
			}
			adopted, fresh, err := c.Sensor.Enrol(child, sensor.Enrolment{UID: p.UID, Under: parent, Call: true})
			if err != nil {
				continue
			}
			if adopted.Call == 0 {
				continue // an agent in its own right
			}
			followed[child], found = adopted, true
			if !fresh {
				continue
			}
			c.Sensor.Tag(adopted)
			root, exec := parent.Call == 0, inspect(child)
			exec.Previous = adopted.ID
			c.handle(sensor.Event{Process: adopted, What: sensor.Fork{Parent: parent.ID, Root: root, Marked: root}})
			c.handle(sensor.Event{Process: adopted, What: exec})
		}
	}
}
