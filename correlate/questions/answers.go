package questions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"vigil/internal/api"
	"vigil/policy"
)

// ErrNotOpen is the error for an answer to a question that is closed, is another's, or was never put.
var ErrNotOpen = errors.New("no such question is open")

// Answerer is who gives an answer, and where.
type Answerer struct {
	Audience
	Place policy.Place
	// Doubt, if set, says how a call could have given an answer there to a question that was shown at this time, or
	// returns "". It is called with no lock held.
	Doubt func(shown time.Time) string
}

// DoubtError is the error for an answer that a call could have given. The question stays open for the other places.
type DoubtError struct{ How string }

func (e *DoubtError) Error() string { return e.How }

var answerOf = map[api.Choice]policy.Answer{
	api.ChoiceBlock: policy.AnswerBlocked, api.ChoiceAlwaysBlock: policy.AnswerAlwaysBlocked,
	api.ChoiceOnce: policy.AnswerOnce, api.ChoiceLasting: policy.AnswerLasting, api.ChoiceCode: policy.AnswerCode,
}

// Answer closes a question with one of its options, and returns once that is in force.
func (b *Board) Answer(ctx context.Context, from Answerer, a api.Answer) (policy.Asked, error) {
	b.mu.Lock()
	i := slices.IndexFunc(b.open, func(q *Question) bool { return q.id == a.Question && !q.shown.IsZero() && from.sees(q.subject.Cause) })
	if i < 0 {
		b.mu.Unlock()
		return policy.Asked{}, ErrNotOpen
	}
	q := b.open[i]
	b.mu.Unlock()
	if !slices.ContainsFunc(q.offer.Options, func(o api.Option) bool { return o.Choice == a.Choice }) {
		return policy.Asked{}, fmt.Errorf("question %s has no option %q", q.id, a.Choice)
	}
	var doubt string
	if from.Doubt != nil && a.Choice != api.ChoiceBlock { // a call gains nothing by a denial, which it would get anyway
		doubt = from.Doubt(q.shown)
	}
	if err := b.claim(q, from.Place, doubt); err != nil {
		return policy.Asked{}, err
	}
	if err := q.offer.Enact(ctx, a.Choice); err != nil {
		b.close(q, policy.Asked{Answer: policy.AnswerNone})
		return policy.Asked{}, err
	}
	asked := policy.Asked{Answer: answerOf[a.Choice], Place: from.Place}
	b.close(q, asked)
	return asked, nil
}

// claim makes the caller the one who closes a question.
func (b *Board) claim(q *Question, place policy.Place, doubt string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case q.closing:
		return ErrNotOpen
	case doubt != "":
		q.doubted = place
		return &DoubtError{doubt}
	}
	q.closing, q.seen = true, true
	return nil
}

// Settle has a person's command about a decision close that decision's question, if one is open. It runs enact either way.
func (b *Board) Settle(uid uint32, decision string, asked policy.Asked, enact func() error) error {
	b.mu.Lock()
	i := slices.IndexFunc(b.open, func(q *Question) bool { return q.id == decision && q.subject.UID == uid && !q.closing })
	if i < 0 {
		b.mu.Unlock()
		return enact()
	}
	q := b.open[i]
	q.closing = true
	failed := q.lapse()
	b.mu.Unlock()
	err := enact()
	if err != nil {
		asked = failed
	}
	b.close(q, asked)
	return err
}

// closeSoon is close for a caller that holds the lock, and has not claimed the question.
func (b *Board) closeSoon(q *Question, asked policy.Asked) {
	if !q.closing {
		q.closing = true
		b.spawn(func() { b.close(q, asked) })
	}
}

// close concludes a question that has been claimed, lets go of what waited for it, and shows the agent's next.
func (b *Board) close(q *Question, asked policy.Asked) {
	stop := q.subject.Stop
	if q.doubted != "" { // it no longer changes
		stop.Reason += fmt.Sprintf(" An answer %s did not count, because a call could have given it.", q.doubted.Phrase())
	}
	stop.Ruling = stop.Answered(asked)
	stop = b.parts.Conclude(stop)

	b.mu.Lock()
	q.result, q.closed = stop, time.Now()
	wasFirst := b.openOf(q.subject.Agent)[0] == q
	b.open = slices.DeleteFunc(b.open, func(other *Question) bool { return other == q })
	if uid := q.subject.UID; asked.Answer != "" {
		b.answered[uid] = append(b.answered[uid][max(0, len(b.answered[uid])+1-maxAnswered):], q)
	}
	if q.stopShowing != nil {
		q.stopShowing()
	}
	if !q.shown.IsZero() {
		b.publish(q, api.QuestionEvent{Closed: &api.ClosedQuestion{ID: q.id, Text: cmp.Or(asked.Sentence(), "Nobody is there to ask.")}})
	}
	if wasFirst {
		b.showNext(q)
	}
	callers := slices.Collect(maps.Values(q.callers))
	q.subject.Closed = nil // a remembered answer keeps no call alive
	for call := range q.callers {
		q.callers[call] = Cause{}
	}
	b.mu.Unlock()

	for _, c := range callers {
		if c.Closed != nil {
			c.Closed(q, stop)
		}
	}
	close(q.done)
}

// showNext gives an agent's next question its turn. If the person is away, or has had enough, it ends them all.
func (b *Board) showNext(last *Question) {
	waiting := b.openOf(last.subject.Agent)
	var unasked policy.Asked
	switch answer := last.result.Asked.Answer; {
	case len(waiting) == 0, answer == "":
	case answer == policy.AnswerNone:
		unasked = policy.Asked{Answer: answer, Earlier: cmp.Or(last.result.Asked.Earlier, last.id)}
	case b.isFlooding(last.subject.Cause):
		unasked.Answer = policy.AnswerTooMany
	default:
		b.spawn(func() { b.show(waiting[0]) })
		return
	}
	for _, q := range waiting {
		b.closeSoon(q, unasked)
	}
}
