package rules

import (
	"context"
	"strings"

	"vigil/correlate/hook"
	"vigil/policy"
)

// Rule is Judge, as hook.Options takes it.
func (b *Book) Rule(ctx context.Context, p hook.Proposed) policy.Ruling {
	if b.Version(p.Caller.UID) == "" {
		return policy.Ruling{}
	}
	proposal := Proposal{UID: p.Caller.UID, Event: p.Event, Call: p.Call, Summary: p.Summary, Verdict: p.Ruling.Verdict}
	for _, entry := range p.Caller.Env {
		if home, ok := strings.CutPrefix(entry, "HOME="); ok {
			proposal.Home = home
		}
	}
	return b.Judge(ctx, proposal)
}
