package store_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/store"
	"vigil/policy"
)

// TestAcknowledgedFactsSurviveKill runs itself as a daemon that prints each
// secret once it has been learned and approved, and kills that in mid-stride.
func TestAcknowledgedFactsSurviveKill(t *testing.T) {
	const variable = "VIGIL_TEST_STATE"
	if dir := os.Getenv(variable); dir != "" {
		s := openIn(t, dir)
		for {
			secret := rand.Text()
			id := learn(t, s.User(alice), store.Origin{}, secret).Secrets[0].ID
			_, err := s.Approve(t.Context(), graph.Approval{UID: alice, Host: "ci.example", Sources: []string{id}})
			must(t, err)
			fmt.Println(s.graph.Status().PID, secret)
		}
	}
	graphtest.Lib(t)
	dir := t.TempDir()
	var acknowledged []string
	for _, after := range []int{1, 30, 170, 400} {
		daemon := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		daemon.Env = append(os.Environ(), variable+"="+dir)
		output, err := daemon.StdoutPipe()
		must(t, err)
		must(t, daemon.Start())
		var server int
		for lines, n := bufio.NewScanner(output), 1; lines.Scan(); n++ {
			var secret string
			if _, err := fmt.Sscan(lines.Text(), &server, &secret); err != nil {
				t.Fatal(lines.Text())
			}
			if acknowledged = append(acknowledged, secret); n == after {
				must(t, daemon.Process.Kill())
			}
		}
		_ = daemon.Wait()
		eventually(t, "the server ends with its daemon", func() bool {
			stat, err := os.ReadFile("/proc/" + strconv.Itoa(server) + "/stat")
			return err != nil || bytes.Contains(stat, []byte(") Z "))
		})
	}
	u := openIn(t, dir).User(alice)
	for _, secret := range acknowledged {
		if !knows(u, secret) || u.Source(u.Index().Print(secret).ID).Approved == nil {
			t.Fatalf("lost one of %d acknowledged facts", len(acknowledged))
		}
	}
}

func TestFactsLearnedWhileTheGraphHangsAreSpooled(t *testing.T) {
	s := open(t)
	u, secret := s.User(alice), rand.Text()
	file := graph.File{ID: "/caf\xe9", Handle: "\x00\xff", Derived: []graph.Derivation{{Source: "/a", Via: []policy.Node{{ID: "c"}}}}}
	s.await(t)
	s.signal(t, syscall.SIGSTOP)
	learn(t, u, store.Origin{SourceID: "/a"}, secret)
	must(t, u.PutFiles(file, graph.File{ID: "/gone"}))
	must(t, u.DropFiles("/gone"))

	// What a power loss would leave: no graph data yet, and a torn, zeroed tail.
	crashed := t.TempDir()
	for name, tail := range map[string]string{"key": "", "spool": "\x00\x00\x01\x00torn" + strings.Repeat("\x00", 4096)} {
		data, err := os.ReadFile(filepath.Join(s.dir, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(crashed, name), append(data, tail...), 0o600))
	}
	s.signal(t, syscall.SIGKILL)

	for _, s := range []*fixture{s, openIn(t, crashed)} {
		must(t, s.Flush(t.Context()))
		eventually(t, "the spool is empty", func() bool { return size(t, s.dir, "spool") == 0 })
		s.restart(t)
		same(t, "known", knows(s.User(alice), secret), true)
		same(t, "files", s.User(alice).Files(), []graph.File{file})
	}
}

func size(t *testing.T, path ...string) int64 {
	t.Helper()
	info, err := os.Stat(filepath.Join(path...))
	must(t, err)
	return info.Size()
}

func TestAnOutageIsBoundedInMemoryAndOnDisk(t *testing.T) {
	s := open(t)
	u := s.User(alice)
	s.await(t)
	s.signal(t, syscall.SIGSTOP)
	const flood = 50_000
	for range flood {
		u.Record(graph.Session{ID: "busy"})
	}
	stop := u.Decide(graphtest.Stop("call"))
	if h := s.Health(); h.Dropped == 0 || h.Backlog >= flood {
		t.Errorf("after a flood: %+v", h)
	}

	files := make([]graph.File, 500)
	var first int64
	for round := range int64(60) {
		for i := range files {
			files[i] = graph.File{ID: strconv.Itoa(i), Ctime: round + 1}
		}
		must(t, u.PutFiles(files...))
		if round == 0 {
			first = size(t, s.dir, "spool")
		}
	}
	if last := size(t, s.dir, "spool"); last > 15*first {
		t.Errorf("the spool grew from %d to %d bytes for the same files", first, last)
	}

	s.signal(t, syscall.SIGCONT)
	must(t, s.Flush(t.Context()))
	s.restart(t)
	got, err := s.Decision(t.Context(), alice, stop.ID)
	must(t, err)
	same(t, "the stop", got, stop)
	same(t, "the last version", s.User(alice).Files()[0].Ctime, 60)
}

func TestConcurrentLearnersLoseNothing(t *testing.T) {
	s := open(t)
	secret := rand.Text()
	var learners sync.WaitGroup
	for n := range 16 {
		learners.Go(func() {
			u, id := s.User(alice), strconv.Itoa(n)
			source := learn(t, u, store.Origin{SourceID: id, Call: id}, secret)
			u.Decide(graphtest.Stop(id, u.Provenance(t.Context(), []string{source.Secrets[0].ID})[source.Secrets[0].ID][0].Via...))
		})
	}
	learners.Wait()
	s.restart(t)
	same(t, "sources", len(sourceIDs(s.User(alice), secret)), 16)
}

func TestStateHoldsNeitherSecretNorCopyOfTheKey(t *testing.T) {
	s := open(t)
	secret := rand.Text()
	learn(t, s.User(alice), store.Origin{SourceID: "/a", Call: "call"}, secret)
	must(t, s.Flush(t.Context()))
	key, err := os.ReadFile(filepath.Join(s.dir, "key"))
	must(t, err)
	must(t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == "key" {
			return err
		}
		data, err := os.ReadFile(path)
		for _, private := range []string{secret[:12], string(key), hex.EncodeToString(key)} {
			if bytes.Contains(data, []byte(private)) {
				t.Errorf("%s holds a secret", path)
			}
		}
		return err
	}))
	info, err := os.Stat(filepath.Join(s.dir, "key"))
	must(t, err)
	same(t, "the key's mode", info.Mode().Perm(), 0o600)
}

func TestALostKeyIsRefused(t *testing.T) {
	s := open(t)
	learn(t, s.User(alice), store.Origin{}, rand.Text())
	must(t, s.Close())
	must(t, os.Remove(filepath.Join(s.dir, "key")))
	if _, err := store.Open(t.Context(), s.graph, store.Options{Dir: s.dir}); err == nil || !strings.Contains(err.Error(), "is missing") {
		t.Errorf("got %v, want the missing key named", err)
	}
}
