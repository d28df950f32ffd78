package web

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/api"
	"vigil/internal/store"
	"vigil/internal/views/backend"
	"vigil/policy"
)

const dev = 1000

var asDev = visit{Peer: api.Peer{UID: dev}, of: dev}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t testing.TB, g *graph.Graph) *Server {
	mem, err := store.Open(t.Context(), g, store.Options{})
	must(t, err)
	t.Cleanup(func() { _ = mem.Close() })
	return New(Daemon{Memory: mem, Graph: g, Decisions: &backend.Decisions{Store: mem}})
}

// searchAll goes on to the end of the log, as the page does.
func searchAll(t testing.TB, s *Server, q search) (seqs []int64) {
	for {
		f, err := s.decisions(t.Context(), asDev, q)
		must(t, err)
		for _, d := range f.Decisions {
			seqs = append(seqs, d.Seq)
		}
		if q.Before = f.Next; f.Next == 0 {
			return seqs
		}
	}
}

func TestASearchFindsEachDecisionOnceAndInOrder(t *testing.T) {
	const total = stretch + 437
	s := serve(t, graphtest.Start(t))
	for n := 1; n <= total; n++ {
		d := graph.Decision{Layer: policy.LayerHook, Summary: fmt.Sprintf("Curl \xff#%d#", n), Ruling: policy.Ruling{Verdict: policy.Allow}}
		if n%7 == 0 {
			d.Verdict, d.Sources = policy.Deny, []string{"/shop/.env"}
		}
		s.daemon.Memory.User(dev).Decide(d)
		if n%100 == 0 {
			s.daemon.Memory.User(dev + 1).Decide(d)
		}
	}
	must(t, s.daemon.Memory.Flush(t.Context()))
	for _, c := range []struct {
		search
		wanted func(n int64) bool
	}{
		{search{}, func(int64) bool { return true }},
		{search{Verdict: "stops"}, func(n int64) bool { return n%7 == 0 }},
		{search{Source: "/shop/.env", After: 700}, func(n int64) bool { return n%7 == 0 && n > 700 }},
		{search{Text: " #100#  cURL "}, func(n int64) bool { return n == 100 }},
		{search{After: total - 300}, func(n int64) bool { return n > total-300 }},
		{search{After: total}, func(int64) bool { return false }},
		{search{Layer: policy.LayerDNS}, func(int64) bool { return false }},
	} {
		var want []int64
		for n := int64(total); n > 0; n-- {
			if c.wanted(n) {
				want = append(want, n)
			}
		}
		if got := searchAll(t, s, c.search); !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", c.search, got, want)
		}
	}
}

func TestASearchCrossesAGapInTheLogQuickly(t *testing.T) {
	g := graphtest.Start(t)
	want := []int64{3_000_000, 1_000_000}
	for _, seq := range want {
		must(t, g.Write(t.Context(), graph.Entry{UID: dev, Record: graph.Decision{ID: fmt.Sprint(seq), Seq: seq, Time: time.Now()}}))
	}
	if got := searchAll(t, serve(t, g), search{}); !slices.Equal(got, want) || g.Status().Reads > 100 {
		t.Errorf("got %v in %d queries, want %v", got, g.Status().Reads, want)
	}
}

func TestALongSessionComesInPages(t *testing.T) {
	s := serve(t, graphtest.Start(t))
	var want, got []string
	for n := range 2*pageSize + 3 {
		want = append(want, fmt.Sprint("call-", n))
		s.daemon.Memory.User(dev).Record(graph.Call{ID: want[n], Session: "long", Time: time.Now().Add(time.Duration(n) * time.Second)})
	}
	must(t, s.daemon.Memory.Flush(t.Context()))
	for at, more := (paging{ID: "long"}), true; more; at.Page++ {
		page, err := s.session(t.Context(), asDev, at)
		must(t, err)
		for _, activity := range slices.Backward(page.Calls) {
			got = slices.Insert(got, 0, activity.Call.ID)
		}
		more = page.More
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for call, want := range map[string]uint16{"call-2": 2, "call-3": 1, "call-102": 0, "pruned": 0} {
		if page, err := s.session(t.Context(), asDev, paging{ID: "long", Call: call}); err != nil || page.Page != want {
			t.Errorf("%s is on page %d (%v), want %d", call, page.Page, err, want)
		}
	}
	if _, err := s.session(t.Context(), visit{Peer: api.Peer{UID: dev + 1}, of: dev + 1}, paging{ID: "long"}); err == nil {
		t.Error("another user sees the session")
	}
}

func TestAStopCanBeReadWhileTheGraphIsDown(t *testing.T) {
	g := graphtest.Start(t)
	s := serve(t, g)
	stop := s.daemon.Memory.User(dev).Decide(graphtest.Stop("call"))
	must(t, s.daemon.Memory.Flush(t.Context()))
	must(t, g.Close())
	if seqs := searchAll(t, s, search{}); len(seqs) != 1 {
		t.Errorf("listed %v", seqs)
	}
	if page, err := s.decision(t.Context(), asDev, byID{stop.ID}); err != nil || !slices.Contains(page.Decision.Cuts, "deny the call") {
		t.Errorf("got %+v, %v", page, err)
	}
}

// BenchmarkMillionNodes times what each page asks of a graph of a million nodes.
func BenchmarkMillionNodes(b *testing.B) {
	g := graphtest.Start(b)
	graphtest.Seed(b, g, dev, 1_000_000)
	const source = "/home/dev/shop/.env"
	entries := []graph.Entry{{UID: dev, Record: graph.Value{ID: "v", Sources: []string{source}}}}
	for n := range 5000 {
		entries = append(entries,
			graph.Entry{UID: dev, Record: graph.Access{Process: fmt.Sprintf("seed-%dp0", n), Path: source}},
			graph.Entry{UID: dev, Record: graph.Read{Call: fmt.Sprintf("seed-%dc1", n), Values: []string{"v"}}})
	}
	s, ctx := serve(b, g), b.Context()
	must(b, g.Write(ctx, entries...))
	for _, page := range []struct {
		name string
		ask  func() (any, error)
	}{
		{"decisions", func() (any, error) { return s.decisions(ctx, asDev, search{}) }},
		{"search-to-the-end", func() (any, error) { return searchAll(b, s, search{Text: "nowhere"}), nil }},
		{"decision", func() (any, error) { return s.decision(ctx, asDev, byID{graphtest.SeededID(17)}) }},
		{"sessions", func() (any, error) { return s.sessions(ctx, asDev, paging{}) }},
		{"session", func() (any, error) { return s.session(ctx, asDev, paging{ID: "seed-17"}) }},
		{"readers", func() (any, error) { return g.Readers(ctx, dev, source, source, pageSize) }},
	} {
		b.Run(page.name, func(b *testing.B) {
			for b.Loop() {
				_, err := page.ask()
				must(b, err)
			}
		})
	}
}
