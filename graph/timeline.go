package graph

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"vigil/policy"
)

// SessionSummary is a session and its size.
type SessionSummary struct {
	Session Session
	Calls   int
}

// Activity is all that is on record of one call.
type Activity struct {
	Call Call
	// Showed are the sources whose secrets were in its output.
	Showed    []string
	Runs      []Run
	Decisions []Decision // without their networks
}

// Run is one program of a call, with what it opened and connected to.
type Run struct {
	Process     Process
	Files       []Access
	Connections []policy.Destination
}

// Reader is a call that read a source: through Process, or if that is zero, in
// output that the model saw.
type Reader struct {
	Call    Call
	Process Process
}

// stretch selects rows of a sorted list.
type stretch struct {
	Key        string
	UID        uint32
	Skip, Most int
}

// Sessions returns a stretch of a user's sessions, newest first.
func (g *Graph) Sessions(ctx context.Context, uid uint32, skip, most int) ([]SessionSummary, error) {
	return read[SessionSummary](ctx, g, "sessions", stretch{UID: uid, Skip: skip, Most: most})
}

// Timeline returns a session and a stretch of its calls, which is counted from
// the newest and given oldest first.
func (g *Graph) Timeline(ctx context.Context, uid uint32, session string, skip, most int) (SessionSummary, []Activity, error) {
	params := stretch{Key: refTo(uid, kindSession, session).Key, Skip: skip, Most: most}
	found, err := read[SessionSummary](ctx, g, "session", params)
	if len(found) == 0 {
		return SessionSummary{}, nil, cmp.Or(err, fmt.Errorf("session %q: %w", session, ErrNotFound))
	}
	rows, err := read[struct{ ID string }](ctx, g, "session_calls", params)
	if err != nil {
		return SessionSummary{}, nil, err
	}
	var ids []string
	for _, row := range slices.Backward(rows) {
		ids = append(ids, row.ID)
	}
	calls, err := g.Activities(ctx, uid, ids...)
	return found[0], calls, err
}

// CallsAfter counts the calls that a session made after this one.
func (g *Graph) CallsAfter(ctx context.Context, uid uint32, session, call string) (int, error) {
	rows, err := read[struct{ Later int }](ctx, g, "session_position", struct{ Key, Call string }{
		refTo(uid, kindSession, session).Key, refTo(uid, policy.KindCall, call).Key,
	})
	if len(rows) == 0 {
		return 0, err
	}
	return rows[0].Later, err
}

// Activities returns the calls with these ids, in the same order. Unknown ones are left out.
func (g *Graph) Activities(ctx context.Context, uid uint32, calls ...string) ([]Activity, error) {
	var params struct{ Keys []string }
	for _, id := range calls {
		params.Keys = append(params.Keys, refTo(uid, policy.KindCall, id).Key)
	}
	heads, headsErr := read[struct {
		Call   Call
		Showed [][]string
	}](ctx, g, "call_activity", params)
	runs, runsErr := read[struct {
		Call string
		Run
	}](ctx, g, "call_processes", params)
	decisions, err := read[decisionRow](ctx, g, "call_decisions", params)
	if err := cmp.Or(headsErr, runsErr, err); err != nil {
		return nil, err
	}

	byID := map[string]*Activity{}
	for _, head := range heads {
		showed := slices.Concat(head.Showed...)
		slices.Sort(showed)
		byID[head.Call.ID] = &Activity{Call: head.Call, Showed: slices.Compact(showed)}
	}
	// A call can be pruned, or written, between one query and the next.
	for _, row := range runs {
		if a := byID[row.Call]; a != nil {
			a.Runs = append(a.Runs, row.Run)
		}
	}
	for _, row := range decisions {
		if a := byID[row.Decision.Call]; a != nil {
			a.Decisions = append(a.Decisions, row.Decision)
		}
	}
	var all []Activity
	for _, id := range calls {
		if a := byID[id]; a != nil {
			all = append(all, *a)
		}
	}
	return all, nil
}

// Readers returns the latest readers of a source, newest first. path is where
// its file is, if it has one.
func (g *Graph) Readers(ctx context.Context, uid uint32, source, path string, most int) ([]Reader, error) {
	shown, shownErr := read[Reader](ctx, g, "source_shown", stretch{Key: refTo(uid, policy.KindSource, source).Key, Most: most})
	opened, err := read[Reader](ctx, g, "source_opened", stretch{Key: refTo(uid, policy.KindFile, path).Key, Most: most})
	all := slices.Concat(shown, opened)
	slices.SortStableFunc(all, func(a, b Reader) int {
		return cmp.Or(b.Process.Time, b.Call.Time).Compare(cmp.Or(a.Process.Time, a.Call.Time))
	})
	return all[:min(len(all), most)], cmp.Or(shownErr, err)
}
