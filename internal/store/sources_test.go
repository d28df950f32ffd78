package store_test

import (
	"crypto/rand"
	"strings"
	"syscall"
	"testing"

	"vigil/graph"
	"vigil/internal/store"
	"vigil/policy"
)

func TestRotatedSecretStaysAFingerprint(t *testing.T) {
	s := open(t)
	old, fresh := rand.Text(), rand.Text()
	learn(t, s.User(alice), store.Origin{SourceID: "/shop/.env", Named: []string{"old.example"}}, old)
	source := learn(t, s.User(alice), store.Origin{SourceID: "/shop/.env", Label: ".env", Named: []string{"new.example"}}, fresh, fresh)
	same(t, "the source", source, policy.Source{
		ID: "/shop/.env", Label: ".env", Named: []string{"new.example"},
		Secrets: []policy.Secret{{ID: s.User(alice).Index().Print(fresh).ID, Name: "KEY0", Homes: []string{"issuer.example"}}},
	})

	s.restart(t)
	u := s.User(alice)
	same(t, "sources after a restart", u.Sources(), []policy.Source{source})
	same(t, "secrets listed once the file is gone", learn(t, u, store.Origin{SourceID: source.ID}).Secrets, nil)
	for _, value := range []string{old, fresh} {
		same(t, "known", knows(u, value), true)
		same(t, "its sources", sourceIDs(u, value), []string{source.ID})
	}
}

func TestAValueBelongsToTheSourcesThatHoldItNow(t *testing.T) {
	u := open(t).User(alice)
	secret, blob := rand.Text(), rand.Text()
	learn(t, u, store.Origin{}, secret)
	same(t, "seen in output", sourceIDs(u, secret), []string{"value:" + u.Index().Print(secret).ID})
	learn(t, u, store.Origin{SourceID: "/a"}, secret)
	learn(t, u, store.Origin{SourceID: "/b"}, secret)
	learn(t, u, store.Origin{}, secret)
	same(t, "saved in two files", sourceIDs(u, secret), []string{"/a", "/b"})
	learn(t, u, store.Origin{SourceID: "/a"})
	same(t, "taken out of one", sourceIDs(u, secret), []string{"/b"})
	learn(t, u, store.Origin{From: []string{"/b"}}, blob)
	same(t, "a blob", sourceIDs(u, blob), []string{"/b"})
}

func TestKnownThingsCostNoQueryAndNoWrite(t *testing.T) {
	s := open(t)
	u, secret, file := s.User(alice), rand.Text(), graph.File{ID: "/a", Source: true}
	learn(t, u, store.Origin{SourceID: "/a"}, secret)
	must(t, u.PutFiles(file))
	must(t, s.Flush(t.Context()))
	before := s.Health()

	learn(t, u, store.Origin{SourceID: "/a"}, secret)
	learn(t, u, store.Origin{}, secret)
	must(t, u.PutFiles(file))
	must(t, u.DropFiles("/unknown"))
	u.UseApprovals([]string{"/a"}, "ci.example")
	u.Provenance(t.Context(), nil)
	must(t, s.Flush(t.Context()))
	same(t, "health", s.Health(), before)

	u.Record(graph.Call{ID: "ls"})
	u.Decide(graph.Decision{Call: "ls"})
	must(t, s.Flush(t.Context()))
	same(t, "queries", s.Health().Queries, before.Queries)
}

func TestProvenanceComesFromTheGraphOrElseTheWorkingSet(t *testing.T) {
	s := open(t)
	secret := rand.Text()
	source := learn(t, s.User(alice), store.Origin{SourceID: "/shop/.env", Call: "first"}, secret)
	id := source.Secrets[0].ID
	s.User(alice).Record(graph.Call{ID: "cat", Tool: "Bash", Summary: "cat .env"})
	s.User(alice).Record(graph.Read{Call: "cat", Values: []string{id}})
	s.restart(t)

	u := s.User(alice)
	provenance := func() map[string][]policy.Path { return u.Provenance(t.Context(), []string{id, id, "unknown"}) }
	readBy := func(call, label string) map[string][]policy.Path {
		return map[string][]policy.Path{id: {{Source: source, Carries: true, Via: []policy.Node{
			{Kind: policy.KindCall, ID: call, Label: label}, {Kind: policy.KindValue, ID: id, Label: "KEY0"},
		}}}}
	}
	var got map[string][]policy.Path
	eventually(t, "the graph answers in time", func() bool {
		got = provenance()
		return strings.Contains(got[id][0].Via[0].Label, "cat")
	})
	same(t, "from the graph", got, readBy("cat", "Bash: cat .env"))

	s.signal(t, syscall.SIGSTOP)
	defer s.signal(t, syscall.SIGCONT)
	u.Record(graph.Read{Call: "later", Values: []string{id}})
	same(t, "with the graph hung", provenance(), readBy("later", "an earlier call"))
	eventually(t, "health shows it", func() bool { return s.Health().Down != nil })
}

func TestUsersShareNoFingerprints(t *testing.T) {
	s := open(t)
	secret := rand.Text()
	id := learn(t, s.User(alice), store.Origin{SourceID: "/shared/.env"}, secret).Secrets[0].ID
	s.restart(t)
	other := s.User(bob)
	same(t, "known to another", knows(other, secret), false)
	same(t, "hashed alike", other.Index().Print(secret).ID == id, false)
	same(t, "sources", len(other.Sources()), 0)
	same(t, "paths", len(other.Provenance(t.Context(), []string{id})), 0)
}

func TestAPieceGoesWhereItsSecretDoes(t *testing.T) {
	s := open(t)
	u, secret, planted := s.User(alice), rand.Text(), rand.Text()
	early, late := secret[:16], secret[4:]
	learn(t, u, store.Origin{}, early, planted)
	learn(t, u, store.Origin{SourceID: "/a"}, secret, rand.Text())
	learn(t, u, store.Origin{From: store.PieceOf(u.Index().ID(secret))}, late)
	learn(t, u, store.Origin{SourceID: "/agents", ByAgent: map[string]bool{u.Index().ID(planted + "X"): true}}, planted+"X")

	s.restart(t)
	u = s.User(alice)
	same(t, "inside what an agent wrote", sourceIDs(u, planted), []string{"value:" + u.Index().ID(planted)})
	for _, piece := range []string{early, late} {
		same(t, "its sources", sourceIDs(u, piece), []string{"/a"})
		same(t, "its paths", u.PathsOf(u.Index().ID(piece)), u.PathsOf(u.Index().ID(secret)))
	}
	learn(t, u, store.Origin{SourceID: "/a"})
	learn(t, u, store.Origin{SourceID: "/b"}, secret)
	same(t, "once the secret has moved", sourceIDs(u, late), []string{"/b"})
}
