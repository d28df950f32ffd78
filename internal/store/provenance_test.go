package store_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"vigil/graph"
	"vigil/internal/store"
	"vigil/policy"
)

// copies has a secret copied from file to file by one call after another, and returns the path from the last file.
func copies(u *store.User, count int) (last policy.Path, labels []string) {
	last = policy.Path{Source: policy.Source{ID: "/shop/.env"}, Carries: true}
	for i := range count {
		call, file := fmt.Sprint("call ", i), fmt.Sprint("/copy ", i)
		last.Via = append(last.Via, policy.Node{Kind: policy.KindCall, ID: call, Label: call})
		last.Hop, last.Via = u.RecordWay(last), []policy.Node{{Kind: policy.KindFile, ID: file, Label: file}}
		labels = append(labels, call, file)
	}
	return last, labels
}

func stopOn(u *store.User, path policy.Path) graph.Decision {
	outcome := policy.Decide(policy.Facts{Layer: policy.LayerSocket, Paths: []policy.Path{path}, To: []policy.Destination{{Host: "thief.example"}}})
	return u.Decide(graph.Decision{Layer: policy.LayerSocket, To: outcome.To, Ruling: outcome.Ruling})
}

// steps follows a network of one path from its source to its socket.
func steps(n policy.Network) (labels []string) {
	for at := 0; at != 1; labels = append(labels, n.Nodes[at].Label) {
		at = n.Edges[slices.IndexFunc(n.Edges, func(e policy.Edge) bool { return e.From == at })].To
	}
	return labels[1 : len(labels)-2]
}

func TestTheGraphRemembersTheWholeWay(t *testing.T) {
	s := open(t)
	path, want := copies(s.User(alice), 100)
	id := stopOn(s.User(alice), path).ID
	for _, when := range []string{"at once", "after a restart"} {
		d, err := s.Decision(t.Context(), alice, id)
		must(t, err)
		same(t, when, []any{steps(d.Network), d.Network.Short}, []any{want, false})
		s.restart(t)
	}

	theirs, err := s.Decision(t.Context(), bob, stopOn(s.User(bob), path).ID)
	must(t, err)
	same(t, "for another user", []any{steps(theirs.Network), theirs.Network.Short}, []any{want[len(want)-1:], true})
}

func TestAWayPastTheLimitKeepsItsLastSteps(t *testing.T) {
	s := open(t)
	path, want := copies(s.User(alice), 600)
	must(t, s.Flush(t.Context()))
	d, err := s.Decision(t.Context(), alice, stopOn(s.User(alice), path).ID)
	must(t, err)
	got := steps(d.Network)
	same(t, "the last thousand", []any{got[max(0, len(got)-1000):], d.Network.Short}, []any{want[len(want)-1000:], true})
}

func TestWithTheGraphDownTheVerdictStandsAndSaysThatItIsShort(t *testing.T) {
	s := open(t)
	u := s.User(alice)
	s.signal(t, syscall.SIGSTOP)
	path, want := copies(u, 3)
	id := stopOn(u, path).ID
	eventually(t, "health shows it", func() bool { return s.Health().Down != nil })
	d, err := s.Decision(t.Context(), alice, id)
	s.signal(t, syscall.SIGCONT)
	must(t, err)
	same(t, "while it is down", []any{d.Verdict, steps(d.Network), d.Network.Short}, []any{policy.Deny, want[len(want)-1:], true})
	eventually(t, "the way is whole again", func() bool {
		d, err := s.Decision(t.Context(), alice, id)
		return err == nil && !d.Network.Short && slices.Equal(steps(d.Network), want)
	})
}
