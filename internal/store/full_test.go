package store_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/store"
)

// TestFullDiskLosesNothing runs itself in a mount namespace, on a small tmpfs.
func TestFullDiskLosesNothing(t *testing.T) {
	const variable = "VIGIL_TEST_DISK"
	dir := os.Getenv(variable)
	if dir == "" {
		if os.Geteuid() != 0 && os.Getenv("CI") != "true" {
			t.Skip("mounting a small disk needs root")
		}
		graphtest.Lib(t)
		inside := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		inside.Env = append(os.Environ(), variable+"="+t.TempDir())
		inside.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if output, err := inside.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	must(t, syscall.Mount("none", dir, "tmpfs", 0, "size=1m"))
	s := openIn(t, dir)
	s.await(t)
	u, secret, ballast := s.User(alice), rand.Text(), filepath.Join(dir, "ballast")
	learn(t, u, store.Origin{}, secret)
	must(t, s.Flush(t.Context()))
	if os.WriteFile(ballast, make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}

	files := make([]graph.File, 200)
	for i := range files {
		files[i].ID = strings.Repeat("f", 100) + strconv.Itoa(i)
	}
	if err := u.PutFiles(files...); err == nil || s.Health().Spool == nil {
		t.Errorf("on a full disk: got %v, and health %+v", err, s.Health())
	}
	same(t, "files in force", len(u.Files()), len(files))
	eventually(t, "the graph fails too", func() bool { return s.Health().Down != nil })

	must(t, os.Remove(ballast))
	eventually(t, "all is well", func() bool {
		h := s.Health()
		return h.Down == nil && h.Spool == nil && h.Backlog == 0
	})
	s.restart(t)
	same(t, "files kept", len(s.User(alice).Files()), len(files))
	same(t, "known", knows(s.User(alice), secret), true)
}
