package inspect

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/inspect/local"
	"vigil/internal/secrets/secretstest"
	"vigil/internal/support/unprivileged"
)

// tryFlag has the test binary confine itself, and print what becomes of the calls that a worker must not make.
const tryFlag = "--try-confined"

// stranger is a uid that no user database has.
const stranger = 61015

func TestMain(m *testing.M) {
	ServeIfWorker(local.New)
	if os.Args[len(os.Args)-1] == tryFlag {
		confined := unprivileged.Confine(unprivileged.Confinement{Name: workerName, UID: os.Geteuid(), GID: os.Getegid(), Memory: defaultLimits.memory})
		_, network := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		_, local := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		_, open := unix.Open(os.DevNull, unix.O_RDONLY, 0)
		fmt.Print(errors.Join(confined, network, local, open, unix.Exec("/bin/true", nil, nil)))
		os.Exit(0)
	}
	m.Run()
}

// rig is a pool, and a user with one secret.
type rig struct {
	testing.TB
	*Pool
	uid    uint32
	maker  secretstest.Maker
	secret string
	index  *fingerprint.Index
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, Pool: NewPool(secretstest.NewFinder()), uid: uint32(os.Geteuid()), maker: secretstest.NewMaker()}
	if r.uid == 0 {
		r.uid = stranger
	}
	r.secret, r.index = "ghp_"+r.maker.Token(36), fingerprint.NewIndex([]byte("a key for tests"))
	r.index.Add(r.index.Print(r.secret))
	t.Cleanup(r.Close)
	return r
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("needs root")
	}
}

func (r *rig) file(content string) *os.File {
	path := filepath.Join(r.TempDir(), "file")
	secretstest.Must(0, os.WriteFile(path, []byte(content), 0o600))
	f := secretstest.Must(os.Open(path))
	r.Cleanup(func() { _ = f.Close() })
	return f
}

// bomb is a small file that inflates to all that a search will look at, and keeps it busy for seconds.
func (r *rig) bomb() *os.File {
	return r.file(bomb())
}

var bomb = sync.OnceValue(func() string {
	return secretstest.Gzipped(strings.Repeat(secretstest.Gzipped(strings.Repeat("z", 30<<20)), 20))
})

// finds checks that an ordinary file is searched.
func (r *rig) finds() {
	r.Helper()
	ids, err := r.Search(r.uid, r.index, r.file("TOKEN="+r.secret))
	if err != nil || len(ids) != 1 || ids[0] != r.index.Print(r.secret).ID {
		r.Fatalf("an ordinary file gave %v, %v", ids, err)
	}
}

// inBackground starts a search, and returns once it has a worker.
func (r *rig) inBackground(f *os.File) <-chan error {
	before, done := len(r.pids()), make(chan error, 1)
	go func() {
		_, err := r.Search(r.uid, r.index, f)
		done <- err
	}()
	r.await("a worker to start", func() bool { return len(r.pids()) > before })
	return done
}

func (r *rig) pids() (pids []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for w := range r.all {
		pids = append(pids, w.process.Pid)
	}
	return pids
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *rig) awaitGone(pid int) {
	r.Helper()
	r.await("the worker to be reaped", func() bool { return unix.Kill(pid, 0) != nil })
}

func (r *rig) failed(err, cause error) {
	r.Helper()
	if !errors.Is(err, ErrFailed) || !errors.Is(err, cause) {
		r.Fatalf("got the error %v, want ErrFailed since %v", err, cause)
	}
}
