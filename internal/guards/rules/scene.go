package rules

import (
	"errors"
	"path"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/net/hosts"
	"vigil/internal/support/attack"
	"vigil/internal/support/shell"
	"vigil/policy"
)

const (
	// Window is how many of a session's earlier calls a rule sees.
	Window = 50
	// maxSeen bounds each list of what the kernel saw an earlier call do.
	maxSeen = 16
)

// reader turns calls into what a rule sees. Proposed calls, history and examples all go through
// it, so that a rule is tested on what it will be shown.
type reader struct {
	tools     *toolcall.Tools
	cwd, home string
}

// act says what a call plainly does, given its tool and its command, file or destination.
// The error says that a command is too complex to be read in full.
func (r reader) act(tool, text string) (a graph.Act, err error) {
	a = graph.Act{Tool: tool, Text: text}
	targets := []string{}
	switch t := r.tools.Lookup(tool); t.Kind {
	case toolcall.Shell:
		analysis := shell.Analyze(text)
		for _, argv := range analysis.Commands {
			if len(argv) > 0 {
				a.Programs = append(a.Programs, program(argv))
			}
		}
		a.Reads, a.Writes = slices.Concat(analysis.Reads, analysis.Sourced), analysis.Writes
		for _, send := range analysis.Sends {
			targets, a.Reads = append(targets, send.Targets...), append(a.Reads, send.Files...)
		}
		if errors.Is(analysis.Err, shell.ErrTooComplex) {
			err = analysis.Err
		}
	case toolcall.Read:
		a.Reads = []string{text}
	case toolcall.Write:
		a.Writes = []string{text}
	case toolcall.Fetch, toolcall.Send:
		targets, a.Hosts = []string{text}, []string{t.Host}
	case toolcall.Local:
	}
	for _, target := range targets {
		a.Hosts = append(a.Hosts, hosts.Of(target))
	}
	a.Hosts, a.Reads, a.Writes = distinct(a.Hosts), r.files(a.Reads), r.files(a.Writes)
	return a, err
}

func program(argv []string) graph.Program {
	return graph.Program{Name: path.Base(argv[0]), Args: argv[1:]}
}

func (r reader) files(names []string) []string {
	names = distinct(names)
	for i, name := range names {
		names[i] = shell.Resolve(name, r.cwd, r.home)
	}
	return distinct(names)
}

func distinct(names []string) []string {
	return slices.Compact(slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return name == "" }))
}

// earlier is a call that has been made: what it plainly did, and what it was seen to do.
func (r reader) earlier(past graph.Activity) graph.Act {
	a, _ := r.act(past.Call.Tool, past.Call.Summary) // a summary is short
	a.Showed = past.Showed
	a.Stopped = slices.ContainsFunc(past.Decisions, func(d graph.Decision) bool { return d.Verdict == policy.Deny && !d.Observed })
	var hosts, reads, writes []string
	for _, run := range past.Runs {
		argv := strings.Fields(run.Process.Argv)
		if len(argv) > 0 && len(a.Programs) < maxSeen && !slices.ContainsFunc(a.Programs, func(p graph.Program) bool { return p.Name == path.Base(argv[0]) }) {
			a.Programs = append(a.Programs, program(argv))
		}
		for _, to := range run.Connections {
			hosts = append(hosts, to.Name())
		}
		for _, file := range run.Files {
			if file.Write {
				writes = append(writes, file.Path)
			} else {
				reads = append(reads, file.Path)
			}
		}
	}
	join := func(plain, seen []string) []string {
		seen = distinct(seen)
		return distinct(append(plain, seen[:min(len(seen), maxSeen)]...))
	}
	a.Hosts, a.Reads, a.Writes = join(a.Hosts, hosts), join(a.Reads, reads), join(a.Writes, writes)
	return a
}

// window returns the last of some calls, which are oldest first, and counts back from their end.
func window(calls []graph.Act) []graph.Act {
	calls = slices.Clone(calls[max(0, len(calls)-Window):])
	for i := range calls {
		calls[i].Ago = len(calls) - i
	}
	return calls
}

// suspect reports whether VIGIL had a reason of its own to stop a call. A rule that finds such a call raises no false alarm.
func suspect(past graph.Activity) bool {
	return slices.ContainsFunc(past.Decisions, func(d graph.Decision) bool {
		return d.Verdict != policy.Allow && !attack.IsUserRule(d.Rule) && d.Rule != RuleUnchecked
	})
}
