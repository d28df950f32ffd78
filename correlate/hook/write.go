package hook

import (
	"context"
	"slices"

	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

// file is the file that a read or write tool is given.
func (t *turn) file() string { return t.abs(t.Input.Value(t.tool.File...)) }

// find returns the known secrets in some texts, which may be split among them.
func (t *turn) find(texts []string) [][]fingerprint.Match {
	// Past the limits there is still what was found before them, and a local write
	// is not worth refusing: the ledger judges the file when it is read.
	matches, _ := new(fingerprint.Trail).Find(t.index, texts)
	return matches
}

// judgeWrite judges a write to a local file. It is never redacted: that would
// destroy the secret in the one place where it belongs.
func (t *turn) judgeWrite(ctx context.Context) judgment {
	t.summarise(t.Input.Value(t.tool.File...), nil)
	file, content := t.file(), t.Input.Values(t.tool.Content...)
	if j := t.guardWrite(file, content); j.Rule != "" {
		return j
	}
	matches := t.find(content)
	if slices.ContainsFunc(content, fingerprint.HasMarker) && t.loses(ctx, file, valueIDs(matches...)) {
		return t.markerOver(file)
	}
	known := t.trace(ctx, matches...)
	if len(known) == 0 {
		return judgment{}
	}
	t.contains(t.tool.Content[0], matches...)
	return t.propose(policy.Facts{Arguments: t.oneArgument(t.tool.Content, known.paths(matches...))})
}

// loses reports whether the write drops a secret, given those that it keeps.
func (t *turn) loses(ctx context.Context, file string, kept []string) bool {
	held := valueIDs(t.find(t.Input.Values(t.tool.Replaces...))...)
	if len(t.tool.Replaces) == 0 {
		held = t.held(ctx, file)
	}
	return slices.ContainsFunc(held, func(id string) bool { return !slices.Contains(kept, id) })
}

// held lists the secrets that a file surely holds, or was derived from.
func (t *turn) held(ctx context.Context, file string) []string {
	var ids []string
	for _, p := range t.files.Inspect(ctx, t.caller.UID, file) {
		for _, secret := range p.Source.Secrets {
			if p.Carries {
				ids = append(ids, secret.ID)
			}
		}
	}
	return ids
}

func (t *turn) markerOver(file string) judgment {
	return stop(RuleMarker, "It would write a redaction marker over a secret in %s, and destroy it. Change only the other lines.", t.mask(file))
}

// wrote makes the file derived if the agent has just put secrets in it, or has
// edited one that was.
func (t *turn) wrote(ctx context.Context) {
	if len(t.tool.Replaces) > 0 {
		t.files.Edited(ctx, t.caller.UID, t.file(), t.call)
	}
	matches := t.find(t.Input.Values(t.tool.Content...))
	paths := t.trace(ctx, matches...).paths(matches...)
	if len(paths) == 0 {
		return
	}
	t.summarise(t.Input.Value(t.tool.File...), nil)
	for i := range paths {
		paths[i].Via = append(slices.Clip(paths[i].Via), t.node())
	}
	t.files.Derive(ctx, t.caller.UID, t.file(), t.call, paths)
}
