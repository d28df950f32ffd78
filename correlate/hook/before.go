package hook

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

// judgment is a ruling on a proposed call, and what it takes to carry it out.
type judgment struct {
	policy.Ruling
	to policy.Destination
	// redactions are the holdings that the cut takes out.
	redactions []int
	// input replaces the call's when secrets were redacted.
	input []byte
	// sent are the texts that leave the machine if the call runs.
	sent []string
	// paths lead to the secrets in a command, for the gate.
	paths []policy.Path
	// approved, if set, spends the approvals that the call runs on.
	approved func()
	// habits are what the call does for the first time in its project.
	habits []string
}

func stop(rule, format string, args ...any) judgment {
	return judgment{Ruling: policy.Ruling{Verdict: policy.Deny, Rule: rule, Reason: fmt.Sprintf(format, args...)}}
}

// judge rules on a proposed call by itself, whatever led up to it.
func (t *turn) judge(ctx context.Context) judgment {
	var tight Tightening
	if t.opts.Tighten != nil {
		tight = t.opts.Tighten(t.caller.UID, t.Cwd, t.Tool)
	}
	if tight.Send && !t.tool.Kind.CanSend() {
		t.tool.Kind = toolcall.Send
	}
	var j judgment
	switch t.tool.Kind {
	case toolcall.Shell:
		j = t.judgeCommand(ctx)
	case toolcall.Fetch, toolcall.Send:
		j = t.judgeSend(ctx)
	case toolcall.Write:
		j = t.judgeWrite(ctx)
	case toolcall.Read:
		t.summarise(t.Input.Value(t.tool.File...), nil)
	case toolcall.Local:
	}
	if sender, ok := t.tool.Sender(t.Input); ok && j.Verdict != policy.Deny {
		j = j.and(t.judgeAs(ctx, sender))
	}
	if j.input != nil && t.Fixed && j.Verdict == policy.Rewrite {
		j.Verdict, j.Reason, j.input = policy.Deny, j.Reason+" "+toolcall.CannotRedact, nil
	}
	j.tighten(tight, t.Tool)
	return j
}

// and joins the judgment on a call's own work to that on the arguments which it sends besides.
func (j judgment) and(sent judgment) judgment {
	both := j
	if sent.Verdict.StricterThan(j.Verdict) || j.Rule == "" {
		both.Ruling, both.to = sent.Ruling, sent.to
	}
	both.input, both.Redact, both.sent = sent.input, sent.Redact, append(j.sent, sent.sent...)
	both.approved = func() {
		for _, spend := range []func(){j.approved, sent.approved} {
			if spend != nil {
				spend()
			}
		}
	}
	return both
}

// before answers a proposed call.
func (t *turn) before(ctx context.Context) toolcall.Reply {
	j := t.judge(ctx)
	t.weigh(ctx, &j)
	t.user.Record(graph.Call{ID: t.call, Session: t.Session, ToolUseID: t.ToolUseID, Tool: t.Tool, Subagent: t.Subagent, Summary: t.summary, Risk: j.Score})

	if j.Verdict != policy.Deny && (j.Verdict != policy.Ask || t.CanAsk) || t.opts.Observe {
		t.letRun(j)
	}
	if j.Rule == "" {
		return toolcall.Reply{}
	}
	d := t.decide(j.Ruling, j.to)
	reply := toolcall.Reply{Verdict: j.Verdict, Input: j.input}
	switch j.Verdict {
	case policy.Deny:
		reply.Reason = explain("denied this call", d)
	case policy.Ask:
		reply.Reason = explain("needs a person's word on this call", d)
	case policy.Restrict:
		reply.Context = explain("restricted this call: it runs with no network", d)
	}
	if j.input != nil && j.Verdict != policy.Deny {
		reply.Context = explain(fmt.Sprintf("replaced a secret in %s with a marker, and the call runs without it", strings.Join(j.Redact, ", ")), d)
	}
	return reply
}

// tighten applies a repository's own rules, which can only make a verdict stricter.
func (j *judgment) tighten(tight Tightening, tool string) {
	switch {
	case j.Verdict == policy.Deny:
	case tight.Deny:
		*j = stop(RuleRepository, "%s forbids the tool %s.", tight.File, tool)
	case tight.Ask && j.Verdict != policy.Ask:
		j.Verdict, j.Rule, j.Reason = policy.Ask, RuleRepository, fmt.Sprintf("%s wants each use of %s confirmed.", tight.File, tool)
	}
}

// letRun notes what follows from a call that may now run.
func (t *turn) letRun(j judgment) {
	t.begin(j)
	if len(j.sent) > 0 {
		t.session.trail.Sent(j.sent)
	}
	if j.Rule == policy.RuleUntrusted {
		t.session.ask(t.call, j.to.Host)
	}
	if j.approved != nil {
		j.approved()
	}
	if t.tool.Kind != toolcall.Local && t.tool.Kind != toolcall.Read {
		for _, leaf := range t.Input.Leaves {
			t.session.names.hear(leaf.Text, agent)
		}
	}
	if t.calls == nil || !t.caller.Genuine {
		return
	}
	a := Announcement{Call: t.call, Session: t.Session, ToolUseID: t.ToolUseID, Tool: t.Tool, Summary: t.summary, Paths: j.paths}
	if t.tool.Kind == toolcall.Shell {
		a.Command = t.command()
	}
	if j.Verdict == policy.Restrict {
		a.Bounds = policy.NoNetwork()
	}
	t.calls.Announce(t.caller, a)
}

// summarise sets the call's summary from a text with these secrets in it. It masks
// before it shortens, since half a secret would not be recognised.
func (t *turn) summarise(text string, matches []fingerprint.Match) {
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
	text = strings.Join(strings.Fields(t.mask(text)), " ")
	for len(text) > maxSummary || (shortened && !utf8.ValidString(text)) {
		text, shortened = text[:min(len(text)-1, maxSummary)], true
	}
	if t.summary = text; shortened {
		t.summary += "…"
	}
}

// node is the call in an influence network.
func (t *turn) node() policy.Node {
	return policy.Node{Kind: policy.KindCall, ID: t.call, Label: strings.TrimSuffix(t.Tool+": "+t.summary, ": ")}
}

// propose rules on the call, given the paths into each of its arguments.
func (t *turn) propose(f policy.Facts) judgment {
	f.Layer, f.Call = policy.LayerHook, t.node()
	outcome := policy.Decide(f)
	j := judgment{Ruling: outcome.Ruling, to: outcome.To, redactions: outcome.Redactions}
	if len(outcome.Approved) > 0 && j.Verdict != policy.Ask {
		j.approved = func() {
			for _, to := range f.To {
				t.spend(outcome.Approved, to)
			}
		}
	}
	return j
}

// oneArgument lays out the call's arguments with the paths in the one that holds
// the field, which cannot be redacted.
func (t *turn) oneArgument(fields []string, paths []policy.Path) []policy.Argument {
	args := make([]policy.Argument, len(t.Input.Arguments))
	for _, leaf := range t.Input.Leaves {
		if slices.Contains(fields, leaf.Field) {
			args[leaf.Argument] = policy.Argument{Name: leaf.Field, Holds: []policy.Holding{{Paths: paths, Fixed: true}}}
			break
		}
	}
	return args
}

// contains records that an argument holds the values matched.
func (t *turn) contains(argument string, matches ...[]fingerprint.Match) {
	if ids := valueIDs(matches...); len(ids) > 0 {
		t.session.sawSecret.Store(true)
		t.user.Record(graph.Contains{Call: t.call, Argument: argument, Values: ids})
	}
}
