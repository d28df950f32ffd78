package tree_test

import (
	"slices"
	"testing"

	. "vigil/correlate/correlatetest" //nolint:revive // the rig's words are the tests' vocabulary
	"vigil/correlate/hook"
	"vigil/graph"
)

func TestACallIsNamedByItsCommand(t *testing.T) {
	for _, row := range []struct {
		name      string
		announced []string
		match, id string
	}{
		{"announced", []string{"ls", "make"}, graph.MatchNamed, "1"},
		{"announced twice", []string{"make", "make"}, graph.MatchAmbiguous, ""},
		{"not announced", []string{"ls"}, graph.MatchNone, ""},
	} {
		t.Run(row.name, func(t *testing.T) {
			r := New(t)
			agent := r.Agent()
			for i, command := range row.announced {
				id := string(rune('0' + i))
				r.Announce(agent, hook.Announcement{Call: "s/" + id, Session: "s", ToolUseID: id, Tool: "Bash", Command: command})
			}
			r.Call("make").Read(Dotenv).Resolves(Thief)
			records := r.Records()
			i := slices.IndexFunc(records, func(record graph.Record) bool { _, is := record.(graph.Process); return is })
			if match, id := records[i].(graph.Process).Match, r.Decisions()[0].ToolUseID; match != row.match || id != row.id {
				t.Errorf("matched %s, as %q", match, id)
			}
			if stops := r.Finish(t.Context(), agent, row.id).Stops; len(stops) != 1 {
				t.Errorf("the agent is told of %d stops", len(stops))
			}
		})
	}
}

func TestOnlyTheHookThatTheClientStartsSpeaksForIt(t *testing.T) {
	for _, row := range []struct {
		name  string
		want  bool
		start func(*Rig) *Process
	}{
		{"the installed hook", true, func(r *Rig) *Process { return r.Start(Hook) }},
		{"another program of its name", false, func(r *Rig) *Process { return r.Start("vigil-hook") }},
		{"the hook in a call", false, func(r *Rig) *Process { return r.Call("x").Run(Hook) }},
		{"a call that becomes the hook", false, func(r *Rig) *Process { return r.Call("x").Exec(Hook) }},
	} {
		t.Run(row.name, func(t *testing.T) {
			if r := New(t); r.Speaks(row.start(r)) != row.want {
				t.Errorf("genuine: %v", !row.want)
			}
		})
	}
}

func TestOnlyAGatedCallOutlastsItsProcesses(t *testing.T) {
	r := New(t)
	clean, exposed := r.Call("x").Judged(), r.Call("y").Read(Dotenv).Judged()
	if calls := r.Status().Calls; calls != 2 {
		t.Errorf("%d calls are running", calls)
	}
	exposed.End()
	clean.End()
	r.Eventually("both end", func() bool { return r.Status().Calls == 0 })
	if _, known := clean.Standing(); known {
		t.Error("the clean call is not retired")
	}
	if standing, _ := exposed.Standing(); !standing.Exposed {
		t.Error("the exposed call's lingering sockets are free")
	}
}
