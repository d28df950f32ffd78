package backup_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/secrets/detect"
	"vigil/internal/store"
	"vigil/internal/store/backup"
	"vigil/internal/store/statedir"
)

const uid = 1000

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The story of every fixture. It must never change.
var (
	secret  = fmt.Sprintf("%x", sha256.Sum256([]byte("not a secret")))
	derived = graph.File{ID: "/shop/out", Path: "/shop/out", Derived: []graph.Derivation{{Source: "/shop/.env", Carries: true}}}
)

func open(t *testing.T, dir string) *store.Store {
	t.Helper()
	m, err := store.Open(t.Context(), graphtest.StartIn(t, dir), store.Options{Dir: dir})
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

// tell plays the story, and returns a backup that was taken while its server ran.
func tell(t *testing.T) []byte {
	t.Helper()
	dir := t.TempDir()
	m := open(t, dir)
	u := m.User(uid)
	_, err := u.Learn(store.Origin{SourceID: "/shop/.env"}, []detect.Found{{Name: "KEY", Value: secret}})
	must(t, errors.Join(err, u.PutFiles(derived)))
	u.Decide(graphtest.Stop("call"))
	must(t, m.Flush(t.Context()))
	_, err = m.Approve(t.Context(), graph.Approval{UID: uid, Host: "ci.example", Sources: []string{"/shop/.env"}}) // still in the spool
	var archive bytes.Buffer
	must(t, errors.Join(err, backup.Write(&archive, dir)))
	return archive.Bytes()
}

// TestEveryFormatOpens restores a backup in each format that was ever released, and
// a new one. After graph.Format is raised it writes the new fixture, and fails once.
func TestEveryFormatOpens(t *testing.T) {
	archives := map[string][]byte{"new": tell(t)}
	for format := 1; format <= graph.Format; format++ {
		fixture := fmt.Sprintf("testdata/format-%d.tar.gz", format)
		data, err := os.ReadFile(fixture)
		if errors.Is(err, fs.ErrNotExist) && format == graph.Format {
			must(t, os.WriteFile(fixture, archives["new"], 0o644))
			t.Fatalf("commit %s, which was missing", fixture)
		}
		must(t, err)
		archives[fixture] = data
	}
	for name, archive := range archives {
		// Each of the two copies of the facts must open by itself.
		for _, lost := range []string{"nothing", statedir.Facts, statedir.Graph} {
			t.Run(filepath.Base(name)+" without "+lost, func(t *testing.T) {
				dir := t.TempDir()
				_, err := backup.Restore(bytes.NewReader(archive), dir)
				must(t, errors.Join(err, os.RemoveAll(filepath.Join(dir, lost))))
				m := open(t, dir)
				u := m.User(uid)
				found := u.Index().Find("curl -d " + secret)
				if len(found) != 1 || !slices.Equal(u.SourcesOf(found[0].ID)[0].Approved, []string{"ci.example"}) {
					t.Errorf("found %v in the sources %+v", found, u.Sources())
				}
				if !reflect.DeepEqual(u.Files(), []graph.File{derived}) {
					t.Errorf("got the files %+v", u.Files())
				}
				if log, err := m.Decisions(t.Context(), uid, 0); err != nil || (len(log) == 1) != (lost != statedir.Graph) {
					t.Errorf("got the log %+v, %v", log, err)
				}
			})
		}
	}
}

func pack(t *testing.T, pairs ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for pair := range slices.Chunk(pairs, 2) {
		must(t, archive.WriteHeader(&tar.Header{Name: pair[0], Size: int64(len(pair[1]))}))
		_, err := archive.Write([]byte(pair[1]))
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), zipped.Close()))
	return out.Bytes()
}

func TestBadBackupsChangeNothing(t *testing.T) {
	const label, present = "vigil-backup.json", `{"format":1}`
	good := pack(t, label, present, "key", "new", "facts", "new")
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "key"), []byte("old"), 0o600))
	for cause, archive := range map[string][]byte{
		"not a backup":       []byte("notes"),
		"it has format 99":   pack(t, label, `{"format":99}`),
		`holds "../outside"`: pack(t, label, present, "../outside", "x"),
		"unexpected EOF":     good[:len(good)-3],
		"invalid checksum":   append(slices.Clone(good[:len(good)-8]), make([]byte, 8)...),
		"no such file":       pack(t, label, present, "key", "new"),
	} {
		_, err := backup.Restore(bytes.NewReader(archive), dir)
		if key, _ := os.ReadFile(filepath.Join(dir, "key")); err == nil || !strings.Contains(err.Error(), cause) || string(key) != "old" {
			t.Errorf("got %v and the key %q, want %q", err, key, cause)
		}
	}
	done, err := backup.Restore(bytes.NewReader(good), dir)
	if key, _ := os.ReadFile(filepath.Join(done.Former, "key")); err != nil || string(key) != "old" {
		t.Errorf("got %v, and the former key %q", err, key)
	}
}
