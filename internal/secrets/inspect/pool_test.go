package inspect

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/inspect/local"
	"vigil/internal/secrets/secretstest"
	"vigil/internal/secrets/toolconfig"
	"vigil/internal/support/userfs"
)

func TestAWorkerAnswersAsTheProcessItselfDoes(t *testing.T) {
	r := newRig(t)
	text := []byte("[db \"Main\"]\nurl=postgres://app:" + r.maker.Token(20) + "@db.example/shop\nTOKEN=" + r.secret + "\n\xff")
	key := []byte(secretstest.NewKeys()["pkcs1"].PEM)
	packed, plain := r.file(secretstest.Gzipped(string(text))), r.file(strings.Repeat(" ", local.GrepPiece-20)+string(text))
	for name, call := range map[string]func(Inspector) (any, error){
		"Source":      func(i Inspector) (any, error) { return i.Source(r.uid, ".env", text) },
		"Issued":      func(i Inspector) (any, error) { return i.Issued(r.uid, slices.Concat(text, key)) },
		"Environ":     func(i Inspector) (any, error) { return i.Environ(r.uid, []byte("A=b\x00TOKEN="+r.secret)) },
		"Holds":       func(i Inspector) (any, error) { return i.Holds(r.uid, "notes", key) },
		"Settings":    func(i Inspector) (any, error) { return i.Settings(r.uid, toolconfig.Lines, text) },
		"Find":        func(i Inspector) (any, error) { return i.Find(r.uid, r.index, text) },
		"Search":      func(i Inspector) (any, error) { return i.Search(r.uid, r.index, packed) },
		"SearchBytes": func(i Inspector) (any, error) { return i.SearchBytes(r.uid, r.index, text) },
		"Grep":        func(i Inspector) (any, error) { return i.Grep(r.uid, regexp.MustCompile(`url=(\w+):`), plain) },
	} {
		want := secretstest.Must(call(local.New(r.finder)))
		if got, err := call(r.Pool); err != nil || !reflect.DeepEqual(got, want) || reflect.ValueOf(got).IsZero() {
			t.Errorf("%s gave %+v, %v; want %+v", name, got, err, want)
		}
	}
	if len(r.pids()) != 1 {
		t.Errorf("one job after another took the workers %v", r.pids())
	}
}

func TestAWorkerFollowsTheIndexAndTheTables(t *testing.T) {
	r := newRig(t)
	r.finds()
	first := r.secret
	r.secret = r.maker.Token(30)
	r.index.Add(r.index.Print(r.secret))
	r.finds()
	r.index = fingerprint.NewIndex([]byte("another key"))
	r.index.Add(r.index.Print(r.secret))
	r.finds()
	if ids, err := r.SearchBytes(r.uid, r.index, []byte(first)); ids != nil || err != nil {
		t.Errorf("what only the former index knew gave %v, %v", ids, err)
	}

	acme := detect.Issuer{Name: "acme", Keys: []string{"ACME"}, Homes: []string{"acme.example"}}
	for _, issuers := range [][]detect.Issuer{{acme}, nil} {
		secretstest.Must(0, r.finder.SetTables(detect.Tables{Issuers: issuers}))
		content, err := r.Source(r.uid, ".env", []byte("ACME_TOKEN="+r.secret))
		if err != nil || len(content.Secrets) != 1 || len(content.Secrets[0].Homes) != len(issuers) {
			t.Errorf("with the issuers %v: %+v, %v", issuers, content, err)
		}
	}
}

func TestEachUserHasWorkersOfTheirOwn(t *testing.T) {
	needRoot(t)
	r := newRig(t)
	r.finds()
	secretstest.Must(r.Issued(r.uid+1, []byte("text")))
	if other := r.crews[r.uid+1].idle; len(r.pids()) != 2 || len(other) != 1 || other[0].index != nil {
		t.Errorf("another user's job went to %+v, of %v", other, r.pids())
	}
}

func TestAWorkerHasNoPrivileges(t *testing.T) {
	needRoot(t)
	for _, uid := range []uint32{stranger, 0} {
		r := newRig(t)
		r.uid = uid
		r.finds()
		dir := fmt.Sprintf("/proc/%d/", r.pids()[0])
		gid, groups := userfs.New(uid).Groups()
		for _, thread := range secretstest.Must(os.ReadDir(dir + "task")) {
			status := string(secretstest.Must(os.ReadFile(dir + "task/" + thread.Name() + "/status")))
			status = strings.Join(strings.Fields(status), " ")
			for _, want := range []string{
				fmt.Sprintf("Uid: %d %[1]d %[1]d %[1]d Gid: %d %[2]d %[2]d %[2]d ", uid, gid),
				strings.TrimSpace("Groups: "+strings.Trim(fmt.Sprint(slices.Sorted(slices.Values(groups))), "[]")) + " NS",
				"CapPrm: 0000000000000000 CapEff: 0000000000000000", "NoNewPrivs: 1", "Seccomp: 2",
			} {
				if !strings.Contains(status, want) {
					t.Errorf("a thread of user %d's worker lacks %q: %s", uid, want, status)
				}
			}
		}
		if environ := secretstest.Must(os.ReadFile(dir + "environ")); len(environ) > 0 {
			t.Errorf("the worker has an environment of %d bytes", len(environ))
		}
	}
}

func TestAWorkerReachesNothing(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "/proc/self/exe", tryFlag).Output()
	if want := slices.Repeat([]string{unix.ENOSYS.Error()}, 4); err != nil || string(out) != strings.Join(want, "\n") {
		t.Errorf("two sockets, a file and a program gave %q, %v", out, err)
	}
}

// /proc decides by the same check as ptrace. The shell's own entries show that the attempts as such work.
func TestTheUserCannotLookIntoAWorker(t *testing.T) {
	needRoot(t)
	r := newRig(t)
	r.finds()
	const script = `for pid in $$ "$1"; do
		for name in mem environ maps; do true </proc/$pid/$name && printf '%s ' $name; done
		readlink /proc/$pid/fd/1 >/dev/null && printf fd
		echo .
	done`
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", fmt.Sprint(r.pids()[0]))
	gid, _ := userfs.New(r.uid).Groups()
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: r.uid, Gid: uint32(gid)}}
	if out, err := cmd.Output(); err != nil || string(out) != "mem environ maps fd.\n.\n" {
		t.Errorf("the user could open %q, %v", out, err)
	}
}

func TestASignalFailsOnlyTheJobAtHand(t *testing.T) {
	for _, signal := range []unix.Signal{unix.SIGKILL, unix.SIGSTOP} {
		t.Run(unix.SignalName(signal), func(t *testing.T) {
			r := newRig(t)
			done := r.inBackground(r.bomb())
			pid := r.pids()[0]
			secretstest.Must(0, unix.Kill(pid, signal))
			r.failed(<-done, errDied)
			r.awaitGone(pid)

			r.finds()
			secretstest.Must(0, unix.Kill(r.pids()[0], signal)) // while it is idle
			r.finds()
		})
	}
}

func TestAWorkerThatCannotTakeAFileDoesNotCallItClean(t *testing.T) {
	r := newRig(t)
	r.uid = uint32(os.Geteuid()) // as only a process of the same user can change its limits
	r.finds()
	secretstest.Must(0, unix.Prlimit(r.pids()[0], unix.RLIMIT_NOFILE, &unix.Rlimit{}, nil))
	r.finds()
}

func TestABombIsBoundedByTheSearchItself(t *testing.T) {
	r := newRig(t)
	r.limits.time = 5 * time.Minute // the machine may be busy
	if ids, err := r.Search(r.uid, r.index, r.bomb()); !errors.Is(err, fingerprint.ErrLimit) || errors.Is(err, ErrFailed) || len(ids) != 0 {
		t.Errorf("got %v, %v; want no id and ErrLimit", ids, err)
	}
	// Size alone ends no search.
	large := r.file(secretstest.Base64(r.maker.Noise(25<<20)) + " " + r.secret)
	if ids, err := r.Search(r.uid, r.index, large); err != nil || len(ids) != 1 {
		t.Errorf("got %v, %v; want the id at the end of a large file", ids, err)
	}
}

func TestAJobPastALimitFailsAlone(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		r := newRig(t)
		usual := r.limits.memory
		r.limits.memory = 32 << 20
		_, err := r.Search(r.uid, r.index, r.bomb())
		r.failed(err, errDied)
		// Go's heap starts anywhere in an arena of 64 MiB, so under that limit any job may lack room for the next arena.
		r.limits.memory = usual
		r.finds()
	})
	t.Run("time", func(t *testing.T) {
		r := newRig(t)
		r.finds()
		pid := r.pids()[0]
		r.crews[r.uid].idle[0].limits.time = 20 * time.Millisecond
		_, err := r.Search(r.uid, r.index, r.bomb())
		r.failed(err, errTooSlow)
		r.awaitGone(pid)
		r.finds()
	})
	t.Run("answer", func(t *testing.T) {
		r := newRig(t)
		r.limits.answer = 8 << 10
		_, err := r.Settings(r.uid, toolconfig.Lines, []byte(strings.Repeat("key = value\n", 1000)))
		r.failed(err, errTooLong)
		r.finds()
	})
}

func TestASlowFileHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	done := r.inBackground(r.bomb())
	r.finds()
	pids := r.pids()
	r.Close()
	r.failed(<-done, errDied) // so it was still running
	for _, pid := range pids {
		r.awaitGone(pid)
	}
	_, err := r.Issued(r.uid, nil)
	r.failed(err, errClosed)
}

func TestWorkersAreFewAndEndWhenIdle(t *testing.T) {
	r := newRig(t)
	r.limits.idle = 300 * time.Millisecond
	var jobs sync.WaitGroup
	for range 50 {
		jobs.Go(func() {
			ids, err := r.SearchBytes(r.uid, r.index, []byte(r.secret))
			if workers := len(r.pids()); err != nil || len(ids) != 1 || workers > r.limits.workers {
				t.Errorf("got %v, %v with %d workers", ids, err, workers)
			}
		})
	}
	jobs.Wait()
	for _, pid := range r.pids() {
		r.awaitGone(pid)
	}
	r.finds()
}

func TestABusyWorkerEndsWithItsDaemon(t *testing.T) {
	r := newRig(t)
	w := secretstest.Must(startWorker(r.uid, r.limits))
	defer w.end()
	endless := secretstest.Must(os.Open("/dev/zero"))
	defer endless.Close()
	time.AfterFunc(100*time.Millisecond, func() { _ = w.conn.Close() })
	if _, err := w.run(job{request: request{Op: opGrep, Pattern: `(?:\x00?){500}x`}, file: endless}, r.finder.Extra()); err == nil {
		t.Fatal("the job was too short to tell")
	}
	r.awaitGone(w.process.Pid)
}
