package gate_test

import (
	"testing"

	. "vigil/correlate/correlatetest" //nolint:revive // the rig's words are the tests' vocabulary
	"vigil/policy"
)

func TestCanonicalNames(t *testing.T) {
	const edge = "pay.edge.example"
	r := New(t)
	p := r.Call("x").Read(Dotenv)
	if p.Resolves(edge) {
		t.Error("a name that no home leads to was looked up")
	}
	if !p.ResolvesAlias(Home, edge) || !p.Send(edge, edge) || !p.Resolves(edge) || p.Send(Thief, edge) {
		t.Error("a home's canonical name must work, and at its own address alone")
	}

	// A stranger's alias neither gains a home's rights nor takes them away.
	p = r.Call("y")
	p.ResolvesAlias(Thief, Home)
	if p.Read(Dotenv); p.Send(Home, Thief) || !p.Reaches(Home) {
		t.Error("a stranger's alias of a home changed a verdict")
	}
}

func TestRefusedQUICIsQuietOnlyAtAnAllowedHost(t *testing.T) {
	r := New(t)
	p := r.Call("x").Read(Dotenv)
	stops := func() (n int) {
		p.Send(Home, Home) // behind the datagram in the call's queue
		for _, d := range r.Decisions() {
			if d.Verdict == policy.Deny {
				n++
			}
		}
		return n
	}
	p.Resolves(Home)
	if p.SendQUIC(Home); stops() != 0 {
		t.Error("a datagram to a home was logged as a stop")
	}
	p.SendQUIC(Thief)
	r.Eventually("a datagram to a stranger is logged", func() bool { return stops() == 1 })
}
