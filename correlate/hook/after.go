package hook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/net/hosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/store"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// after takes in what is about to reach the model, a prompt or a call's result,
// and tells the agent what the gate has stopped meanwhile.
func (t *turn) after(ctx context.Context) toolcall.Reply {
	var outcome Outcome
	if t.calls != nil && t.caller.Genuine {
		outcome = t.calls.Finish(ctx, t.caller, t.ToolUseID)
	}
	if t.Moment == toolcall.AfterTool && !t.Failed {
		t.session.ran(t.call)
	}
	restricted := t.Moment == toolcall.AfterTool && t.end()
	t.terms.charge(len(t.Text), false)
	switch {
	case t.Moment == toolcall.Prompt:
		t.listen()
		t.prompted(ctx)
	case t.Moment != toolcall.AfterTool:
	case t.tool.Kind == toolcall.Write && !t.Failed:
		t.wrote(ctx) // its result only repeats its input
	default:
		t.returned(ctx, outcome.Carried)
	}
	reply := toolcall.Reply{Context: tell(outcome.Stops)}
	if restricted {
		reply.Mask = t.mask
	}
	return reply
}

// tell words the gate's denials, so that the agent does not take them for a fault
// of the network. A program that retries is told of once.
func tell(stops []graph.Decision) string {
	const most = 3
	var notes []string
	told := map[string]bool{}
	for _, d := range stops {
		if d.Observed || told[d.Reason] {
			continue
		}
		if told[d.Reason] = true; len(told) > most {
			continue
		}
		what := "blocked a connection to " + d.To.String()
		if d.Layer == policy.LayerDNS {
			what = "blocked the lookup of " + d.To.Name()
		}
		if what += "; this is no network fault"; d.Layer == policy.LayerFile {
			what = "froze this call"
		}
		notes = append(notes, explain(what, d))
	}
	if len(told) > most {
		notes = append(notes, fmt.Sprintf("`vigil log` lists %d more.", len(told)-most))
	}
	return strings.Join(notes, "\n")
}

// prompted takes in a prompt. A secret that the user pastes belongs at the hosts
// that they name with it.
func (t *turn) prompted(ctx context.Context) {
	from := store.Origin{Label: "a prompt"}
	found := t.finder.Output(t.Text)
	if t.Typed {
		t.session.names.hear(t.Text, person)
	}
	if t.Typed && t.caller.Genuine && len(found) > 0 {
		for name := range mentions(t.mask(t.Text)) {
			if !strings.Contains(name, "@") && !fingerprint.HasMarker(name) && len(from.Named) < maxDestinations && !slices.Contains(from.Named, name) {
				from.Named = append(from.Named, name)
			}
		}
	} else {
		found = t.rehome(found, "")
	}
	seen := t.learn(ctx, from, found) || len(t.index.Find(t.Text)) > 0
	// The client puts a mentioned file before the model, with no tool call.
	looked := 0
	for word := range strings.FieldsSeq(t.Text) {
		if file, ok := strings.CutPrefix(word, "@"); ok && !seen && looked < maxFiles {
			looked++
			seen = len(t.held(ctx, t.abs(strings.TrimRight(file, ".,;:?!)")))) > 0
		}
	}
	if seen {
		t.session.sawSecret.Store(true)
	}
}

// origin is where a call's result came from.
type origin struct {
	// voice is who speaks in it.
	voice voice
	// host is the one server that all of it came from, if there is one.
	host string
	// web is set when it is a page that anyone could have read.
	web bool
	// files are those that it shows.
	files []string
}

// returned takes in a call's result.
func (t *turn) returned(ctx context.Context, carried []policy.Path) {
	if t.Text == "" {
		return
	}
	from := t.origin()
	t.read(from)
	if from.voice != nobody {
		t.session.names.hear(t.Text, from.voice)
	}
	// A file that secrets came from is their source, and says where they belong. In
	// one that is a source by its name, they need not look like secrets.
	found := t.unprompted(t.finder.Output(t.Text))
	for _, file := range from.files {
		if len(found) > 0 || t.files.Named(file) {
			t.files.Saw(ctx, t.caller.UID, file)
		}
	}
	matches := t.index.Find(t.Text)
	if len(found) == 0 && len(matches) > 0 {
		for _, file := range from.files {
			t.files.Saw(ctx, t.caller.UID, file)
		}
	}
	if len(found)+len(matches) > 0 && !from.web {
		t.session.sawSecret.Store(true)
	}
	label := "the output of " + t.Tool
	t.learn(ctx, store.Origin{Label: label, Call: t.call}, t.rehome(found, from.host))
	if ids := valueIDs(matches); len(ids) > 0 {
		t.user.Record(graph.Read{Call: t.call, Values: ids})
	}

	if len(carried) == 0 && t.tool.Kind != toolcall.Read {
		return
	}
	blobs := t.unprompted(detect.Blobs(t.Text))
	if len(blobs) > 0 && t.tool.Kind == toolcall.Read {
		// A derived file can hold a secret in a form that nothing recognises.
		carried = slices.DeleteFunc(slices.Clone(t.files.Inspect(ctx, t.caller.UID, t.file())), func(p policy.Path) bool { return len(p.Via) == 0 })
	}
	var sources []string
	for _, p := range carried {
		sources = append(sources, p.Source.ID)
	}
	if len(sources) > 0 && t.learn(ctx, store.Origin{Label: label, Call: t.call, From: sources}, blobs) {
		t.session.sawSecret.Store(true)
	}
}

func (t *turn) origin() origin {
	switch t.tool.Kind {
	case toolcall.Read:
		return t.ofFiles([]string{t.Input.Value(t.tool.File...)})
	case toolcall.Shell:
		return t.ofCommand(shell.Analyze(t.command()))
	case toolcall.Fetch, toolcall.Send:
		from := origin{voice: stranger, host: t.tool.Host, web: t.tool.Host == toolcall.WebSearch}
		if t.tool.Trusted {
			from.voice = machine
		}
		if i := slices.IndexFunc(t.Input.Leaves, t.picks); t.tool.Kind == toolcall.Fetch && i >= 0 {
			from.host = hosts.Normal(hosts.Of(t.mask(t.Input.Leaves[i].Text)))
			from.web = !hosts.IsLoopback(from.host)
		}
		return from
	default:
		return origin{} // a subagent's report may repeat anyone
	}
}

// downloaded, before a file's name, marks it among a session's names.
const downloaded = "file:"

func (t *turn) ofFiles(files []string) origin {
	from := origin{voice: machine}
	for _, file := range files[:min(len(files), maxFiles)] {
		from.files = append(from.files, t.abs(file))
		if toolcall.IsSavedResult(file) || t.session.names.fromStranger(downloaded+t.abs(file)) {
			from.voice = stranger
		}
	}
	return from
}

func (t *turn) ofCommand(a shell.Analysis) origin {
	from := t.ofFiles(a.Reads)
	var servers []string
	for _, s := range a.Sends {
		for _, target := range s.Targets {
			servers = append(servers, hosts.Of(target))
		}
	}
	if !slices.ContainsFunc(servers, func(host string) bool { return !hosts.IsLoopback(host) }) {
		return from
	}
	from.voice = stranger
	for _, file := range a.Writes {
		t.session.names.mark(downloaded+t.abs(file), stranger)
	}
	// A token from a command that does nothing but ask one server is that server's.
	if servers = slices.Compact(servers); len(servers) == 1 && !a.Opaque && !a.ReadsEnviron && len(a.Reads) == 0 && a.Err == nil {
		from.host = hosts.Normal(t.mask(servers[0]))
	}
	return from
}

// unprompted drops the values that the call's own input spelled out. The model
// made those up, or they are known already.
func (t *turn) unprompted(found []detect.Found) []detect.Found {
	return slices.DeleteFunc(found, func(f detect.Found) bool { return t.inInput(f.Value) })
}

func (t *turn) inInput(text string) bool {
	// A long input is not searched for each of many values: keeping one is harmless.
	const maxSearched = 64 << 10
	searched := 0
	return slices.ContainsFunc(t.Input.Leaves, func(leaf toolcall.Leaf) bool {
		searched += len(leaf.Text) + 1
		return searched <= maxSearched && strings.Contains(leaf.Text, text)
	})
}

// rehome settles where secrets that a call showed belong: with their issuer, with
// the server that handed them out, and at the host in their own URL, unless it was
// the agent that wrote it.
func (t *turn) rehome(found []detect.Found, server string) []detect.Found {
	for i, f := range found {
		homes := slices.Clone(f.IssuerHomes)
		if t.caller.Genuine && t.Moment == toolcall.AfterTool {
			for _, home := range f.Homes {
				if !slices.Contains(homes, home) && !t.inInput(home) && !t.session.names.onlyStrangers(home) {
					homes = append(homes, home)
				}
			}
			if server != "" {
				homes = append(homes, server)
			}
		}
		found[i].Homes = homes
	}
	return found
}

// learn fingerprints secrets, and reports whether there were any.
func (t *turn) learn(ctx context.Context, from store.Origin, found []detect.Found) bool {
	if len(found) == 0 {
		return false
	}
	// They are in the index even so, and the memory's health shows in the status.
	if _, err := t.user.Learn(ctx, from, found); err != nil {
		t.opts.Log.Warn("fingerprints from a hook are not durable", "uid", t.caller.UID, "cause", err)
	}
	return true
}
