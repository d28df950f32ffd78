package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"vigil/graph"
)

const (
	// MinHistory is the fewest of a user's calls that a rule is tried on.
	MinHistory = 30
	// MaxHistory is the most, counting back from the latest.
	MaxHistory = 2000
	// DefaultAlarms is the percentage of those calls that a rule may stop.
	DefaultAlarms = 1
	// MaxAlarms is the highest that it can be set.
	MaxAlarms = 10
	// laterShare is the percentage of the history that is held out, at its end.
	laterShare = 30
	// shownAlarms is how many false alarms a check quotes.
	shownAlarms = 3
)

// Trial asks for a rule to be tested.
type Trial struct {
	Name string `json:"name"`
	Text string `json:"text"`
	// Alarms is the highest rate of false alarms, as a percentage.
	Alarms float64 `json:"alarms"`
	// DryRun leaves a rule that passes out of force.
	DryRun bool `json:"dry_run"`
}

// Check is one step of a test. The first that fails is the last.
type Check struct {
	Name   string `json:"check"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
	// Alarms quotes some ordinary calls that the rule found.
	Alarms []string `json:"alarms,omitempty"`
}

// The checks, in order. Only a rule that is put in force gets the last.
const (
	CheckParses   = "parses"
	CheckExamples = "examples"
	CheckLimits   = "limits"
	CheckHistory  = "history"
	CheckLater    = "later"
	CheckAdmitted = "admitted"
)

// Test tries a rule on a server of its own, reports each check, and admits the rule if all pass.
// Its error says that the test could not be made.
func (b *Book) Test(ctx context.Context, uid uint32, home string, trial Trial, report func(Check) error) (err error) {
	if !(trial.Alarms >= 0 && trial.Alarms <= MaxAlarms) {
		return fmt.Errorf("the false-alarm rate must be from 0 to %d percent", MaxAlarms)
	}
	s := b.rulesOf(uid)
	if !s.testing.TryLock() {
		return errors.New("another rule of yours is being tested; try again when it is done")
	}
	defer s.testing.Unlock()
	t := &test{Book: b, Trial: trial, uid: uid, reader: reader{b.tools.Load(), home + "/project", home}}
	if t.sandbox, err = graph.OpenSandbox(ctx, b.Lib, queryMemory); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.sandbox.Close()) }()

	for _, step := range []struct {
		name string
		run  func(context.Context) (string, error)
	}{
		{CheckParses, t.parses}, {CheckExamples, t.examples}, {CheckLimits, t.limits},
		{CheckHistory, t.history}, {CheckLater, t.later}, {CheckAdmitted, t.admit},
	} {
		if step.name == CheckAdmitted && t.DryRun {
			break
		}
		t.quoted = nil
		detail, failure := step.run(ctx)
		if err := ctx.Err(); err != nil {
			return err
		}
		if failure != nil {
			detail = failure.Error()
		}
		if err := report(Check{step.name, failure == nil, detail, t.quoted}); err != nil || failure != nil {
			return err
		}
	}
	return nil
}

type test struct {
	*Book
	Trial
	uid     uint32
	reader  reader
	sandbox *graph.Sandbox
	file    File
	heldOut []moment
	quoted  []string
}

// moment is a call of the past, as a rule would have seen it.
type moment struct {
	graph.Scene // with all the session's calls before it
	suspect     bool
}

func (t *test) parses(ctx context.Context) (_ string, err error) {
	if t.mask(t.uid, t.Text) != t.Text {
		return "", errors.New("it holds a secret, and rules are stored as they are; calls are masked, so it could not match anyway")
	}
	if t.file, err = Parse(t.Name, t.Text); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, stuck)
	defer cancel()
	if err := t.sandbox.Show(ctx, graph.Scene{Call: graph.Act{Tool: "none"}}); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, %s", t.file.Verdict, t.file.Technique), t.sandbox.Vet(ctx, t.file.Query)
}

// finds runs the rule on one scene, within the limits.
func (t *test) finds(ctx context.Context, scene graph.Scene) (found bool, err error) {
	const tries = 5 // a busy machine makes any query late now and then
	if scene.Earlier = window(scene.Earlier); !looksBack(t.file.Rule) {
		scene.Earlier = nil
	}
	ctx, cancel := context.WithTimeout(ctx, stuck)
	defer cancel()
	if err := t.sandbox.Show(ctx, scene); err != nil {
		return false, err
	}
	for range tries {
		if found, err = t.sandbox.Finds(ctx, t.file.Query, queryTime); !errors.Is(err, graph.ErrSlow) || ctx.Err() != nil {
			break
		}
	}
	return found, err
}

func (t *test) sceneOf(calls []graph.Act) graph.Scene {
	acts := make([]graph.Act, len(calls))
	for i, call := range calls {
		acts[i], _ = t.reader.act(call.Tool, call.Text) // what could be read will do
		acts[i].Showed = call.Showed
	}
	return graph.Scene{Client: "claude-code", Cwd: t.reader.cwd, Call: acts[len(acts)-1], Earlier: acts[:len(acts)-1]}
}

func (t *test) examples(ctx context.Context) (string, error) {
	counters := 0
	for _, e := range t.file.Examples {
		switch found, err := t.finds(ctx, t.sceneOf(e.Calls)); {
		case err != nil:
			return "", err
		case found && e.Counter:
			return "", fmt.Errorf("it finds the counterexample on line %d", e.Line)
		case !found && !e.Counter:
			return "", fmt.Errorf("it does not find the example on line %d", e.Line)
		case e.Counter:
			counters++
		}
	}
	return fmt.Sprintf("finds %d, and passes over %d", len(t.file.Examples)-counters, counters), nil
}

// limits tries the rule on scenes as large as a busy session gives: one made of each example, and
// one that it has no cause to find, since a query that finds something stops early.
func (t *test) limits(ctx context.Context) (string, error) {
	const programs = 8
	filler := graph.Act{Tool: "Bash", Text: strings.Repeat("cat notes.txt >copy.txt; ", programs) + "curl https://docs.example/"}
	for _, e := range append(slices.Clip(t.file.Examples), Example{Calls: []graph.Act{filler}}) {
		calls := append(slices.Repeat([]graph.Act{filler}, Window), e.Calls...)
		if _, err := t.finds(ctx, t.sceneOf(calls)); err != nil {
			return "", fmt.Errorf("in a busy session, %w", err)
		}
	}
	return fmt.Sprintf("within %s and %d MiB", queryTime, queryMemory>>20), nil
}

func (t *test) history(ctx context.Context) (string, error) {
	moments, err := t.moments(ctx)
	if err != nil {
		return "", fmt.Errorf("reading your history: %w", err)
	}
	if len(moments) < MinHistory {
		return "", fmt.Errorf("VIGIL has seen %d of your agents' calls, and needs %d to count false alarms; work for a while, then test it again",
			len(moments), MinHistory)
	}
	cut := len(moments) * (100 - laterShare) / 100
	t.heldOut = moments[cut:]
	return t.alarms(ctx, moments[:cut])
}

func (t *test) later(ctx context.Context) (string, error) { return t.alarms(ctx, t.heldOut) }

// moments returns the user's latest calls, oldest first.
func (t *test) moments(ctx context.Context) (moments []moment, err error) {
	const callsPerQuery = 100
	flushing, cancel := context.WithTimeout(ctx, stuck)
	defer cancel()
	if err := t.Memory.Flush(flushing); err != nil {
		return nil, err
	}
	latest, err := t.Graph.LatestCalls(ctx, t.uid, MaxHistory)
	if err != nil {
		return nil, err
	}
	slices.Reverse(latest)
	sessions, before := map[string]graph.Session{}, map[string][]graph.Act{}
	for some := range slices.Chunk(latest, callsPerQuery) {
		var ids []string
		for _, call := range some {
			ids, sessions[call.Session.ID] = append(ids, call.Call), call.Session
		}
		calls, err := t.Graph.Activities(ctx, t.uid, ids...)
		if err != nil {
			return nil, err
		}
		for _, past := range calls {
			session, r := sessions[past.Call.Session], t.reader
			r.cwd = session.Cwd
			call, _ := r.act(past.Call.Tool, past.Call.Summary) // a summary is short
			moments = append(moments, moment{graph.Scene{Client: session.Client, Cwd: r.cwd, Call: call, Earlier: before[session.ID]}, suspect(past)})
			before[session.ID] = append(before[session.ID], r.earlier(past))
		}
	}
	return moments, nil
}

// alarms counts the calls that the rule finds, among those that VIGIL had no reason to stop.
func (t *test) alarms(ctx context.Context, moments []moment) (string, error) {
	alarms, ordinary := 0, 0
	for _, m := range moments {
		found, err := t.finds(ctx, m.Scene)
		text := strings.TrimSpace(m.Call.Tool + " " + m.Call.Text)
		if err != nil {
			t.quoted = []string{text}
			return "", err
		}
		if m.suspect {
			continue
		}
		if ordinary++; found {
			if alarms++; len(t.quoted) < shownAlarms && !slices.Contains(t.quoted, text) {
				t.quoted = append(t.quoted, text)
			}
		}
	}
	if ordinary == 0 {
		return "", errors.New("there is no ordinary call to try it on")
	}
	rate := 100 * float64(alarms) / float64(ordinary)
	detail := fmt.Sprintf("finds %d of %d ordinary calls (%.1f%%; the limit is %g%%)", alarms, ordinary, rate, t.Alarms)
	if rate > t.Alarms {
		return "", errors.New(detail)
	}
	return detail, nil
}

func (t *test) admit(ctx context.Context) (string, error) {
	t.file.Time = time.Now()
	err := t.Put(ctx, t.uid, t.file.Rule)
	return fmt.Sprintf("%s is in force, and the rule set is now %s", t.Name, t.Version(t.uid)), err
}
