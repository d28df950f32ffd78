package questions

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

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
	// maxCalls is how many of the latest tool calls that a person allowed are remembered.
	maxCalls = 256
)

// Judge is the hook's engine.
type Judge func(context.Context, hook.Caller, toolcall.Event) (toolcall.Reply, *graph.Decision)

// Patience is a hook's ability to wait for a person. The zero value is that of one that cannot.
type Patience struct {
	// Gone is closed once the hook has given up.
	Gone <-chan struct{}
	// KeepWaiting renews the hook's deadline.
	KeepWaiting func() error
}

// await reports whether a question was closed while the hook waited.
func (p Patience) await(q *Question, deadline time.Time) bool {
	for p.KeepWaiting != nil && time.Now().Before(deadline) && p.KeepWaiting() == nil {
		select {
		case <-q.Done():
			return true
		case <-p.Gone:
			return false
		case <-time.After(min(beat, time.Until(deadline))):
		}
	}
	return false
}

// Proposals puts the hook's questions to a person, for the clients that cannot ask by themselves.
type Proposals struct {
	board *Board
	judge Judge

	mu sync.Mutex
	// allowed has the tool calls that a person said yes to. A client may propose one twice, before and after it is rewritten.
	allowed *simplelru.LRU[proposal, policy.Asked]
}

// proposal is one objection to one tool call.
type proposal struct {
	agent                 uint64
	toolUseID, rule, host string
}

// NewProposals returns Proposals that has judge rule, and asks on board.
func NewProposals(board *Board, judge Judge) *Proposals {
	allowed, _ := simplelru.NewLRU[proposal, policy.Asked](maxCalls, nil) // fails only for a size of 0
	return &Proposals{board: board, judge: judge, allowed: allowed}
}

// Judge answers an event as the engine does, but with the person's word where that takes one. After a call that gave up
// on a question, it waits for the answer, so that the agent hears it.
func (p *Proposals) Judge(ctx context.Context, caller hook.Caller, event toolcall.Event, patience Patience) (toolcall.Reply, *graph.Decision) {
	if !caller.Genuine || caller.Agent == 0 {
		return p.judge(ctx, caller, event)
	}
	deadline := time.Now().Add(api.QuestionLife + beat)
	if event.Moment == toolcall.AfterTool {
		for _, q := range p.board.CausedBy(caller.Agent, event.ToolUseID) {
			patience.await(q, deadline)
		}
	}
	for round := 0; ; round++ {
		reply, d := p.judge(ctx, caller, event)
		if reply.Verdict != policy.Ask || event.CanAsk || d == nil || len(d.Sources) == 0 || round == maxRounds {
			return reply, d
		}
		cause := Cause{UID: caller.UID, Agent: caller.Agent, ToolUseID: event.ToolUseID, Folder: caller.Cwd, To: d.To, Sources: d.Sources}
		switch stands := p.ask(ctx, cause, *d, func(q *Question) bool { return patience.await(q, deadline) }); {
		case stands.Asked.Answer == "": // nobody is there
			return reply, d
		case !stands.Asked.Answer.IsYes():
			return toolcall.Reply{Verdict: policy.Deny, Reason: "VIGIL did not run this call. " + stands.Reason + " " + stands.Advice}, &stands
		}
	}
}

// ask returns a decision as it stands once a person has been asked about it.
func (p *Proposals) ask(ctx context.Context, cause Cause, d graph.Decision, await func(*Question) bool) graph.Decision {
	conclude := func(asked policy.Asked) graph.Decision {
		d.Ruling = d.Answered(asked)
		return p.board.parts.Conclude(d)
	}
	key := proposal{cause.Agent, cause.ToolUseID, d.Rule, d.To.Name()}
	p.mu.Lock()
	earlier, isRepeat := p.allowed.Get(key)
	p.allowed.Remove(key)
	p.mu.Unlock()
	if isRepeat {
		offer := p.board.parts.Offer(ctx, Subject{Cause: cause, Stop: d, Hosts: []string{d.To.Name()}})
		if offer.Enact(ctx, api.ChoiceOnce) == nil {
			return conclude(earlier)
		}
	}

	standing := p.board.Recall(cause)
	pending := d
	pending.Asked = policy.Asked{Answer: policy.AnswerPending}
	q := standing.Open
	switch {
	case standing.IsNew:
		pending = p.board.parts.Conclude(pending)
		q = p.board.Put(cause, pending)
	case q == nil && standing.Asked.Answer == "":
		return d
	case q == nil:
		return conclude(standing.Asked)
	default:
		pending.Advice = policy.Advice(q.ID(), pending.Ruling, d.To)
	}
	if !await(q) {
		return pending
	}
	result := q.Result()
	asked := result.Asked
	if asked.Earlier = q.ID(); asked.Answer.IsYes() && cause.ToolUseID != "" && q.ID() == d.ID {
		p.mu.Lock()
		p.allowed.Add(key, asked)
		p.mu.Unlock()
	}
	if q.ID() != d.ID {
		return conclude(asked)
	}
	return result
}
