package hook

import (
	"context"
	"slices"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/standin"
	"vigil/policy"
)

// judgeWrite judges a write to a local file. It is never redacted: that would
// destroy the secret in the one place where it belongs.
func (c *leakCheck) judgeWrite(ctx context.Context) judgment {
	c.event.summarise(c.event.Input.Value(c.event.Entry.File...), nil)
	file, content := c.event.ToolFile(), c.event.Input.Values(c.event.Entry.Content...)
	matches := c.event.find(content)
	if slices.ContainsFunc(content, hidesSecret) && c.loses(ctx, file, valueIDs(matches...)) {
		return markerOver(c.event, file)
	}
	known := c.event.trace(ctx, matches...)
	if len(known) == 0 {
		return judgment{}
	}
	c.contains(c.event.Entry.Content[0], matches...)
	return c.cut(policy.Facts{Arguments: c.oneArgument(c.event.Entry.Content, known.paths(matches...))})
}

// hidesSecret reports whether a text has something that only stands for a secret: a redaction marker, or a stand-in
// that is cut too short to be known and restored.
func hidesSecret(text string) bool { return fingerprint.HasMarker(text) || standin.HasMark(text) }

// loses reports whether the write drops a secret, given those that it keeps.
func (c *leakCheck) loses(ctx context.Context, file string, kept []string) bool {
	held := valueIDs(c.event.find(c.event.Input.Values(c.event.Entry.Replaces...))...)
	if len(c.event.Entry.Replaces) == 0 {
		held = secretsIn(ctx, c.files, c.event.Caller.UID, file)
	}
	return slices.ContainsFunc(held, func(id string) bool { return !slices.Contains(kept, id) })
}

// secretsIn lists the secrets that a file surely holds, or was derived from.
func secretsIn(ctx context.Context, files Ledger, uid uint32, file string) []string {
	var ids []string
	for _, p := range files.Inspect(ctx, uid, file) {
		for _, secret := range p.Source.Secrets {
			if p.Carries {
				ids = append(ids, secret.ID)
			}
		}
	}
	return ids
}

func markerOver(call *Event, file string) judgment {
	return stop(RuleMarker,
		"It would write a redaction marker or part of a stand-in over a secret in %s, and destroy it. "+
			"Change only the other lines, or give each stand-in whole.", call.Mask(file))
}
