package store_test

import (
	"reflect"
	"strconv"
	"syscall"
	"testing"
	"time"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/secrets/detect"
	"vigil/internal/store"
	"vigil/policy"
)

const root, alice, bob uint32 = 0, 1000, 1001

// fixture is a durable Store with its graph.
type fixture struct {
	*store.Store
	graph *graph.Graph
	dir   string
}

func open(t testing.TB) *fixture {
	t.Helper()
	return openIn(t, t.TempDir())
}

func openIn(t testing.TB, dir string) *fixture {
	t.Helper()
	s := &fixture{dir: dir}
	s.reopen(t)
	t.Cleanup(func() { s.shut(t) })
	return s
}

func (s *fixture) reopen(t testing.TB) {
	t.Helper()
	var err error
	s.graph, err = graph.Start(graph.Options{Dir: s.dir, Lib: graphtest.Lib(t)})
	must(t, err)
	if _, timed := t.(*testing.B); !timed { // a benchmark starts as the daemon does
		must(t, s.graph.Started(t.Context()))
	}
	finder, err := detect.NewFinder(detect.Tables{})
	must(t, err)
	s.Store, err = store.Open(t.Context(), s.graph, store.Options{Dir: s.dir, Finder: finder})
	must(t, err)
}

func (s *fixture) shut(t testing.TB) {
	t.Helper()
	must(t, s.Close())
	must(t, s.graph.Close())
}

func (s *fixture) restart(t testing.TB) {
	t.Helper()
	s.shut(t)
	s.reopen(t)
	s.await(t)
}

// await waits until the graph takes queries.
func (s *fixture) await(t testing.TB) {
	t.Helper()
	eventually(t, "the graph is up", func() bool { return s.Health().Down == nil })
}

// signal sends the store's own server a signal.
func (s *fixture) signal(t testing.TB, sig syscall.Signal) {
	t.Helper()
	pid := s.graph.Status().PID
	if pid == 0 {
		t.Fatal("there is no server")
	}
	must(t, syscall.Kill(pid, sig))
}

func learn(t testing.TB, u *store.User, from store.Origin, values ...string) policy.Source {
	t.Helper()
	var found []detect.Found
	for i, value := range values {
		found = append(found, detect.Found{Name: "KEY" + strconv.Itoa(i), Value: value, Homes: []string{"issuer.example"}})
	}
	source, err := u.Learn(from, found)
	must(t, err)
	return source
}

func knows(u *store.User, value string) bool { return len(u.Index().Find("x "+value+" y")) > 0 }

func sourceIDs(u *store.User, value string) (ids []string) {
	for _, source := range u.SourcesOf(u.Index().Print(value).ID) {
		ids = append(ids, source.ID)
	}
	return ids
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
