package correlate_test

import (
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"
	"weak"

	. "vigil/correlate/correlatetest" //nolint:revive // the rig's words are the tests' vocabulary
)

const log, out = Project + "/big.log", Project + "/out"

// waits checks that a socket gets no verdict until release is called, and returns the verdict.
func waits(t *testing.T, verdict <-chan bool, release func()) bool {
	t.Helper()
	select {
	case <-verdict:
		t.Fatal("it was ruled on too early")
	case <-time.After(30 * time.Millisecond):
	}
	release()
	return <-verdict
}

func TestASlowFileHoldsUpOnlyItsReader(t *testing.T) {
	r := New(t)
	release := r.Stall(log)
	verdict := r.Call("tail").Read(log).Dial("docs.example", "docs.example")
	if !r.Agent().Genuine || !r.Call("y").Read(Dotenv).Reaches(Home) {
		t.Error("another call did not get through")
	}
	if !waits(t, verdict, release) {
		t.Error("the reader of a harmless file was stopped")
	}
}

func TestWhatASlowCallDidCountsForOthers(t *testing.T) {
	for name, story := range map[string]func(r *Rig, slow *Process) *Process{
		"data sent":    func(r *Rig, slow *Process) *Process { return r.Call("y").Receive(slow.Read(Dotenv)) },
		"file written": func(r *Rig, slow *Process) *Process { return r.Call("y").Read(out, slow.Read(Dotenv).Write(out)) },
		"file moved": func(r *Rig, slow *Process) *Process {
			r.AddSource(log, r.Secret)
			slow.Move(log, out)
			return r.Call("y").Read(out)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := New(t)
			release := r.Stall(log)
			if waits(t, story(r, r.Call("x").Read(log)).Dial(Thief, Thief), release) {
				t.Error("the secret left")
			}
		})
	}
}

func TestALateRewriteEndsNoLaterMark(t *testing.T) {
	r := New(t)
	release := r.Stall(log)
	slow := r.Call("x").Read(log).Empty(out)
	r.Call("y").Read(Dotenv).Write(out).Judged()
	release()
	if slow.Judged(); r.Call("z").Read(out).Reaches(Thief) {
		t.Error("the secret left")
	}
}

func TestAFullQueueExposesItsCall(t *testing.T) {
	r := New(t)
	release := r.Stall(log)
	flood := r.Call("x").Read(log)
	flood.Env = []string{strings.Repeat("x", 1<<20)}
	for range 70 {
		flood.Run("true")
	}
	flood.Read(Dotenv).Write(out)
	if r.Call("y").Read(out).Reaches(Thief) {
		t.Error("a file that it wrote meanwhile is not derived")
	}
	release()
	r.Eventually("its facts are counted", func() bool { standing, _ := flood.Standing(); return standing.Unjudged == 0 })
	if flood.Reaches(Home) {
		t.Error("what it read meanwhile has a home")
	}
}

func TestARestartKeepsExposure(t *testing.T) {
	r := New(t)
	exposed, clean, unread := r.Call("x").Read(Dotenv).Judged(), r.Call("y").Judged(), r.Call("z").Judged()
	r.Restart(func() { unread.Read(Dotenv) })
	for _, p := range []*Process{exposed, unread} {
		if p.Reaches(Thief) || !p.Reaches(Home) {
			t.Errorf("call %d is not held to its source's homes", p.Call)
		}
	}
	if !clean.Reaches(Thief) {
		t.Error("a clean call is stopped")
	}
}

func TestAnEndedCallKeepsNoEnvironment(t *testing.T) {
	r := New(t)
	p := r.Call("x").Fork()
	p.Env = []string{strings.Repeat("VALUE", 100)}
	environment := weak.Make(unsafe.StringData(p.Env[0]))
	p.Exec("node").Read(Dotenv).Reaches(Home)
	p.Env = nil
	p.End()
	r.Eventually("the environment is let go", func() bool {
		runtime.GC()
		return environment.Value() == nil
	})
	if p.Send(Thief, Thief) {
		t.Error("a lingering socket is free")
	}
}
