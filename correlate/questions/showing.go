package questions

import (
	"context"
	"slices"
	"time"

	"vigil/internal/api"
	"vigil/policy"
)

// followBuffer is how many events a follower may fall behind.
const followBuffer = 64

// Audience is somebody who can be shown questions.
type Audience struct {
	UID uint32
	// Agent limits it to one agent's questions, unless it is 0.
	Agent uint64
}

func (a Audience) sees(c Cause) bool {
	return a.UID == c.UID && (a.Agent == 0 || a.Agent == c.Agent || slices.Contains(c.Others, a.Agent))
}

type follower struct {
	Audience
	events chan api.QuestionEvent
}

// Follow counts an audience as present, and gives it the questions that are showing, and then each as it opens and closes.
// The channel is closed when ctx ends, or early if the receiver falls far behind.
func (b *Board) Follow(ctx context.Context, a Audience) <-chan api.QuestionEvent {
	f := &follower{a, make(chan api.QuestionEvent, followBuffer)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.followers = append(b.followers, f)
	for _, q := range b.showing(a) {
		b.send(f, api.QuestionEvent{Opened: &q})
	}
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.unfollow(f)
	})
	return f.events
}

// Showing returns the questions that an audience can answer now.
func (b *Board) Showing(a Audience) []api.Question {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.showing(a)
}

func (b *Board) showing(a Audience) (shown []api.Question) {
	for _, q := range b.open {
		if !q.shown.IsZero() && a.sees(q.subject.Cause) {
			shown = append(shown, q.offer.Question)
		}
	}
	return shown
}

func (b *Board) send(f *follower, e api.QuestionEvent) {
	if !slices.Contains(b.followers, f) {
		return
	}
	select {
	case f.events <- e:
	default:
		b.unfollow(f)
	}
}

func (b *Board) publish(q *Question, e api.QuestionEvent) {
	for _, f := range slices.Clone(b.followers) {
		if f.sees(q.subject.Cause) {
			b.send(f, e)
		}
	}
}

func (b *Board) unfollow(f *follower) {
	if i := slices.Index(b.followers, f); i >= 0 {
		b.followers = slices.Delete(b.followers, i, i+1)
		close(f.events)
		b.closeUnattended()
	}
}

func (b *Board) isFollowed(c Cause) bool {
	return slices.ContainsFunc(b.followers, func(f *follower) bool { return f.sees(c) })
}

// SetDesktop has questions shown on the desktop too. Call it once.
func (b *Board) SetDesktop(d Desktop) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.desktop = d
}

func (b *Board) hasDesktop(uid uint32) bool { return b.desktop != nil && b.desktop.Present(uid) }

// closeUnattended ends the questions that nobody can see any more.
func (b *Board) closeUnattended() {
	for _, q := range b.open {
		if !q.shown.IsZero() && !q.onDesktop && !b.isFollowed(q.subject.Cause) {
			b.closeSoon(q, q.lapse())
		}
	}
}

// lapse is how a question ends that got no answer. One that no place has shown is a plain denial.
func (q *Question) lapse() policy.Asked {
	if !q.seen {
		return policy.Asked{}
	}
	return policy.Asked{Answer: policy.AnswerNone}
}

// show words a question whose turn has come, and shows it until it is closed or its time is up.
func (b *Board) show(q *Question) {
	time.Sleep(gatherFor)
	ctx, stop := context.WithCancel(b.life)
	defer stop()
	b.mu.Lock()
	q.stopShowing = stop
	subject, closing := q.subject, q.closing
	b.mu.Unlock()
	if closing {
		return
	}
	offer := b.parts.Offer(ctx, subject)

	b.mu.Lock()
	q.offer, q.shown = offer, time.Now()
	q.offer.ID, q.offer.Expires = q.id, q.shown.Add(api.QuestionLife)
	worded := q.offer.Question
	if q.closed.IsZero() {
		q.seen = b.isFollowed(subject.Cause)
		b.publish(q, api.QuestionEvent{Opened: &worded})
		if q.onDesktop = b.hasDesktop(subject.UID); q.onDesktop {
			b.spawn(func() { b.showOnDesktop(ctx, q, worded) })
		}
		b.closeUnattended()
	}
	b.mu.Unlock()

	select {
	case <-ctx.Done():
	case <-time.After(api.QuestionLife):
		b.mu.Lock()
		b.closeSoon(q, policy.Asked{Answer: policy.AnswerNone})
		b.mu.Unlock()
		<-ctx.Done()
	}
}

func (b *Board) showOnDesktop(ctx context.Context, q *Question, worded api.Question) {
	b.desktop.Show(ctx, q.subject.UID, worded, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		q.seen = true
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	q.onDesktop = false
	b.closeUnattended()
}
