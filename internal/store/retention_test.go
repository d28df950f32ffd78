package store_test

import (
	"context"
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/store"
)

func TestFactsOutliveHistory(t *testing.T) {
	s := open(t)
	u, secret, old := s.User(alice), rand.Text(), graphtest.Stop("old")
	learn(t, u, store.Origin{SourceID: "/a", Call: "old"}, secret)
	must(t, u.PutFiles(graph.File{ID: "/out", Derived: []graph.Derivation{{Source: "/a"}}}))
	s.approve(t, graph.Approval{Host: "ci.example"})
	old.ID, old.Time = "aaaaaaaa", time.Now().AddDate(0, 0, -40)
	must(t, s.graph.Write(t.Context(), graph.Entry{UID: alice, Record: old}))
	stop := u.Decide(graphtest.Stop("new"))
	for n := range 1500 {
		u.Record(graph.Process{ID: strconv.Itoa(n), Call: "new"})
	}
	must(t, s.Flush(t.Context()))
	facts, err := s.graph.Facts(t.Context())
	must(t, err)

	pruned, err := s.graph.Prune(t.Context(), graph.Retention{Nodes: 1000})
	must(t, err)
	if pruned.Excess < 600 || pruned.Excess > 620 {
		t.Errorf("pruned %+v of 1,500 processes to make room", pruned)
	}
	_, err = s.graph.Decision(t.Context(), alice, old.ID)
	must(t, err) // the flood paid for itself

	s.SetRetention(store.Retention{})
	s.SetRetention(store.Retention{Age: 30 * 24 * time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go s.Retain(ctx)
	eventually(t, "the old decision is gone", func() bool {
		_, err := s.graph.Decision(t.Context(), alice, old.ID)
		return err != nil
	})
	kept, err := s.graph.Decision(t.Context(), alice, stop.ID)
	must(t, err)
	same(t, "the new decision", kept, stop)
	after, err := s.graph.Facts(t.Context())
	must(t, err)
	same(t, "facts", after, facts)
}
