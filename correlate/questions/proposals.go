package questions

import (
	"context"
	"time"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/policy"
)

const (
	// beat is how often a hook that waits is told to go on waiting.
	beat = 2 * time.Second
	// maxRounds bounds the questions about one call: the cut's, and then the guards'.
	maxRounds = 3
)

// Judge is the hook's engine.
type Judge func(context.Context, hook.Caller, toolcall.Event) (toolcall.Reply, *graph.Decision)

// Patience renews the deadline of a hook that can wait for a person, and fails once that has gone. It is nil for any other.
type Patience func() error

// await reports whether a question was closed while the hook waited.
func (keepWaiting Patience) await(q *Question, deadline time.Time) bool {
	for keepWaiting != nil && time.Now().Before(deadline) && keepWaiting() == nil {
		select {
		case <-q.Done():
			return true
		case <-time.After(min(beat, time.Until(deadline))):
		}
	}
	return false
}

// Proposals puts the hook's questions to a person, for the clients that cannot ask by themselves.
type Proposals struct {
	Board  *Board
	Engine Judge
}

// Judge answers an event as the engine does, but with the person's word where that takes one. After a call that gave up
// on a question, it waits for the answer, so that the agent hears it.
func (p *Proposals) Judge(ctx context.Context, caller hook.Caller, event toolcall.Event, patience Patience) (toolcall.Reply, *graph.Decision) {
	if !caller.Genuine || caller.Agent == 0 {
		return p.Engine(ctx, caller, event)
	}
	deadline := time.Now().Add(api.QuestionLife + beat)
	if event.Moment == toolcall.AfterTool {
		for _, q := range p.Board.CausedBy(caller.Agent, event.ToolUseID) {
			patience.await(q, deadline)
		}
	}
	for round := 0; ; round++ { // a yes is an approval, which the engine finds in the next round
		reply, d := p.Engine(ctx, caller, event)
		if reply.Verdict != policy.Ask || event.CanAsk || d == nil || len(d.Sources) == 0 || round == maxRounds {
			return reply, d
		}
		cause := Cause{UID: caller.UID, Agent: caller.Agent, ToolUseID: event.ToolUseID, Folder: caller.Cwd, To: d.To, Sources: d.Sources}
		switch stands := p.ask(cause, *d, patience, deadline); {
		case stands.Asked.Answer == "": // nobody is there
			return reply, d
		case !stands.Asked.Answer.IsYes():
			return toolcall.Reply{Verdict: policy.Deny, Reason: "VIGIL did not run this call. " + stands.Reason + " " + stands.Advice}, &stands
		}
	}
}

// ask returns a decision as it stands once a person has been asked about it.
func (p *Proposals) ask(cause Cause, d graph.Decision, patience Patience, deadline time.Time) graph.Decision {
	conclude := func(asked policy.Asked) graph.Decision {
		d.Ruling = d.Answered(asked)
		return p.Board.parts.Conclude(d)
	}
	standing, pending := p.Board.Recall(cause), d
	pending.Asked = policy.Asked{Answer: policy.AnswerPending}
	q := standing.Open
	switch {
	case standing.IsNew:
		pending = p.Board.parts.Conclude(pending)
		q = p.Board.Put(cause, pending)
	case q == nil && standing.Asked.Answer == "":
		return d
	case q == nil:
		return conclude(standing.Asked)
	default:
		pending.Advice = policy.Advice(q.ID(), pending.Ruling, d.To)
	}
	switch {
	case !patience.await(q, deadline):
		return pending
	case q.ID() == d.ID:
		return q.Result()
	}
	asked := q.Result().Asked
	if asked.Answer != "" {
		asked.Earlier = q.ID()
	}
	return conclude(asked)
}
