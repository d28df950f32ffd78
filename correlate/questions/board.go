package questions

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/policy"
)

const (
	// gatherFor is how long a new question waits for the other names that the same program is about to want.
	gatherFor = 150 * time.Millisecond
	// RerunWithin is how long a yes for once waits for the rerun of a command that had given up.
	RerunWithin = 10 * time.Minute
	// quietFor is how long a no also answers the agent's later calls, and counts toward maxRefused.
	quietFor = 5 * time.Minute
	// maxWaiting bounds an agent's open questions. After maxRefused that were shown and got no yes, it may cause no more for a while.
	maxWaiting, maxRefused = 16, 3
	// maxAnswered bounds the answers that are remembered for a user, and maxCallers the calls that wait for one question.
	maxAnswered, maxCallers = 256, 256
)

// Parts are what a Board works with. Only Blocked is called with a lock held.
type Parts struct {
	// Offer words a question. It may be slow.
	Offer func(context.Context, Subject) Offer
	// Conclude stores a decision's new ruling, and returns the decision as it then stands.
	Conclude func(graph.Decision) graph.Decision
	// Blocked returns the decision behind a lasting block that holds for a cause.
	Blocked func(Cause) (decision string, ok bool)
}

// Desktop shows questions in notifications.
type Desktop interface {
	// Present reports whether a user may have a desktop. It is called with a lock held.
	Present(uid uint32) bool
	// Show shows a question until ctx ends, or until nobody can answer it there any more. It calls shown once it is up.
	Show(ctx context.Context, uid uint32, q api.Question, shown func())
}

// Board is safe for concurrent use. It calls nothing that takes a caller's lock while it holds its own.
type Board struct {
	parts   Parts
	life    context.Context //nolint:containedctx // questions outlast the requests that put them
	end     context.CancelFunc
	working sync.WaitGroup

	mu sync.Mutex
	// open holds every agent's open questions, oldest first.
	open      []*Question
	answered  map[uint32][]*Question // by user, oldest first
	followers []*follower
	desktop   Desktop
}

// New returns an empty board. The caller closes it.
func New(parts Parts) *Board {
	b := &Board{parts: parts, answered: map[uint32][]*Question{}}
	b.life, b.end = context.WithCancel(context.Background())
	return b
}

// Close ends the open questions as unanswered, and takes no more.
func (b *Board) Close() {
	b.mu.Lock()
	for _, q := range b.open {
		b.closeSoon(q, q.lapse())
	}
	b.end()
	b.mu.Unlock()
	b.working.Wait()
}

// Standing is what the board knows of a cause. With no field set, it is to be denied, since nobody is there to ask.
type Standing struct {
	// IsNew is set if a question should be put.
	IsNew bool
	// Open is the question that the cause has joined.
	Open *Question
	// Allowed is the question whose yes for once lets it through.
	Allowed *Question
	// Asked is the earlier answer that holds for it.
	Asked policy.Asked
}

// Recall joins a cause to its open question, or else says whether an earlier answer holds for it.
func (b *Board) Recall(c Cause) Standing {
	b.mu.Lock()
	defer b.mu.Unlock()
	site := c.site()
	if known := b.recallAnswer(c, site); known != (Standing{}) {
		return known
	}
	if decision, ok := b.parts.Blocked(c); ok {
		return Standing{Asked: policy.Asked{Answer: policy.AnswerAlwaysBlocked, Earlier: decision}}
	}
	waiting := b.openOf(c.Agent)
	for _, q := range waiting {
		if _, joined := q.callers[c.Call]; q.subject.Site == site && (joined || len(q.callers) < maxCallers) {
			q.join(c)
			return Standing{Open: q}
		}
	}
	switch {
	case b.life.Err() != nil || !b.isFollowed(c) && !b.hasDesktop(c.UID):
		return Standing{}
	case len(waiting) >= maxWaiting || b.isFlooding(c):
		return Standing{Asked: policy.Asked{Answer: policy.AnswerTooMany}}
	}
	return Standing{IsNew: true}
}

// recallAnswer finds the latest answer that holds for a cause. Each holds for the calls that waited for it. A no also
// holds for the agent's next tries, and a yes for once for one rerun, if it has let nothing through.
func (b *Board) recallAnswer(c Cause, site string) Standing {
	for _, q := range slices.Backward(b.answered[c.UID]) {
		if q.subject.Agent != c.Agent || q.subject.Site != site {
			continue
		}
		asked, age := q.result.Asked, time.Since(q.closed)
		_, waited := q.callers[c.Call]
		waited, asked.Earlier = waited && c.Call != 0, cmp.Or(asked.Earlier, q.id)
		switch {
		case asked.Answer == policy.AnswerOnce && c.Call != 0 && q.covers(c) && (waited || !q.used && age < RerunWithin):
			q.callers[c.Call], q.used = Cause{}, q.used || !waited
			return Standing{Allowed: q, Asked: asked}
		case asked.Answer == policy.AnswerBlocked && (waited || age < quietFor),
			!asked.Answer.IsYes() && waited && age < quietFor:
			return Standing{Asked: asked}
		}
	}
	return Standing{}
}

func (b *Board) openOf(agent uint64) (waiting []*Question) {
	for _, q := range b.open {
		if q.subject.Agent == agent {
			waiting = append(waiting, q)
		}
	}
	return waiting
}

func (b *Board) isFlooding(c Cause) bool {
	refused := 0
	for _, q := range b.answered[c.UID] {
		if q.subject.Agent == c.Agent && q.seen && !q.result.Asked.Answer.IsYes() && time.Since(q.closed) < quietFor {
			refused++
		}
	}
	return refused >= maxRefused
}

// Put opens a question about a cause that Recall has just found new. stop is its decision, as it was recorded.
func (b *Board) Put(c Cause, stop graph.Decision) *Question {
	q := &Question{
		id: stop.ID, callers: map[uint64]Cause{c.Call: c}, done: make(chan struct{}),
		subject: Subject{Cause: c, Stop: stop, Hosts: []string{c.To.Name()}, Site: c.site()},
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// A program that makes names up would otherwise ask about each in turn.
	q.subject.WholeSite = !c.To.Shared && slices.ContainsFunc(b.answered[c.UID], func(old *Question) bool {
		_, sameCall := old.callers[c.Call]
		return sameCall && c.Call != 0 && old.subject.Site == q.subject.Site && !slices.Contains(old.subject.Hosts, c.To.Name())
	})
	if b.open = append(b.open, q); b.life.Err() != nil {
		b.closeSoon(q, policy.Asked{})
	} else if len(b.openOf(c.Agent)) == 1 {
		b.spawn(func() { b.show(q) })
	}
	return q
}

// spawn runs work without the lock. Close waits for what was started before it.
func (b *Board) spawn(work func()) {
	if b.life.Err() == nil {
		b.working.Go(work)
	} else {
		go work()
	}
}

// Use notes that a yes for once has let something through, and so does not hold for a rerun.
func (b *Board) Use(q *Question) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q.used = true
}

// Withdraw closes a question that an approval has made needless. It does not wait.
func (b *Board) Withdraw(q *Question) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closeSoon(q, policy.Asked{Answer: policy.AnswerApproved})
}

// CausedBy returns the open questions that one of an agent's tool calls has caused.
func (b *Board) CausedBy(agent uint64, toolUseID string) (caused []*Question) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.openOf(agent) {
		for _, c := range q.callers {
			if c.ToolUseID == toolUseID || toolUseID == "" { // some clients give no ids
				caused = append(caused, q)
				break
			}
		}
	}
	return caused
}
