package hook

import (
	"context"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// Proposed is a call as the engine has understood it, for Options.Rules.
type Proposed struct {
	Caller Caller
	// Event has its Cwd and Session filled in. Its Input is not masked.
	Event toolcall.Event
	Kind  toolcall.Kind
	// Call is its id in the graph, and Summary its masked gist.
	Call, Summary string
	// Command and Analysis are a shell tool's, and are not masked.
	Command  string
	Analysis shell.Analysis
	Effects  []policy.Effect
	// Ruling is the verdict so far, with the score.
	Ruling policy.Ruling
}

func (t *turn) proposed(r policy.Ruling) Proposed {
	p := Proposed{Caller: t.caller, Event: t.Event, Kind: t.tool.Kind, Call: t.call, Summary: t.summary, Analysis: t.analysis, Effects: t.effects, Ruling: r}
	if p.Kind == toolcall.Shell {
		p.Command = t.command()
	}
	return p
}

// usersRules gives the stricter of a ruling and what the user's own rules say of the call.
func (t *turn) usersRules(ctx context.Context, sofar, own policy.Ruling) policy.Ruling {
	if t.opts.Rules == nil {
		return own
	}
	theirs := t.opts.Rules(ctx, t.proposed(sofar.Tighten(own)))
	if theirs.Verdict == policy.Rewrite || theirs.Verdict == policy.Restrict && !t.confinable() {
		theirs.Verdict = policy.Ask // the nearest that can be carried out
	}
	return own.Tighten(theirs)
}
