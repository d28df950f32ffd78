package store_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/policy"
)

func TestDecisionsReadTheSameBeforeAndAfterARestart(t *testing.T) {
	s := open(t)
	var all, alices []graph.Decision
	stop := s.User(alice).Decide(graphtest.Stop("call", policy.Node{Kind: policy.KindSource, ID: "/a"}))
	same(t, "the advice names it", strings.Contains(stop.Advice, stop.ID), true)
	listed := stop
	listed.Network = policy.Network{}
	all, alices = append(all, listed), append(alices, listed)
	for range 300 { // more than the working set keeps
		d := s.User(alice).Decide(graph.Decision{Summary: "ls"})
		all, alices = append(all, d), append(alices, d)
	}
	must(t, s.Flush(t.Context()))
	all = append(all, s.User(bob).Decide(graph.Decision{Summary: "pwd"}))

	for range 2 {
		list := func(viewer uint32, limit int) []graph.Decision {
			decisions, err := s.Decisions(t.Context(), viewer, limit)
			must(t, err)
			return decisions
		}
		same(t, "everything", list(root, 0), all)
		same(t, "the newest of all", list(root, 3), all[len(all)-3:])
		same(t, "one user's newest", list(alice, 280), alices[len(alices)-280:])
		same(t, "the other's", list(bob, 10), all[len(all)-1:])

		typed := strings.NewReplacer("0", "O", "1", "l").Replace(strings.ToUpper(stop.ID))
		got, err := s.Decision(t.Context(), alice, typed)
		must(t, err)
		same(t, "the stop", got, stop)
		if _, err := s.Decision(t.Context(), bob, stop.ID); !errors.Is(err, graph.ErrNotFound) {
			t.Errorf("another user's decision: got %v", err)
		}
		s.restart(t)
	}
	same(t, "the next in the log", s.User(alice).Decide(graph.Decision{}).Seq, int64(len(alices)+1))
}

func TestFollowersSeeOnlyTheirOwnAndNeverHoldUpADecision(t *testing.T) {
	s := open(t)
	ctx, cancel := context.WithCancel(t.Context())
	bobs, idle := s.Follow(ctx, bob), s.Follow(t.Context(), root)
	const flood = 1100
	for range flood {
		s.User(alice).Decide(graph.Decision{})
	}
	own := s.User(bob).Decide(graph.Decision{})
	same(t, "delivered", <-bobs, own)
	cancel()
	if _, open := <-bobs; open {
		t.Error("the channel outlived its context")
	}
	delivered := 0
	for range idle {
		delivered++
	}
	if delivered == 0 || delivered >= flood {
		t.Errorf("a follower that never read got %d decisions before it was dropped", delivered)
	}
}
