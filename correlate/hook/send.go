package hook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/net/hosts"
	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

// maxDestinations bounds the hosts of one call that are looked at one by one.
const maxDestinations = 64

// maxUploads bounds the files that one call sends. No gate would see those that were passed over.
const maxUploads = 256

// judgeSend judges a tool that sends its arguments off the machine.
func (t *turn) judgeSend(ctx context.Context) judgment {
	leaves := t.Input.Leaves
	texts := make([]string, len(leaves))
	var targets []string
	hasBody := false
	for i, leaf := range leaves {
		if slices.Contains(t.tool.Private, t.Input.Arguments[leaf.Argument]) {
			continue
		}
		texts[i] = leaf.Text
		switch {
		case leaf.Kind != toolcall.String:
		case t.picks(leaf):
			targets = append(targets, leaf.Text)
		case !t.table.IsOption(leaf):
			hasBody = true
		}
	}
	if len(t.Input.Values(t.tool.File...)) > maxUploads {
		return judgment{Ruling: unreadable(fmt.Errorf("it uploads more than %d files", maxUploads))}
	}
	matches, err := t.session.trail.Find(t.index, texts)
	if err != nil {
		return judgment{Ruling: unreadable(err)}
	}
	t.summariseSend(matches)

	var p policy.Facts
	p.Suspicion, p.Suspect = t.suspect(ctx, targets, hasBody)
	var held []heldValue
	if known, uploads := t.trace(ctx, matches...), t.uploads(ctx); len(known) > 0 || len(uploads) > 0 {
		p.To = t.sendsTo(ctx, targets)
		p.Arguments, held = t.arguments(known, matches)
		for i, paths := range uploads {
			arg := &p.Arguments[i]
			arg.Holds = append(arg.Holds, policy.Holding{Paths: paths})
			for j := range arg.Holds { // the argument picks the file
				arg.Holds[j].Fixed = true
			}
		}
	}
	j := t.propose(p)
	if len(j.redactions) > 0 {
		cut, redacted := map[int][]fingerprint.Match{}, map[int]string{}
		for _, id := range j.redactions {
			for _, at := range held[id] {
				cut[at.leaf] = append(cut[at.leaf], at.match)
			}
		}
		for i, some := range cut {
			texts[i] = fingerprint.Redact(texts[i], some)
			redacted[i] = texts[i]
		}
		j.input = t.Input.Replace(redacted)
	}
	j.sent = texts
	return j
}

// judgeAs is judgeSend under another entry of the table.
func (t *turn) judgeAs(ctx context.Context, sender toolcall.Tool) judgment {
	as := *t
	as.tool = sender
	j := as.judgeSend(ctx)
	t.summary = cmp.Or(t.summary, as.summary)
	return j
}

// uploads gives the secrets that are surely in the files that the tool reads and sends,
// by the index of the argument that names them.
func (t *turn) uploads(ctx context.Context) map[int][]policy.Path {
	uploads := map[int][]policy.Path{}
	for _, leaf := range t.Input.Leaves {
		if leaf.Kind != toolcall.String || !slices.Contains(t.tool.File, leaf.Field) {
			continue
		}
		for _, p := range t.files.Inspect(ctx, t.caller.UID, t.abs(leaf.Text)) {
			if p.Carries {
				uploads[leaf.Argument] = append(uploads[leaf.Argument], p)
			}
		}
	}
	return uploads
}

// picks reports whether a leaf picks the destination.
func (t *turn) picks(leaf toolcall.Leaf) bool {
	return t.table.Picks(t.tool, leaf.Field) || (leaf.Field != "" && t.table.Picks(t.tool, t.Input.Arguments[leaf.Argument]))
}

// summariseSend names where the call sends, and not what.
func (t *turn) summariseSend(matches [][]fingerprint.Match) {
	for i, leaf := range t.Input.Leaves {
		if leaf.Kind == toolcall.String && t.picks(leaf) {
			t.summarise(leaf.Text, matches[i])
			return
		}
	}
}

// sendsTo lists everywhere that the arguments go. A tool that only fetches sends
// them to its URL. Any other also gives them to its own server, so that a home
// named in an argument that the server ignores lets nothing through.
func (t *turn) sendsTo(ctx context.Context, targets []string) []policy.Destination {
	var names []string
	toServer := t.tool.Kind == toolcall.Send
	for _, target := range targets {
		found := recipients(target)
		if t.tool.Kind == toolcall.Send { // "general" is a channel, not a host
			found = slices.DeleteFunc(found, func(name string) bool { return !strings.ContainsAny(name, ".:") })
		}
		toServer = toServer || len(found) == 0
		names = append(names, found...)
	}
	var to []policy.Destination
	if toServer || len(names) == 0 {
		to = append(to, t.destination(ctx, t.tool.Host))
	}
	return append(to, t.destinations(ctx, names)...)
}

// destinations describes hosts. If there are too many, the rest are one unknown
// destination, where nothing is at home.
func (t *turn) destinations(ctx context.Context, names []string) []policy.Destination {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var to []policy.Destination
	for i, host := range names {
		if i == maxDestinations {
			return append(to, policy.Destination{})
		}
		to = append(to, t.destination(ctx, host))
	}
	return to
}

// heldValue lists where one value stands in an argument.
type heldValue []place

type place struct {
	leaf  int
	match fingerprint.Match
}

// arguments lays out the call's arguments with the values in each. A holding's ID is its index in values.
func (t *turn) arguments(known provenance, matches [][]fingerprint.Match) (args []policy.Argument, values []heldValue) {
	type use struct {
		argument          int
		value             string
		credential, fixed bool
	}
	ids := map[use]int{}
	args = make([]policy.Argument, len(t.Input.Arguments))
	held := make([][]fingerprint.Match, len(args))
	for i, leaf := range t.Input.Leaves {
		arg := &args[leaf.Argument]
		if i == 0 || t.Input.Leaves[i-1].Argument != leaf.Argument { // its key
			arg.Name = fingerprint.Redact(leaf.Text, matches[i])
		}
		held[leaf.Argument] = append(held[leaf.Argument], matches[i]...)
		for _, m := range matches[i] {
			u := use{leaf.Argument, m.ID, t.table.IsCredential(leaf.Field), t.isFixed(leaf)}
			if _, listed := ids[u]; !listed {
				paths := slices.Clone(known[m.ID])
				if !u.credential {
					t.disown(paths)
				}
				ids[u], values = len(values), append(values, nil)
				arg.Holds = append(arg.Holds, policy.Holding{ID: ids[u], Paths: paths, Fixed: u.fixed})
			}
			values[ids[u]] = append(values[ids[u]], place{i, m})
		}
	}
	for i := range args {
		if len(held[i]) > 0 {
			args[i].Name = t.mask(args[i].Name)
			t.contains(args[i].Name, held[i])
		}
	}
	return args, values
}

// isFixed reports whether redacting a leaf would change what the call does.
func (t *turn) isFixed(leaf toolcall.Leaf) bool {
	isCode := t.table.IsCode(t.tool, leaf.Field) || t.table.IsCode(t.tool, t.Input.Arguments[leaf.Argument])
	return isCode || leaf.Kind == toolcall.Number || t.picks(leaf)
}

// disown takes the tool's server out of the homes of values that only it handed
// out. Outside an argument meant for a token, the server may well publish them.
func (t *turn) disown(paths []policy.Path) {
	for i, p := range paths {
		if isOutput(p.Source) && len(p.Source.Secrets) == 1 {
			secret := p.Source.Secrets[0]
			secret.Homes = slices.DeleteFunc(slices.Clone(secret.Homes), func(home string) bool { return home == t.tool.Host })
			paths[i].Source.Secrets = []policy.Secret{secret}
		}
	}
}

// plainHosts gives the hosts that are plain to see in the targets. A name with no dot
// is not: it may be an alias, a container or this machine.
func plainHosts(targets []string) []string {
	var found []string
	for _, target := range targets {
		if host := hosts.Of(target); strings.ContainsAny(host, ".:") || strings.EqualFold(host, "localhost") {
			found = append(found, host)
		}
	}
	return found
}
