package gate_test

import (
	"strings"
	"testing"

	. "vigil/correlate/correlatetest" //nolint:revive // the rig's words are the tests' vocabulary
	"vigil/policy"
)

func TestWhereAnExposedProcessGets(t *testing.T) {
	for _, row := range []struct {
		name string
		want bool
		try  func(*Rig, *Process) bool
	}{
		{"its home", true, func(_ *Rig, p *Process) bool { return p.Reaches(Home) }},
		{"a stranger's name", false, func(_ *Rig, p *Process) bool { return p.Resolves(Thief) }},
		{"a stranger's address", false, func(_ *Rig, p *Process) bool { return p.Send(Thief, Thief) }},
		{"a home's name at a stranger's address", false, func(_ *Rig, p *Process) bool { return p.Send(Thief, Home) }},
		{"another site at a home's address", false, func(_ *Rig, p *Process) bool { return p.Resolves(Home) && p.Send(Home, Thief) }},
		{"a local server", true, func(_ *Rig, p *Process) bool { return p.Send("localhost", "localhost") }},
		{"its home through a local proxy", true, func(_ *Rig, p *Process) bool { return p.Send("localhost", "http://"+Home+"/") }},
		{"a stranger through a local proxy", false, func(_ *Rig, p *Process) bool { return p.Send("localhost", "http://"+Thief+"/") }},
		{"an approved host, again and again", true, func(r *Rig, p *Process) bool {
			r.ApproveOnce(Thief)
			first := p.Reaches(Thief)
			return p.Reaches(Thief) && first
		}},
		{"that host in a second call", false, func(r *Rig, p *Process) bool {
			r.ApproveOnce(Thief)
			return !p.Reaches(Thief) || r.Call("y").Read(Dotenv).Reaches(Thief)
		}},
		{"a deputy, as a carrier", false, func(r *Rig, p *Process) bool { return p.Run("tmux " + r.Secret).MayHandOver() }},
		{"a deputy, with no secret of its own", true, func(_ *Rig, p *Process) bool { return p.Run("tmux").MayHandOver() }},
		{"a stranger, once the call has ended", false, func(_ *Rig, p *Process) bool {
			p.End()
			return p.Send(Thief, Thief)
		}},
	} {
		t.Run(row.name, func(t *testing.T) {
			r := New(t)
			if got := row.try(r, r.Call("x").Read(Dotenv)); got != row.want {
				t.Errorf("got through: %v", got)
			}
		})
	}
}

func TestOneCauseIsOneDecisionWithNoSecretInIt(t *testing.T) {
	r := New(t)
	p := r.Call("x").Run("nc").Read(Dotenv)
	for range 3 {
		p.Resolves(Thief)
		p.Resolves(strings.ToLower(r.Secret) + "." + Thief)
	}
	decisions := r.Decisions()
	if len(decisions) != 2 {
		t.Fatalf("%d decisions", len(decisions))
	}
	for _, d := range decisions {
		if d.Verdict != policy.Deny || d.Flow != 2 || strings.Contains(strings.ToUpper(d.Reason+d.To.Host), r.Secret) {
			t.Errorf("%s, flow %d: %s", d.Verdict, d.Flow, d.Reason)
		}
	}
}
