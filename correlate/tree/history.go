package tree

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"vigil/graph"
	"vigil/internal/secrets/detect"
	"vigil/internal/support/procs"
	"vigil/policy"
)

const (
	// MaxRecorded is how many of a call's programs, and of its connections, are stored as they start.
	// Later ones are stored if they matter.
	MaxRecorded = 64
	// maxScripted is the same for the first program of each install script.
	maxScripted = 4096
	maxLineage  = 6
	maxLabel    = 200
	// maxMasked bounds the work of masking a text of which only the start is kept.
	maxMasked = 8 << 10
)

// Mask hides the secrets in a text that the call can choose, such as a path or a host name.
func (k *Call) Mask(text string) string { return k.tree.Mask(k.User, text) }

// shorten masks a text before it cuts it, since half a secret would not be recognised.
func (k *Call) shorten(text string) string {
	if text = k.Mask(text[:min(len(text), maxMasked)]); len(text) > maxLabel {
		return strings.ToValidUTF8(text[:maxLabel], "") + "…"
	}
	return text
}

// Store puts a call in the graph that no hook has put there. A helper is stored only once it matters.
func (k *Call) Store() {
	if k.recorded {
		return
	}
	k.recorded = true
	if k.Record.Summary == "" && k.root != nil {
		k.Record.Summary = k.labelOf(k.root.Image)
	}
	if a := k.Agent; k.Record.Session == "" { // an agent with no hooks has one session
		if a.session == "" {
			a.session = "agent-" + graphID(a.Agent)
			k.User.Record(graph.Session{ID: a.session, Client: k.Mask(a.program), Cwd: k.Mask(a.Cwd)})
		}
		k.Record.Session = a.session
	}
	k.User.Record(k.Record)
}

// Node is the call in an influence network.
func (k *Call) Node() policy.Node {
	label := k.Record.Summary
	if k.Record.Tool != "" {
		label = k.Record.Tool + ": " + label
	}
	return policy.Node{Kind: policy.KindCall, ID: k.Record.ID, Label: label}
}

// NodeOf is a program in an influence network. It stores the program, if that has not been done.
func (k *Call) NodeOf(img *Image) policy.Node {
	if img.record == nil {
		k.Store()
		img.record = &graph.Process{
			ID: graphID(img.id), Call: k.Record.ID, PID: img.PID, Exe: k.Mask(img.Exe), Argv: k.labelOf(img),
			Match: k.match, Candidates: k.candidates, Time: img.started,
		}
		if img.Install != nil {
			img.record.Package, img.record.Event = img.Install.name, img.Install.event
		}
		if img.Above != nil && img.Above.record != nil {
			img.record.Parent = img.Above.record.ID
		}
		k.User.Record(*img.record)
	}
	return policy.Node{Kind: policy.KindProcess, ID: img.record.ID, Label: k.labelOf(img)}
}

// Lineage returns the programs from the call down to one of them. The call itself stands for its wrapper.
func (k *Call) Lineage(last *Image) (nodes []policy.Node) {
	for img := last; img != nil && len(nodes) < maxLineage; img = img.Above {
		if !img.Wrapper || img == last {
			nodes = append(nodes, k.NodeOf(img))
		}
	}
	slices.Reverse(nodes)
	return nodes
}

// IsRecorded reports whether the program is in the graph.
func (img *Image) IsRecorded() bool { return img.record != nil }

// RecordAccess stores that a program opened a file.
func (k *Call) RecordAccess(img *Image, file string, write bool) {
	if file != "" {
		k.User.Record(graph.Access{Process: k.NodeOf(img).ID, Path: k.Mask(file), Write: write})
	}
}

// recordStart stores a call's first programs, and the first of each install script.
func (k *Call) recordStart(img *Image) {
	startsScript := img.Install != nil && (img.Above == nil || img.Above.Install == nil)
	if k.execs <= MaxRecorded && k.Kind == ToolCall || startsScript && k.execs <= maxScripted {
		k.NodeOf(img)
	}
}

// labelOf gives a program's command line for people, with its secrets masked.
func (k *Call) labelOf(img *Image) string {
	if img.label == "" {
		text := img.Command
		if !img.Wrapper && len(img.Argv) > 0 {
			text = detect.JoinArgs(append([]string{path.Base(img.Argv[0])}, img.Argv[1:]...))
		}
		img.label = cmp.Or(k.shorten(text), "a process that has ended")
	}
	return img.label
}

// InstallScript is one run of a package's install script. Every program that it starts shares it.
type InstallScript struct {
	name, event string // masked; the name has the version
	// reached holds the addresses that have been stored for it.
	reached map[string]bool
}

// installScriptOf returns the install script that a program is part of, or nil. npm names a script in its
// environment. The outermost counts, since a script can give its children any environment.
func installScriptOf(k *Call, env []string, above *Image) *InstallScript {
	if above != nil && above.Install != nil {
		return above.Install
	}
	event := procs.Getenv(env, "npm_lifecycle_event")
	if !slices.Contains(k.tree.Programs.InstallEvents, event) {
		return nil
	}
	name := procs.Getenv(env, "npm_package_name")
	if name == "" {
		name = "a package with no name"
	} else if version := procs.Getenv(env, "npm_package_version"); version != "" {
		name += "@" + version
	}
	return &InstallScript{name: k.shorten(name), event: event}
}

// Reaches reports whether a connection to an address is to be stored for the script. Each script has room of its
// own, since the package manager's downloads have used up the call's by the time that it runs.
func (s *InstallScript) Reaches(address string) bool {
	if s == nil || s.reached[address] || len(s.reached) >= MaxRecorded {
		return false
	}
	if s.reached == nil {
		s.reached = map[string]bool{}
	}
	s.reached[address] = true
	return true
}

// Blame is a sentence that names the package, for the reason of a denial.
func (s *InstallScript) Blame() string {
	if s == nil {
		return ""
	}
	return fmt.Sprintf(" It came from the %s script of the package %q.", s.event, s.name)
}
