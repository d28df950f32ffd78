package questions

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/policy"
)

// engine asks about every call until a person has allowed one.
func (r *rig) engine(_ context.Context, _ hook.Caller, e toolcall.Event) (toolcall.Reply, *graph.Decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Moment != toolcall.BeforeTool || slices.Contains(r.enacted, api.ChoiceOnce) {
		return toolcall.Reply{Verdict: policy.Allow}, nil
	}
	ruling := policy.Ruling{Verdict: policy.Ask, Sources: []string{policy.UntrustedSource}}
	return toolcall.Reply{Verdict: policy.Ask}, &graph.Decision{ID: "d1", To: policy.Destination{Host: "one.example"}, Ruling: ruling}
}

func TestTheHooksQuestions(t *testing.T) {
	patient, gone := Patience(func() error { return nil }), Patience(func() error { return errors.New("gone") })
	genuine := hook.Caller{UID: ann, Agent: agent, Genuine: true}
	for _, row := range []struct {
		name     string
		caller   hook.Caller
		canAsk   bool
		patience Patience
		// choice is what the person picks if they are asked.
		choice  api.Choice
		verdict policy.Verdict
		reason  string
	}{
		{"a yes", genuine, false, patient, api.ChoiceOnce, policy.Allow, ""},
		{"a no", genuine, false, patient, api.ChoiceBlock, policy.Deny, "blocked it in the client"},
		{"no answer", genuine, false, patient, "", policy.Deny, "no answer came"},
		{"a hook that cannot wait", genuine, false, nil, api.ChoiceOnce, policy.Deny, "did not run"},
		{"a hook that has gone", genuine, false, gone, api.ChoiceOnce, policy.Deny, "did not run"},
		{"a client that asks by itself", genuine, true, patient, api.ChoiceOnce, policy.Ask, ""},
		{"a call that runs the hook", hook.Caller{UID: ann, Agent: agent}, false, patient, api.ChoiceOnce, policy.Ask, ""},
		{"nobody is there", hook.Caller{UID: ann, Agent: other, Genuine: true}, false, patient, api.ChoiceOnce, policy.Ask, ""},
	} {
		play(t, row.name, func(r *rig) {
			time.AfterFunc(time.Minute, func() { _, _ = r.Answer(r.t.Context(), inClient, api.Answer{Question: "d1", Choice: row.choice}) })
			p := Proposals{Board: r.Board, Engine: r.engine}
			reply, _ := p.Judge(r.t.Context(), row.caller, toolcall.Event{Moment: toolcall.BeforeTool, CanAsk: row.canAsk}, row.patience)
			if reply.Verdict != row.verdict || !strings.Contains(reply.Reason, row.reason) {
				r.t.Errorf("%s: %s", reply.Verdict, reply.Reason)
			}
			time.Sleep(time.Minute)
			synctest.Wait()
		})
	}
	for id, waits := range map[string]bool{"gave-up": true, "another": false} {
		play(t, "the result of "+id, func(r *rig) {
			c := cause(1, "one.example")
			c.ToolUseID = "gave-up"
			r.ask(c)
			began, p := time.Now(), Proposals{Board: r.Board, Engine: r.engine}
			p.Judge(r.t.Context(), genuine, toolcall.Event{Moment: toolcall.AfterTool, ToolUseID: id}, patient)
			r.want(time.Since(began) >= api.QuestionLife, waits)
		})
	}
}
