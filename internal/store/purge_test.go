package store_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/store"
	"vigil/policy"
)

// tell puts a text in every place where a user's words are kept, and returns the decision among them.
func tell(t testing.TB, u *store.User, text string) graph.Decision {
	t.Helper()
	to, via := policy.Destination{Host: text + ".example"}, []policy.Node{{Kind: policy.KindFile, ID: "/" + text, Label: text}}
	for _, record := range []graph.Record{
		graph.Session{ID: "s", Client: text, Cwd: "/" + text},
		graph.Call{ID: "c", Session: "s", Tool: text, Subagent: text, Summary: "echo " + text},
		graph.Process{ID: "p", Call: "c", Exe: "/" + text, Argv: "echo " + text, Package: text, Event: text},
		graph.Access{Process: "p", Path: "/" + text, Write: true},
		graph.Connect{Process: "p", To: to},
		graph.Contains{Call: "c", Argument: text, Values: []string{"v"}},
	} {
		u.Record(record)
	}
	must(t, u.PutFiles(graph.File{
		ID: "file:1", Path: "/" + text, Name: "/" + text, Derived: []graph.Derivation{{Source: "/.env", Via: via}},
	}))
	learn(t, u, store.Origin{SourceID: "/.env", Label: text})
	return u.Decide(graph.Decision{Call: "c", Tool: text, Summary: "echo \x00" + text, To: to, Ruling: policy.Ruling{
		Verdict: policy.Deny, Reason: text, Redact: []string{"", text}, Signals: []policy.Signal{{Detail: text}},
		Astray: policy.Deviation{Label: text, Why: text}, Network: policy.Network{Nodes: via},
	}})
}

// holding lists the files of the state folder that have the text in them.
func (s *fixture) holding(text string) (files []string) {
	_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error { // files come and go meanwhile
		if err == nil && entry.Type().IsRegular() {
			if data, err := os.ReadFile(path); err != nil || strings.Contains(string(data), text) {
				files = append(files, path)
			}
		}
		return nil
	})
	return files
}

type storeFunc func() error

func (f storeFunc) Purge(context.Context, uint32) error { return f() }

func (s *fixture) purge(t testing.TB, others ...store.Purgeable) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var purging sync.WaitGroup
	purging.Go(func() { s.Purge(ctx, others...) })
	return func() {
		cancel()
		purging.Wait()
	}
}

func (s *fixture) awaitPurge(t testing.TB, known int) {
	t.Helper()
	eventually(t, fmt.Sprint("history is purged of ", known, " values"), func() bool {
		purged, err := s.graph.Purged(t.Context())
		return err == nil && purged == known
	})
}

func TestARecognisedSecretIsNeverStoredOrTapped(t *testing.T) {
	s, token := open(t), "ghp_"+rand.Text()+strings.ToLower(rand.Text()[:10])
	var tapped strings.Builder
	s.Tap(func(e graph.Entry) { fmt.Fprint(&tapped, e) })
	tell(t, s.User(alice), token)
	must(t, s.Flush(t.Context()))
	same(t, "files with the token", s.holding(token), nil)
	if got := tapped.String() + s.Mask("cannot open /"+token); strings.Contains(got, token) || !fingerprint.HasMarker(tapped.String()) {
		t.Errorf("exported: %s", got)
	}
}

func TestALearnedValueIsPurged(t *testing.T) {
	s, secret, others := open(t), rand.Text(), rand.Text()
	u := s.User(alice)
	decision, bobs := tell(t, u, secret), tell(t, s.User(bob), others)
	must(t, u.Keep(graph.Habits{ID: "/shop", Seen: []string{secret + ".example"}}))
	must(t, u.PutFiles(graph.File{ID: "file:2", Path: "/dropped/" + secret}))
	must(t, s.Flush(t.Context()))
	must(t, u.DropFiles("file:2"))
	if files := s.holding(secret); len(files) < 2 {
		t.Fatalf("only %q hold the value before it is learned", files)
	}
	stop := s.purge(t)
	s.awaitPurge(t, 0)

	learn(t, u, store.Origin{}, secret, others)
	s.awaitPurge(t, 2)
	stop()
	eventually(t, "the old journal is gone", func() bool { return s.holding(secret) == nil })
	want := graph.Masker(u.Mask).Decision(decision)
	recent, err := s.Decision(t.Context(), alice, decision.ID)
	must(t, err)
	same(t, "the decision in memory", recent, want)

	s.restart(t)
	stored, err := s.Decision(t.Context(), alice, decision.ID)
	must(t, err)
	same(t, "the stored decision", []any{stored.Summary, stored.Redact, stored.Signals, stored.Network.Nodes},
		[]any{"echo \x00" + fingerprint.Marker, []string{"", fingerprint.Marker}, want.Signals, want.Network.Nodes})
	same(t, "the file", s.User(alice).Files()[0].Path, "/"+fingerprint.Marker)
	stored, err = s.Decision(t.Context(), bob, bobs.ID)
	must(t, err)
	same(t, "another user's decision", stored.Reason, others)
}

func TestAPurgeThatIsCutShortGoesOnAfterARestart(t *testing.T) {
	s, secret := open(t), rand.Text()
	tell(t, s.User(alice), secret)
	learn(t, s.User(alice), store.Origin{}, secret)
	stop := s.purge(t, storeFunc(func() error { return errors.New("the disk is full") }))
	eventually(t, "the failure shows", func() bool { return s.Health().Purge != nil })
	stop()

	s.restart(t)
	var passes atomic.Int32
	counted := storeFunc(func() error {
		passes.Add(1)
		return nil
	})
	stop = s.purge(t, counted)
	s.awaitPurge(t, 1)
	stop()
	same(t, "passes", passes.Load(), 1)
	eventually(t, "no file holds the value", func() bool { return s.holding(secret) == nil })
}

func TestAPurgeOutlastsTheServer(t *testing.T) {
	s, secret := open(t), rand.Text()
	tell(t, s.User(alice), secret)
	must(t, s.Flush(t.Context()))
	learn(t, s.User(alice), store.Origin{}, secret)
	var once sync.Once
	defer s.purge(t, storeFunc(func() (err error) {
		once.Do(func() { err = syscall.Kill(s.graph.Status().PID, syscall.SIGKILL) })
		return err
	}))()
	s.awaitPurge(t, 1)
	eventually(t, "no file holds the value", func() bool { return s.holding(secret) == nil })
}

func TestManyValuesShareAPass(t *testing.T) {
	const values = 1000
	s := open(t)
	graphtest.Seed(t, s.graph, alice, 3000)
	var passes atomic.Int32
	u := s.User(alice)
	defer s.purge(t, storeFunc(func() error {
		passes.Add(1)
		return nil
	}))()
	for range values {
		learn(t, u, store.Origin{}, rand.Text())
	}
	s.awaitPurge(t, u.Index().Len())
	if passes.Load() > values/20 {
		t.Errorf("%d passes for %d values", passes.Load(), values)
	}
}
