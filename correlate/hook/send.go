package hook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/support/shell"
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

	var p policy.Proposal
	p.Suspicion, p.Suspect = t.suspect(ctx, targets, hasBody)
	foreign := make([][]fingerprint.Match, len(leaves))
	if known, uploads := t.trace(ctx, matches...), t.uploads(ctx); len(known) > 0 || len(uploads) > 0 {
		p.To = t.sendsTo(ctx, targets)
		p.Arguments = t.arguments(known, p.To, matches, foreign)
		for i, paths := range uploads {
			arg := &p.Arguments[i]
			arg.Paths, arg.Fixed = append(arg.Paths, paths...), true
		}
	}
	j := t.propose(p)
	if len(j.Redact) > 0 {
		redacted := map[int]string{}
		for i, some := range foreign {
			if len(some) > 0 {
				texts[i] = fingerprint.Redact(texts[i], some)
				redacted[i] = texts[i]
			}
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
		to = append(to, policy.Destination{Host: t.tool.Host, Local: t.tool.Host == "localhost", Public: t.finder.Public(t.tool.Host)})
	}
	return append(to, t.destinations(ctx, names)...)
}

// destinations describes hosts. If there are too many, the rest are one unknown
// destination, where nothing is at home.
func (t *turn) destinations(ctx context.Context, hosts []string) []policy.Destination {
	hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
	var to []policy.Destination
	for i, host := range hosts {
		if i == maxDestinations {
			return append(to, policy.Destination{})
		}
		to = append(to, t.destination(ctx, host))
	}
	return to
}

// arguments lays out the call's arguments with the paths into each, and fills in
// foreign: for each leaf, the matches that may not go to the destinations.
func (t *turn) arguments(known provenance, to []policy.Destination, matches, foreign [][]fingerprint.Match) []policy.Argument {
	type use struct {
		argument   int
		value      string
		credential bool
	}
	stopped := map[use]bool{}
	args := make([]policy.Argument, len(t.Input.Arguments))
	held := make([][]fingerprint.Match, len(args))
	for i, leaf := range t.Input.Leaves {
		arg := &args[leaf.Argument]
		if i == 0 || t.Input.Leaves[i-1].Argument != leaf.Argument { // its key
			arg.Name = fingerprint.Redact(leaf.Text, matches[i])
		}
		held[leaf.Argument] = append(held[leaf.Argument], matches[i]...)
		for _, m := range matches[i] {
			u := use{leaf.Argument, m.ID, t.table.IsCredential(leaf.Field)}
			if _, judged := stopped[u]; !judged {
				paths := known.toward(m.ID, to)
				if !u.credential {
					t.disown(paths)
				}
				arg.Paths = append(arg.Paths, paths...)
				stopped[u] = slices.ContainsFunc(paths, func(p policy.Path) bool { return !allowed(p, to) })
			}
			if stopped[u] {
				foreign[i] = append(foreign[i], m)
			}
		}
		if len(foreign[i]) > 0 && (leaf.Kind == toolcall.Number || t.picks(leaf) ||
			t.table.IsCode(t.tool, leaf.Field) || t.table.IsCode(t.tool, t.Input.Arguments[leaf.Argument])) {
			arg.Fixed = true
		}
	}
	for i := range args {
		if len(held[i]) > 0 {
			args[i].Name = t.mask(args[i].Name)
			t.contains(args[i].Name, held[i])
		}
	}
	return args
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

// hosts gives the hosts that are plain to see in the targets. A name with no dot
// is not: it may be an alias, a container or this machine.
func hosts(targets []string) []string {
	var found []string
	for _, target := range targets {
		if host := shell.Host(target); strings.ContainsAny(host, ".:") || strings.EqualFold(host, "localhost") {
			found = append(found, host)
		}
	}
	return found
}
