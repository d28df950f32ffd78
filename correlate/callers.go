package correlate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"vigil/correlate/hook"
	"vigil/correlate/tree"
	"vigil/internal/support/procs"
	"vigil/internal/support/shell"
	"vigil/policy"
	"vigil/sensor"
)

// ErrOutOfScope is the error for a process outside the cgroup that the daemon guards.
var ErrOutOfScope = errors.New("this process is outside the cgroup that vigild guards")

// Enrol makes a process an agent, or one guarded call. One that is in a call already stays in it.
// It returns once the sources around it are known.
func (c *Correlator) Enrol(ctx context.Context, pid int, uid uint32, asCall bool) error {
	if !c.parts.Kernel.InScope(pid) {
		return ErrOutOfScope
	}
	err := errStopping
	c.locked(func() {
		p, fresh, failure := c.parts.Kernel.Enrol(pid, sensor.Enrolment{UID: uid, Call: asCall, Launcher: true})
		switch {
		case failure != nil:
			err = failure
		case asCall && p.Call == 0:
			err = errors.New("it is an agent already, and cannot become a call")
		default:
			if asCall && fresh {
				c.callOf(p).tree.StartAt(p)
			}
			err = c.tree.AgentOf(p).Await(ctx)
		}
	})
	if err != nil {
		return fmt.Errorf("enrol process %d: %w", pid, err)
	}
	return nil
}

// UnderAgent reports whether a process is an agent or one of its descendants. One that cannot be found counts.
func (c *Correlator) UnderAgent(pid int) bool {
	_, followed, err := c.parts.Kernel.Find(pid)
	return followed || err != nil
}

// AgentOf returns the agent that a process is or descends from, or 0.
func (c *Correlator) AgentOf(pid int) uint64 {
	p, _, _ := c.parts.Kernel.Find(pid) // one that has gone has none
	return p.Agent
}

// Caller says on whose behalf a hook process speaks, and false if it is out of scope. The first hook
// of an agent that nothing has enrolled yet does so.
func (c *Correlator) Caller(ctx context.Context, pid int, uid uint32) (caller hook.Caller, inScope bool) {
	kernel := c.parts.Kernel
	p, followed, _ := kernel.Find(pid) // one that has gone is out of scope below
	if !followed && !kernel.InScope(pid) {
		return caller, false
	}
	if !followed {
		parent := procs.Parent(pid)
		if procs.UID(parent) == uid && kernel.InScope(parent) && mayBeAgent(procs.Inspect(parent)) {
			c.locked(func() { c.tree.Adopt(parent, c.dispatch) })
			p, followed, _ = kernel.Find(pid)
		}
	}
	if !followed { // a person is trying the hook in a shell
		return person(pid, uid), true
	}
	return c.speaker(ctx, p, uid, func(k *call) bool {
		if k == nil || !k.tree.IsHook(p) {
			return false
		}
		k.tree.Agent.NoteHook()
		return true
	}), true
}

// mayBeAgent is false of a hook's parent that is a person's own: a shell, or an editor's extension host, whose children
// are all the language servers and tools that the person uses.
func mayBeAgent(parent procs.Image) bool {
	isPartOfEditor := slices.ContainsFunc(parent.Argv, func(arg string) bool {
		return strings.Contains(arg, "--type=utility") || strings.Contains(arg, "--type=extensionHost") // Electron joins its arguments
	})
	return !shell.IsShell(parent.Exe) && !isPartOfEditor
}

// Adapter is Caller for a proxy or a gateway, and enrols nobody. One under no agent is genuine, and so
// is one that a client started as a person configured. It also says whether that client has the hooks.
func (c *Correlator) Adapter(ctx context.Context, pid int, uid uint32) (caller hook.Caller, hooked bool) {
	p, followed, err := c.parts.Kernel.Find(pid)
	if err != nil {
		return hook.Caller{UID: uid}, false
	}
	if !followed {
		return person(pid, uid), false
	}
	caller = c.speaker(ctx, p, uid, func(k *call) bool { return p.Call == 0 || k != nil && k.tree.IsConfigured(pid) })
	c.locked(func() { hooked = caller.Genuine && p.Call != 0 && c.tree.AgentOf(p).Hooked })
	return caller, hooked
}

func person(pid int, uid uint32) hook.Caller {
	return hook.Caller{UID: uid, Genuine: true, Cwd: procs.Cwd(pid), Env: procs.Environ(pid)}
}

// speaker describes the agent above a process. isGenuine is given the process's call, or nil, once all
// that it has done so far is known.
func (c *Correlator) speaker(ctx context.Context, p sensor.Process, uid uint32, isGenuine func(*call) bool) hook.Caller {
	describe := func(a *tree.Agent, k *call) hook.Caller {
		caller := hook.Caller{UID: uid, Agent: p.Agent, Cwd: a.Cwd, Env: a.Env, Genuine: isGenuine(k)}
		if a.Terms != nil {
			caller.Brokers = a.Terms.IsShared
		}
		return caller
	}
	caller, ok := ask(ctx, c, p.Call, func(k *call) hook.Caller { return describe(k.tree.Agent, k) })
	if ok {
		return caller
	}
	caller = hook.Caller{UID: uid, Agent: p.Agent}
	c.locked(func() {
		if a := c.tree.AgentOf(p); a.Await(ctx) == nil {
			caller = describe(a, nil)
		}
	})
	return caller
}

// Bind puts bounds on every tool call that an agent makes from now on, also after a restart of the daemon.
// A bound is a path whose source is at home only where the calls may connect. Unlike an exposure it
// derives no files, and does not pass to other calls.
func (c *Correlator) Bind(agent uint64, bounds []policy.Path) error {
	text, err := json.Marshal(bounds)
	if err != nil {
		return err
	}
	err = errors.New("the agent has ended")
	c.locked(func() {
		if a := c.tree.Agent(agent); a != nil {
			a.Bind(bounds)
			err = c.parts.Kernel.SetNote(agent, text)
		}
	})
	return err
}

// Entrust notes that the daemon is handing secrets to the call of a process. The call is exposed to them as
// soon as it starts or loads code that an agent wrote. A process under no agent needs no watching.
func (c *Correlator) Entrust(pid int, paths []policy.Path) error {
	p, followed, err := c.parts.Kernel.Find(pid)
	if err != nil || !followed {
		return err
	}
	_, ok := ask(c.tree.Life, c, p.Call, func(k *call) bool {
		k.exposure.Entrust(paths)
		k.save()
		return true
	})
	if !ok {
		return fmt.Errorf("process %d is in no call that can be watched", pid)
	}
	return nil
}
