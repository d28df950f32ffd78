// Package repository applies what a repository's .vigil.toml says of tools.
package repository

import (
	"context"
	"fmt"

	"vigil/correlate/hook"
	"vigil/internal/config"
	"vigil/internal/guards"
	"vigil/policy"
)

// Rule names a stop that the repository's own configuration asks for.
const Rule = "repository-restricted"

// Guard denies, asks about, or counts as senders the tools that a repository lists.
type Guard struct {
	guards.Base
	Projects *config.Projects
}

// MaySend implements [hook.Guard].
func (g Guard) MaySend(ctx context.Context, call *hook.Event) bool {
	return g.Projects.At(ctx, call.Caller.UID, call.Cwd).Tools.Send.Match(call.Tool)
}

// Review implements [hook.Guard].
func (g Guard) Review(ctx context.Context, call *hook.Proposal) hook.Opinion {
	switch p := g.Projects.At(ctx, call.Caller.UID, call.Cwd); {
	case p.Tools.Deny.Match(call.Tool):
		return hook.Opinion{Verdict: policy.Deny, Rule: Rule, Reason: fmt.Sprintf("%s forbids the tool %s.", p.File, call.Tool)}
	case p.Tools.Ask.Match(call.Tool):
		return hook.Opinion{Verdict: policy.Ask, Rule: Rule, Reason: fmt.Sprintf("%s wants each use of %s confirmed.", p.File, call.Tool)}
	}
	return hook.Opinion{}
}
