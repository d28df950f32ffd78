package telemetry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/policy"
)

// story feeds traces an event each second, and keeps the spans that end.
type story struct {
	*traces
	now   time.Time
	uid   uint32
	ended []*span
}

var epoch = time.Unix(1000, 0)

func newStory(arguments bool) *story {
	s := &story{now: epoch}
	s.traces = newTraces(arguments, func(ended *span) { s.ended = append(s.ended, ended) })
	return s
}

func (s *story) play(events ...any) {
	for _, what := range events {
		switch r := what.(type) {
		case hook.Judged:
			r.Began, r.Ended = s.now, s.now
			what = r
		case graph.Call:
			r.Time = s.now
			what = r
		case graph.Process:
			r.Time = s.now
			what = r
		}
		s.add(event{time: s.now, uid: s.uid, policy: "v", what: what})
		s.now = s.now.Add(time.Second)
	}
}

// expect compares the spans that have ended since the last time, each as its path, its seconds,
// and those of its attributes that have one of the keys.
func (s *story) expect(t *testing.T, keys string, want ...string) {
	t.Helper()
	var got []string
	for _, one := range s.ended {
		line := fmt.Sprintf("%s %d-%d", one.data.Name, (one.data.StartTimeUnixNano-nanos(epoch))/1e9, (one.data.EndTimeUnixNano-nanos(epoch))/1e9)
		for at := one.parent; at != nil; at = at.parent {
			line = at.data.Name + "/" + line
		}
		for _, a := range one.data.Attributes {
			if slices.Contains(strings.Fields(keys), a.Key) {
				line += strings.TrimSuffix(" "+a.Key+"="+a.Value.GetStringValue(), "=")
			}
		}
		got = append(got, line)
	}
	if s.ended = nil; !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func at(moment toolcall.Moment, call string) hook.Judged {
	return hook.Judged{Moment: moment, Client: "c", Session: "s", Call: call}
}

func proposed(id string) graph.Call {
	return graph.Call{ID: "s/" + id, Session: "s", ToolUseID: id, Tool: "T", Summary: "ls -l"}
}

func ruled(call string, layer policy.Layer, verdict policy.Verdict) graph.Decision {
	return graph.Decision{Session: "s", Call: call, Layer: layer, Ruling: policy.Ruling{Verdict: verdict, Reason: "Because."}}
}

func TestATracePerTurn(t *testing.T) {
	s := newStory(false)
	shell, program := graph.Process{ID: "p", Call: "s/1", PID: 5, Exe: "/bin/sh"}, graph.Process{ID: "q", Call: "s/1", Parent: "p", PID: 5, Exe: "/bin/ls"}
	failed := program
	failed.Exit = 2
	s.play(at(toolcall.Prompt, ""), proposed("1"), at(toolcall.BeforeTool, "s/1"), shell, program,
		graph.Access{Process: "q", Path: "/a"}, graph.Access{Process: "q", Path: "/a"}, failed, at(toolcall.AfterTool, "s/1"), at(toolcall.Prompt, ""))
	first := s.ended[0].trace
	s.expect(t, "error.type vigil.verdict",
		"invoke_agent c/execute_tool T/sh 3-4",
		"invoke_agent c/execute_tool T/sh/ls/read file 5-5",
		"invoke_agent c/execute_tool T/sh/ls 4-7 error.type=2",
		"invoke_agent c/execute_tool T 1-8 vigil.verdict=allow",
		"invoke_agent c 0-8")

	// What the first call left in the background stays in the first trace.
	s.play(graph.Process{ID: "r", Call: "s/1", Exe: "/bin/nc"}, graph.Connect{Process: "r"}, proposed("2"), at(toolcall.AfterTool, "s/2"))
	if s.ended[0].trace != first || s.ended[1].trace == first {
		t.Error("a span is in the wrong turn's trace")
	}
}

func TestVerdicts(t *testing.T) {
	s := newStory(false)
	observed := ruled("s/2", policy.LayerHook, policy.Deny)
	observed.Observed = true
	s.play(at(toolcall.Prompt, ""), proposed("1"), ruled("s/1", policy.LayerHook, policy.Deny), at(toolcall.BeforeTool, "s/1"),
		proposed("2"), observed, at(toolcall.BeforeTool, "s/2"), ruled("s/2", policy.LayerSocket, policy.Allow), at(toolcall.AfterTool, "s/2"))
	s.expect(t, "error.type vigil.verdict vigil.observed",
		"invoke_agent c/execute_tool T/decide hook 2-2 vigil.verdict=deny error.type=denied",
		"invoke_agent c/execute_tool T 1-3 vigil.verdict=deny error.type=denied",
		"invoke_agent c/execute_tool T/decide hook 5-5 vigil.verdict=deny vigil.observed",
		"invoke_agent c/execute_tool T/decide socket 7-7 vigil.verdict=allow",
		"invoke_agent c/execute_tool T 4-8 vigil.verdict=deny vigil.observed")
}

func TestWhatNeverReportsItsEnd(t *testing.T) {
	s := newStory(false)
	s.play(at(toolcall.Prompt, ""), proposed("refused"), at(toolcall.BeforeTool, "s/refused"), at(toolcall.Prompt, ""))
	s.expect(t, "vigil.unfinished", "invoke_agent c/execute_tool T 1-2 vigil.unfinished", "invoke_agent c 0-2")

	s.play(proposed("slow"), at(toolcall.BeforeTool, "s/slow"))
	if !s.sweep(s.now.Add(2 * turnQuiet)) {
		t.Error("a call is open")
	}
	s.expect(t, "")
	if s.sweep(s.now.Add(openQuiet)) {
		t.Error("nothing is open, so no timer is needed")
	}
	s.expect(t, "vigil.unfinished", "invoke_agent c/execute_tool T 4-5 vigil.unfinished", "invoke_agent c 3-5")
}

func TestCallsThatNoHookNamed(t *testing.T) {
	s := newStory(false)
	alone := graph.Process{ID: "p", Call: "k1", Exe: "/bin/ls"}
	s.play(graph.Call{ID: "k1"}, alone, alone)
	s.expect(t, "gen_ai.operation.name", "call/ls 1-2", "call 0-2")

	twin := graph.Process{ID: "q", Call: "k2", Exe: "/bin/ls", Candidates: []string{"s/1", "s/2"}}
	s.play(proposed("1"), proposed("2"), graph.Call{ID: "k2", Session: "s", Tool: "T"}, twin, twin)
	if links := s.ended[1].data.Links; len(links) != 2 {
		t.Errorf("%d links to the calls that it may be", len(links))
	}
	s.expect(t, "gen_ai.operation.name", "invoke_agent/call/ls 6-7", "invoke_agent/call 5-7")
}

func TestQuietPartsTurnsOnlyWithoutPrompts(t *testing.T) {
	for _, prompted := range []bool{false, true} {
		s := newStory(false)
		if prompted {
			s.play(at(toolcall.Prompt, ""))
		}
		s.play(proposed("1"), at(toolcall.AfterTool, "s/1"))
		s.sweep(s.now.Add(turnQuiet))
		s.play(proposed("2"), at(toolcall.AfterTool, "s/2"))
		if len(s.ended) != 3 || (s.ended[0].trace == s.ended[2].trace) != prompted {
			t.Errorf("prompted %v: the second call is in the wrong trace, or the turn did not end", prompted)
		}
	}
}

func TestUsersShareNoTrace(t *testing.T) {
	s := newStory(false)
	s.play(proposed("1"))
	s.uid = 2
	s.play(at(toolcall.AfterTool, "s/1"))
	s.expect(t, "")
}

func TestArgumentsOnlyOnRequest(t *testing.T) {
	for _, arguments := range []bool{false, true} {
		s := newStory(arguments)
		s.play(proposed("1"), graph.Process{ID: "p", Call: "s/1", Argv: "ls -a"}, ruled("s/1", policy.LayerDNS, policy.Deny))
		s.close()
		sent := fmt.Sprint(releaseAll(s.ended))
		for _, words := range []string{"ls -l", "ls -a", "Because."} {
			if strings.Contains(sent, words) != arguments {
				t.Errorf("with arguments %v, %q in %s", arguments, words, sent)
			}
		}
	}
}

func TestAFloodIsBoundedAndLosesNoSpan(t *testing.T) {
	s := newStory(false)
	const n = 2 * maxProcesses
	for i := range n {
		id := fmt.Sprint(i)
		s.play(graph.Call{ID: id + "/", Session: id}, graph.Process{ID: id, Call: id + "/"})
	}
	if open := 3*n - len(s.ended); open > maxTurns+maxCalls+maxProcesses {
		t.Errorf("%d spans are open", open)
	}
	if s.close(); len(s.ended) != 3*n {
		t.Errorf("%d spans of %d", len(s.ended), 3*n)
	}
}
