package hook

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"vigil/correlate/destination"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/store"
	"vigil/internal/support/procs"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// Event is a hook event with all that it takes to read it: who sent it, and what its tool does. Its Cwd and Session are
// filled in. Its Input and Text are not masked.
type Event struct {
	toolcall.Event
	Caller Caller
	User   *store.User
	// Call is the tool call's id in the graph, and Summary its masked gist.
	Call, Summary string
	// Entry is what the Table says of the tool. Its Kind may be toolcall.Send on a guard's word, and ListedKind never is.
	Entry      toolcall.Tool
	ListedKind toolcall.Kind
	Table      *toolcall.Tools
	// RestoredFrom are the files whose secrets were put in place of the call's stand-ins. That is as good as reading them.
	RestoredFrom []string
	// Past is set when the event is history, of which this machine's present files say nothing.
	Past bool
	// DryRun is set when the call is only planned. Nothing may be remembered or spent for it.
	DryRun bool

	index  *fingerprint.Index
	finder *detect.Finder
	remote func(uid uint32, cwd, host string) bool
}

// Mask hides the secrets in a text that is to be stored or shown.
func (e *Event) Mask(text string) string { return fingerprint.Mask(text, e.index, e.finder) }

// Getenv returns a variable of the agent's environment.
func (e *Event) Getenv(name string) string { return procs.Getenv(e.Caller.Env, name) }

// Abs resolves a file's name as a tool or a command gave it.
func (e *Event) Abs(file string) string { return shell.Resolve(file, e.Cwd, e.Getenv("HOME")) }

// Command returns a shell tool's command.
func (e *Event) Command() string { return e.Input.Value(e.Entry.Code...) }

// ToolFile returns the file that a read or write tool is given.
func (e *Event) ToolFile() string { return e.Abs(e.Input.Value(e.Entry.File...)) }

// Picks reports whether a leaf of the input picks the destination.
func (e *Event) Picks(leaf toolcall.Leaf) bool {
	return e.Table.Picks(e.Entry, leaf.Field) || (leaf.Field != "" && e.Table.Picks(e.Entry, e.Input.Arguments[leaf.Argument]))
}

// Keeps reports whether a leaf of the input is one that a sending tool does not send.
func (e *Event) Keeps(leaf toolcall.Leaf) bool {
	return slices.Contains(e.Entry.Private, e.Input.Arguments[leaf.Argument])
}

// isMCP reports whether the tool is an MCP server's, and not the client's own.
func (e *Event) isMCP() bool { return strings.HasPrefix(e.Tool, "mcp__") }

// summarise sets the call's summary from a text with these secrets in it. It masks
// before it shortens, since half a secret would not be recognised.
func (e *Event) summarise(text string, matches []fingerprint.Match) {
	const maxMasked, maxSummary = 2048, 240
	if len(matches) > 0 {
		text = fingerprint.Redact(text, matches)
	}
	size := len(text)
	for _, separator := range []string{"\n", " "} {
		if len(text) > maxMasked {
			text, _, _ = strings.Cut(text, separator)
		}
	}
	if len(text) > maxMasked {
		text = ""
	}
	shortened := len(text) < size
	text = strings.Join(strings.Fields(e.Mask(text)), " ")
	for len(text) > maxSummary || (shortened && !utf8.ValidString(text)) {
		text, shortened = text[:min(len(text)-1, maxSummary)], true
	}
	if shortened {
		text += "…"
	}
	e.Summary = text
}

// node is the call in an influence network.
func (e *Event) node() policy.Node {
	return policy.Node{Kind: policy.KindCall, ID: e.Call, Label: strings.TrimSuffix(e.Tool+": "+e.Summary, ": ")}
}

// destination describes a host as a call spelled it. That may be with a secret in
// it, so it is masked before its case is folded.
func (e *Event) destination(ctx context.Context, host string) policy.Destination {
	isRemote := func(host string) bool {
		return e.remote != nil && e.remote(e.Caller.UID, cmp.Or(e.Caller.Cwd, e.Cwd), host)
	}
	return destination.Describer{Class: e.finder.Class, Remote: isRemote}.Named(ctx, e.Mask(host), e.route())
}

func (e *Event) route() destination.Route {
	if e.Past {
		return destination.Past
	}
	return destination.Direct
}

// trace asks the graph for the provenance of the values matched. With no match
// there is no query.
func (e *Event) trace(ctx context.Context, matches ...[]fingerprint.Match) provenance {
	return e.User.Provenance(ctx, valueIDs(matches...))
}

// destinations describes hosts. If there are too many, the rest are one unknown
// destination, where nothing is at home.
func (e *Event) destinations(ctx context.Context, names []string) []policy.Destination {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var to []policy.Destination
	for i, host := range names {
		if i == maxDestinations {
			return append(to, policy.Destination{})
		}
		to = append(to, e.destination(ctx, host))
	}
	return to
}

// find returns the known secrets in some texts, which may be split among them.
func (e *Event) find(texts []string) [][]fingerprint.Match {
	// Past the limits there is still what was found before them, and a local write
	// is not worth refusing: the ledger judges the file when it is read.
	matches, _ := new(fingerprint.Trail).Find(e.index, texts)
	return matches
}
