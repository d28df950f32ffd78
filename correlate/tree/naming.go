package tree

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"vigil/graph"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
	"vigil/policy"
	"vigil/sensor"
)

const maxSettings = 1 << 20

// name ties a call to the tool call that caused it, and returns the paths to the secrets in that one's command.
// Order proves nothing, so where several announcements fit, all are recorded and none is chosen.
func (k *Call) name(p *Process, first bool) (paths []policy.Path) {
	a, img := k.Agent, p.Image
	k.Kind, k.Inherits, k.Bounds = ToolCall, len(a.Exported) > 0, a.Bounds
	id, marked := k.tree.Clients.CallIn(a.client, img.Env)
	fits := a.announcementsOf(id, img.Command)
	if first || len(fits) == 0 {
		k.root = p
	}
	switch len(fits) {
	case 0:
		mayBeHelper := !img.Wrapper && !marked && !img.Cut && a.wrapsCalls()
		if !mayBeHelper || k.agentConfigured(img) {
			k.Store()
			break
		}
		k.Kind, k.Inherits, k.Bounds = Helper, false, nil
		if k.tree.Programs.IsBridge(img.Exe) {
			k.Kind = Bridge
		}
	case 1:
		n := fits[0]
		n.taken, k.match, k.recorded = true, graph.MatchNamed, true
		k.Record = graph.Call{ID: n.Call, Session: n.Session, ToolUseID: n.ToolUseID, Tool: n.Tool, Summary: n.Summary}
	default:
		k.match, k.Record.Tool = graph.MatchAmbiguous, fits[0].Tool
		for _, n := range fits {
			k.candidates = append(k.candidates, n.Call)
		}
		k.Store()
	}
	for _, n := range fits {
		n.calls = append(n.calls, k)
		k.Bounds, paths = slices.Concat(k.Bounds, n.Bounds), append(paths, n.Paths...)
	}
	return paths
}

// announcementsOf returns the tool calls that a program can be for, by their id or else their command.
func (a *Agent) announcementsOf(toolUseID, command string) (fits []*announcement) {
	for _, n := range a.announced {
		if toolUseID != "" && n.ToolUseID == toolUseID { // also when it is run again, outside a sandbox
			return []*announcement{n}
		}
		if command != "" && !n.taken && shell.Same(n.Command, command) {
			fits = append(fits, n)
		}
	}
	return fits
}

// agentConfigured reports whether the client starts this program because of settings that an agent wrote.
func (k *Call) agentConfigured(img *Image) (configured bool) {
	t, a := k.tree, k.Agent
	if hook, _ := t.Clients.HookOf(img.Command); hook == t.Hook || img.Exe == t.Hook {
		return false
	}
	starts := func(command string) bool {
		return command == img.Command || path.Base(command) == path.Base(img.Script)
	}
	launchers := t.Clients.Launchers(a.Cwd, a.Files.Home)
	k.FileWork(func() {
		configured = slices.ContainsFunc(launchers, func(file string) bool {
			if !t.Files.AgentWrote(img.UID, file) {
				return false
			}
			data, err := a.Files.ReadFile(file, maxSettings) // what the client cannot read starts nothing
			commands, complete := t.Clients.CommandsIn(file, data)
			return !complete || errors.Is(err, userfs.ErrTooLarge) || slices.ContainsFunc(commands, starts)
		})
	})
	return configured
}

// IsHook reports whether a process is the hook as the agent itself started it. A tool call's first
// program is its shell, so it cannot pass for the hook by calling exec.
func (k *Call) IsHook(p sensor.Process) bool {
	if k.root == nil || k.root.PID != p.PID {
		return false
	}
	a, first := k.Agent, k.root.Image
	if k.execs <= 1 && first.Exe == k.tree.Hook {
		if len(first.Argv) > 2 && first.Argv[1] == "--client" { // it was adopted after its shell's exec
			a.client = cmp.Or(a.client, first.Argv[2])
		}
		return true
	}
	// Codex and Gemini CLI start the hook through a shell. They mark each tool call's shell, which is then no helper.
	_, client := k.tree.Clients.HookOf(first.Command)
	return k.Kind != ToolCall && client != "" && client == a.client && k.ProcessOf(p).Image.Exe == k.tree.Hook
}

// IsConfigured reports whether a process is a helper's first: one that the client started as a person configured.
func (k *Call) IsConfigured(pid int) bool {
	return k.Kind != ToolCall && k.root != nil && k.root.PID == pid
}
