package questions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/policy"
)

const (
	ann, bob     = 1000, 1001
	agent, other = 1, 2
)

// rig is a board whose user has a client open. Its time is synctest's.
type rig struct {
	*Board
	t     *testing.T
	leave context.CancelFunc

	mu      sync.Mutex
	decided int
	enacted []api.Choice
	failure error
}

func play(t *testing.T, name string, story func(*rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{t: t}
			r.Board = New(Parts{
				Offer: r.offer, Conclude: func(d graph.Decision) graph.Decision { return d },
				Blocked: func(c Cause) (string, bool) { return "old", c.To.Host == "blocked.example" },
			})
			defer r.Close()
			var ctx context.Context
			ctx, r.leave = context.WithCancel(t.Context())
			defer r.leave()
			events := r.Follow(ctx, Audience{UID: ann, Agent: agent})
			go func() {
				for range events { // it only has to keep up
				}
			}()
			story(r)
		})
	})
}

func (r *rig) offer(_ context.Context, s Subject) Offer {
	options := []api.Option{{Choice: api.ChoiceBlock}, {Choice: api.ChoiceOnce}, {Choice: api.ChoiceAlwaysBlock}}
	return Offer{Question: api.Question{Title: strings.Join(s.Hosts, " "), Options: options}, Enact: func(_ context.Context, c api.Choice) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.enacted = append(r.enacted, c)
		return r.failure
	}}
}

func cause(call uint64, host string, sources ...string) Cause {
	return Cause{UID: ann, Agent: agent, Call: call, To: policy.Destination{Host: host}, Sources: append(sources, "/.env")}
}

// ask does what the gate does, and returns the question that the cause waits for.
func (r *rig) ask(c Cause) *Question {
	if standing := r.Recall(c); !standing.IsNew {
		return standing.Open
	}
	r.decided++
	return r.Put(c, graph.Decision{ID: fmt.Sprint("d", r.decided), Ruling: policy.Ruling{Verdict: policy.Ask}})
}

// showing returns the titles on the person's screen, once things have settled.
func (r *rig) showing() (titles []string) {
	time.Sleep(2 * gatherFor)
	for _, q := range r.Showing(Audience{UID: ann}) {
		titles = append(titles, q.Title)
	}
	return titles
}

var inClient = Answerer{Audience: Audience{UID: ann, Agent: agent}, Place: policy.PlaceClient}

func (r *rig) try(from Answerer, q *Question, choice api.Choice) error {
	r.showing()
	_, err := r.Answer(r.t.Context(), from, api.Answer{Question: q.ID(), Choice: choice})
	return err
}

func (r *rig) answer(q *Question, choice api.Choice) {
	r.t.Helper()
	if err := r.try(inClient, q, choice); err != nil {
		r.t.Fatal(err)
	}
}

// stands words what becomes of a cause.
func (r *rig) stands(c Cause) string {
	switch s := r.Recall(c); {
	case s.IsNew:
		return "new"
	case s.Open != nil:
		return "waits"
	case s.Asked.Answer != "":
		return string(s.Asked.Answer)
	}
	return "denied"
}

func (r *rig) want(got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("got %v, want %v", got, want)
	}
}

func outcome(q *Question) string {
	<-q.Done()
	return fmt.Sprintf("%s %s", q.Result().Verdict, q.Result().Asked.Answer)
}

func TestHowFarAnAnswerReaches(t *testing.T) {
	const host = "api.maps.example"
	elsewhere := cause(2, host)
	elsewhere.Agent = other
	for _, row := range []struct {
		name   string
		choice api.Choice
		// spent is set if the call that waited goes on.
		spent bool
		after time.Duration
		next  Cause
		want  string
	}{
		{"a yes, the call that waited", api.ChoiceOnce, true, time.Hour, cause(1, host), "allowed-once"},
		{"a yes, the next call", api.ChoiceOnce, true, 0, cause(2, host), "new"},
		{"a yes, the rerun of one that gave up", api.ChoiceOnce, false, time.Minute, cause(2, host), "allowed-once"},
		{"a yes, a late rerun", api.ChoiceOnce, false, RerunWithin, cause(2, host), "new"},
		{"a yes, another agent", api.ChoiceOnce, false, 0, elsewhere, "denied"},
		{"a yes, a further source", api.ChoiceOnce, true, 0, cause(1, host, "~/.aws"), "new"},
		{"a yes, a name beside it", api.ChoiceOnce, true, 0, cause(1, "drop.maps.example"), "new"},
		{"a yes, its www", api.ChoiceOnce, true, 0, cause(1, "www."+host), "allowed-once"},
		{"a yes, a proposed call", api.ChoiceOnce, false, 0, cause(0, host), "new"},
		{"a no, the call that waited", api.ChoiceBlock, false, time.Hour, cause(1, host), "blocked"},
		{"a no, a retry under another name", api.ChoiceBlock, false, time.Minute, cause(2, "x.maps.example"), "blocked"},
		{"a no, much later", api.ChoiceBlock, false, quietFor, cause(2, host), "new"},
		{"a no, another site", api.ChoiceBlock, false, 0, cause(2, "docs.example"), "new"},
		{"a no for good, a name that waited too", api.ChoiceAlwaysBlock, false, 0, cause(1, "x.maps.example"), "always-blocked"},
		{"a no for good, once it is revoked", api.ChoiceAlwaysBlock, false, 0, cause(2, host), "new"},
		{"a stored block", api.ChoiceBlock, false, 0, cause(2, "blocked.example"), "always-blocked"},
	} {
		play(t, row.name, func(r *rig) {
			q := r.ask(cause(1, host))
			if r.answer(q, row.choice); row.spent {
				r.Use(q)
			}
			time.Sleep(row.after)
			r.want(r.stands(row.next), row.want)
		})
	}
	play(t, "a yes holds for one rerun", func(r *rig) {
		r.answer(r.ask(cause(1, host)), api.ChoiceOnce)
		r.want([]string{r.stands(cause(2, host)), r.stands(cause(2, host)), r.stands(cause(3, host))}, "[allowed-once allowed-once new]")
	})
}

func TestOneCauseIsOneQuestion(t *testing.T) {
	play(t, "calls and names under one site", func(r *rig) {
		q := r.ask(cause(1, "a.maps.example"))
		r.want(r.ask(cause(2, "a.maps.example")) == q && r.ask(cause(1, "b.maps.example")) == q, true)
		r.want(r.showing(), "[a.maps.example b.maps.example]")
		r.answer(q, api.ChoiceOnce)
		r.want(r.stands(cause(2, "c.maps.example")), "allowed-once")
	})
	play(t, "what joins after it is shown gains nothing by its yes", func(r *rig) {
		q := r.ask(cause(1, "a.maps.example"))
		r.showing()
		name, source := cause(2, "b.maps.example"), cause(3, "a.maps.example", "~/.aws")
		r.want(r.ask(name) == q && r.ask(source) == q, true)
		r.answer(q, api.ChoiceOnce)
		r.want([]string{r.stands(name), r.stands(source)}, "[new new]")
	})
	play(t, "a stranger's name under a shared site", func(r *rig) {
		own, strangers := cause(1, "mine.buckets.example"), cause(1, "theirs.buckets.example")
		own.To.Shared, strangers.To.Shared = true, true
		q := r.ask(own)
		r.ask(strangers)
		r.answer(q, api.ChoiceOnce)
		r.want(r.stands(strangers), "new")
	})
	play(t, "two sites take turns", func(r *rig) {
		first, second := r.ask(cause(1, "one.example")), r.ask(cause(1, "two.example"))
		r.want(r.showing(), "[one.example]")
		r.want(r.try(inClient, second, api.ChoiceOnce), ErrNotOpen)
		r.answer(first, api.ChoiceBlock)
		r.want(r.showing(), "[two.example]")
	})
}

func TestWhichAnswersCount(t *testing.T) {
	doubted := inClient
	doubted.Doubt = func(time.Time) string { return "a call typed" }
	for _, row := range []struct {
		name   string
		from   Answerer
		choice api.Choice
		want   string
	}{
		{"its client", inClient, api.ChoiceOnce, "<nil>"},
		{"its user's page", Answerer{Audience: Audience{UID: ann}, Place: policy.PlacePage}, api.ChoiceOnce, "<nil>"},
		{"another user", Answerer{Audience: Audience{UID: bob}}, api.ChoiceOnce, ErrNotOpen.Error()},
		{"another agent's client", Answerer{Audience: Audience{UID: ann, Agent: other}}, api.ChoiceOnce, ErrNotOpen.Error()},
		{"an option that was not offered", inClient, api.ChoiceLasting, `question d1 has no option "lasting"`},
		{"a yes that a call could have typed", doubted, api.ChoiceOnce, "a call typed"},
		{"a lasting block that a call could have typed", doubted, api.ChoiceAlwaysBlock, "a call typed"},
		{"a no that a call could have typed", doubted, api.ChoiceBlock, "<nil>"},
	} {
		play(t, row.name, func(r *rig) {
			err := r.try(row.from, r.ask(cause(1, "one.example")), row.choice)
			r.want(err, row.want)
			r.want(len(r.enacted) == 1, err == nil)
			r.want(len(r.showing()) == 1, err != nil)
		})
	}
	play(t, "the first of many", func(r *rig) {
		q := r.ask(cause(1, "one.example"))
		var answering sync.WaitGroup
		for _, choice := range slices.Repeat([]api.Choice{api.ChoiceBlock, api.ChoiceOnce}, 8) {
			answering.Go(func() { _ = r.try(inClient, q, choice) })
		}
		answering.Wait()
		r.want(len(r.enacted), 1)
		r.want(q.Result().Asked.Answer, answerOf[r.enacted[0]])
	})
	play(t, "a yes that cannot be stored", func(r *rig) {
		r.failure = errors.New("the disk is full")
		q := r.ask(cause(1, "one.example"))
		r.want(r.try(inClient, q, api.ChoiceOnce), r.failure)
		r.want(outcome(q), "deny unanswered")
	})
}

// mute is a session bus on which nothing shows notifications.
type mute struct{}

func (mute) Present(uint32) bool                                { return true }
func (mute) Show(context.Context, uint32, api.Question, func()) {}

func TestQuestionsThatGetNoAnswer(t *testing.T) {
	play(t, "nobody is there", func(r *rig) {
		r.leave()
		synctest.Wait()
		r.want(r.stands(cause(1, "one.example")), "denied")
	})
	play(t, "the desktop shows nothing", func(r *rig) {
		r.leave()
		r.SetDesktop(mute{})
		synctest.Wait()
		began := time.Now()
		r.want(outcome(r.ask(cause(1, "one.example"))), "deny ")
		r.want(time.Since(began), gatherFor)
	})
	play(t, "the person is away", func(r *rig) {
		began := time.Now()
		first, second := r.ask(cause(1, "one.example")), r.ask(cause(1, "two.example"))
		r.want([]string{outcome(first), outcome(second)}, "[deny unanswered deny unanswered]")
		r.want(time.Since(began), gatherFor+api.QuestionLife)
		r.want([]string{r.stands(cause(1, "one.example")), r.stands(cause(1, "two.example"))}, "[unanswered unanswered]")
		r.want(r.stands(cause(2, "one.example")), "new")
	})
	for name, end := range map[string]func(*rig){"the client leaves": func(r *rig) { r.leave() }, "the daemon stops": (*rig).Close} {
		play(t, name, func(r *rig) {
			q := r.ask(cause(1, "one.example"))
			r.showing()
			began := time.Now()
			end(r)
			r.want(outcome(q), "deny unanswered")
			r.want(time.Since(began), "0s")
			r.want(r.stands(cause(2, "two.example")), "denied")
		})
	}
	play(t, "a flood", func(r *rig) {
		var waiting []*Question
		for i := range 1000 {
			if q := r.ask(cause(1, fmt.Sprintf("site%d.example", i))); q != nil {
				waiting = append(waiting, q)
			}
		}
		r.want(len(waiting), maxWaiting)
		for _, q := range waiting[:maxRefused] {
			r.answer(q, api.ChoiceBlock)
		}
		r.want(r.showing(), "[]")
		r.want(outcome(waiting[maxWaiting-1]), "deny too-many")
		r.want(r.stands(cause(2, "next.example")), "too-many")
		time.Sleep(quietFor)
		r.want(r.stands(cause(2, "next.example")), "new")
	})
}
