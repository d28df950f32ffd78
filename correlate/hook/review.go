package hook

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/support/document"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// review is what the guards say of a call together.
type review struct {
	// objection is the strictest of their opinions.
	objection policy.Ruling
	risk      Risk
}

// askGuards shows a proposed call to each guard in turn.
func (e *Engine) askGuards(ctx context.Context, p *Proposal) (r review) {
	cut := p.Ruling
	for _, guard := range e.opts.Guards {
		r.add(guard.Review(ctx, p), func() bool { return e.canRestrict(p) })
		cut.Score, cut.Signals = r.risk.Score, r.risk.Signals
		p.Ruling = cut.Tighten(r.objection)
	}
	return r
}

func (r *review) add(o Opinion, canRestrict func() bool) {
	if o.Risk != nil {
		r.risk = *o.Risk
	}
	if o.Verdict == policy.Rewrite || o.Verdict == policy.Restrict && !canRestrict() {
		o.Verdict = policy.Ask // the nearest that can be carried out
	}
	switch {
	case o.Verdict.StricterThan(r.objection.Verdict):
		r.objection = policy.Ruling{Verdict: o.Verdict, Rule: o.Rule, Reason: o.Reason}
	case o.Verdict == policy.Ask && r.objection.Verdict == policy.Ask: // one question covers both
		r.objection.Rule, r.objection.Reason = o.Rule, r.objection.Reason+" "+o.Reason
	}
}

// canRestrict reports whether the gate will know the call's processes by its command, and so can take their network.
func (e *Engine) canRestrict(p *Proposal) bool {
	isClientsShell := p.Entry.Kind == toolcall.Shell && p.Name != "" && !p.isMCP()
	isFollowed := e.calls != nil && p.Caller.Genuine && p.Caller.Agent != 0
	hasDeputy := slices.ContainsFunc(p.Analysis.Sends, func(s shell.Send) bool { return s.Deputy != "" })
	return isClientsShell && isFollowed && !hasDeputy
}

// applyTo tightens the cut's judgment. A person answers a guard's question by approving the call with its exact arguments.
func (r review) applyTo(j *judgment, call *Event) {
	j.Score, j.Signals = r.risk.Score, r.risk.Signals
	switch {
	case r.objection.Verdict != policy.Ask || j.Verdict == policy.Deny:
		j.Ruling = j.Tighten(r.objection)
	case j.Verdict == policy.Ask: // one question covers both
		j.Reason += " " + r.objection.Reason
	default:
		exact, tool := []string{policy.Exact(digest(call))}, policy.Tool(call.Tool)
		isApproved := tool.Among(call.User.Source(exact[0]).Approved) && call.User.UseApprovals(exact, tool.Host)
		if !isApproved {
			j.Ruling = j.Tighten(r.objection)
			j.Sources, j.to = exact, tool
		} else if j.Verdict != policy.Rewrite {
			j.Verdict, j.Rule, j.Reason = policy.Allow, policy.RuleApproved, "A person approved this call, with these very arguments."
		}
	}
	if j.Verdict.StricterThan(policy.Allow) {
		j.Astray = r.risk.Deviation
	}
}

// digest is a keyed hash of all that decides what a call does.
func digest(call *Event) string {
	arguments := jsontext.Value(slices.Clone(call.Input.JSON()))
	if call.Entry.Kind == toolcall.Shell && !call.isMCP() {
		arguments = jsontext.Value(call.Command()) // its description is reworded at each try
	} else if document.CheckJSON(arguments) == nil { // sorting moves a value once for each level above it
		_ = arguments.Format(jsontext.ReorderRawObjects(true)) // input that is not quite JSON counts as it stands
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", call.Tool, call.Cwd, []byte(arguments)))
	return call.index.Print(fmt.Sprintf("%x", sum)).ID
}

// reviewSettings keeps a running client from taking up settings that a guard objects to. That catches what a script did,
// which no call showed.
func (e *Engine) reviewSettings(change *Event) (toolcall.Reply, *graph.Decision) {
	change.summarise(change.File, nil)
	for _, guard := range e.opts.Guards {
		if o := guard.ReviewSettings(change); o.Verdict == policy.Deny {
			d := e.record(change, policy.Ruling{Verdict: policy.Deny, Rule: o.Rule, Reason: o.Reason}, policy.Destination{})
			return toolcall.Reply{Verdict: policy.Deny, Reason: explain("kept the earlier settings", d)}, &d
		}
	}
	return toolcall.Reply{}, nil
}
