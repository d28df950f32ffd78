package gate_test

import (
	"strings"
	"testing"

	. "vigil/correlate/correlatetest" //nolint:revive // as in gate_test.go
	"vigil/internal/api"
	"vigil/policy"
)

func TestAHeldSocketGoesByTheAnswer(t *testing.T) {
	for choice, want := range map[api.Choice]bool{api.ChoiceOnce: true, api.ChoiceBlock: false} {
		t.Run(string(choice), func(t *testing.T) {
			r := New(t)
			answer := r.Attend()
			p := r.Call("x").Read(Dotenv)
			first, second := p.Dial("localhost", "http://"+Thief+"/"), p.Dial("localhost", "http://"+Thief+"/")
			if !p.Reaches(Home) || len(first)+len(second) > 0 {
				t.Fatal("the question held up another host, or did not hold its own")
			}
			answer(choice)
			if <-first != want || <-second != want {
				t.Errorf("let through: %v", !want)
			}
			if asked := r.Decisions()[0]; asked.Verdict != policy.Ask || asked.To.Name() != Thief {
				t.Errorf("recorded %+v", asked)
			}
		})
	}
}

func TestAStopAfterItsCallHasEndedNamesItsProgram(t *testing.T) {
	for name, try := range map[string]func(*Process) bool{
		"a lookup": func(p *Process) bool { return p.Resolves(Thief) },
		"a packet": func(p *Process) bool { return p.Send(Thief, Thief) },
	} {
		t.Run(name, func(t *testing.T) {
			r := New(t)
			p := r.Call("x").Run("uploader").Read(Dotenv)
			p.End()
			if try(p) {
				t.Fatal("it got through")
			}
			if reason := r.Decisions()[0].Reason; !strings.Contains(reason, "uploader") {
				t.Error(reason)
			}
		})
	}
}
