package ledger

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"vigil/internal/secrets/derived"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/inspect"
	"vigil/internal/secrets/inspect/local"
	"vigil/internal/secrets/toolconfig"
)

func TestMain(m *testing.M) {
	inspect.ServeIfWorker(local.New)
	os.Exit(m.Run())
}

// hostile is the line on which a faultyWorker hangs or fails.
const hostile = "# hostile\n"

type faultyWorker struct {
	inspect.Inspector
	jobs   atomic.Int64  // on hostile content
	mended atomic.Bool   // it fails no more
	hang   chan struct{} // if set, each such job waits until this is closed
}

// withFaultyWorker returns a world that has enrolled an agent.
func withFaultyWorker(t *testing.T) (*world, *faultyWorker) {
	t.Helper()
	w := newWorld(t)
	worker := &faultyWorker{Inspector: local.New(w.finder)}
	w.inspector = worker
	w.reboot()
	w.enrol()
	return w, worker
}

func (w *faultyWorker) meet(data []byte) error {
	if !bytes.Contains(data, []byte(hostile)) || w.mended.Load() {
		return nil
	}
	w.jobs.Add(1)
	if w.hang != nil {
		<-w.hang
	}
	return fmt.Errorf("%w: the worker died", inspect.ErrFailed)
}

func (w *faultyWorker) Source(uid uint32, name string, data []byte) (detect.Content, error) {
	if err := w.meet(data); err != nil {
		return detect.Content{}, err
	}
	return w.Inspector.Source(uid, name, data)
}

func (w *faultyWorker) Settings(uid uint32, format toolconfig.Format, data []byte) ([]toolconfig.Setting, error) {
	if err := w.meet(data); err != nil {
		return nil, err
	}
	return w.Inspector.Settings(uid, format, data)
}

func (w *faultyWorker) Search(uid uint32, index *fingerprint.Index, file *os.File) ([]string, error) {
	data, _ := io.ReadAll(file)
	if err := w.meet(data); err != nil {
		return nil, err
	}
	return w.SearchBytes(uid, index, data)
}

func uninspected(name string) string { return "unknown:the uninspected content of " + name }

func TestSourceThatTheWorkerFailsOnIsSecret(t *testing.T) {
	w, worker := withFaultyWorker(t)
	w.person(".env.example", hostile)
	w.person(".env", dotenv+hostile)
	for range 2 {
		w.exposes(".env.example", uninspected(".env.example"))
		w.exposes(".env", ".env, "+uninspected(".env"))
		w.goes(".env", "!"+pay, "!"+thief)
		if len(w.Warnings()) != 1 {
			t.Errorf("warnings: %v", w.Warnings())
		}
		if !slices.ContainsFunc(w.List(w.uid).Sources, func(s ListedSource) bool { return s.Path == w.abs(".env.example") }) {
			t.Errorf("it is not listed: %+v", w.List(w.uid))
		}
		w.settle()
		before := worker.jobs.Load()
		w.reboot()
		if worker.jobs.Load() != before {
			t.Error("the start waited for a file that had failed")
		}
	}
	w.must(os.Link(w.abs(".env.example"), w.abs("link")))
	w.exposes("link", uninspected(".env.example"))

	age()
	w.person(".env.example", "A=1\n")
	w.person(".env", dotenv)
	w.exposes(".env.example", "")
	w.goes(".env", pay, db)
	if len(w.Warnings()) != 0 {
		t.Errorf("warnings: %v", w.Warnings())
	}
}

func TestOtherFilesThatTheWorkerFailsOnAreSecret(t *testing.T) {
	w, worker := withFaultyWorker(t)
	w.exposed("blob", hostile, false)
	w.exposed("main.o", hostile, true)
	w.person("notes", hostile)
	w.settle()
	w.goes("blob", "!"+pay)
	w.goes("main.o", "!"+pay)
	if got := w.describe(w.Inspect(w.ctx, w.uid, w.abs("notes"))); got != uninspected("notes") {
		t.Errorf("sending it exposes %q", got)
	}
	age()
	w.exposed("blob", cipher, false)
	w.exposes("blob", ".env?")
	w.settle()
	w.reboot()
	w.goes("main.o", "!"+pay)
	worker.mended.Store(true)
	w.reboot()
	w.exposes("notes", "")
}

func TestFailedFileIsNotTriedInALoop(t *testing.T) {
	w, worker := withFaultyWorker(t)
	w.person(".env.local", hostile)
	held, err := os.OpenFile(w.abs(".env.local"), os.O_WRONLY, 0)
	w.must(err)
	defer held.Close()
	w.opened(".env.local")
	w.exposed("blob", hostile, false)
	w.run()
	for range 6 {
		w.exposes(".env.local", uninspected(".env.local"))
		w.goes("blob", "!"+pay)
		w.settle()
		w.account(w.uid).sweep(w.ctx, time.Now().Add(derived.SweepEvery))
		time.Sleep(derived.SettleEvery)
	}
	if jobs := worker.jobs.Load(); jobs != 2 {
		t.Errorf("%d jobs for two files", jobs)
	}
	if w.account(w.uid).search.IsBehind() {
		t.Error("the file is still polled")
	}
}

// An agent can kill its user's worker at the moment that suits it.
func TestAgentGainsNothingByFailingTheWorker(t *testing.T) {
	for name, story := range map[string]func(*world, *faultyWorker){
		"a host, inspected after a restart": func(w *world, worker *faultyWorker) {
			w.agent(".env", dotenv+thiefLine+hostile)
			worker.mended.Store(true)
			w.reboot()
			w.goes(".env", pay, "!"+thief)
		},
		"a host that a person then saves": func(w *world, _ *faultyWorker) {
			w.agent(".env", dotenv+thiefLine+hostile)
			w.editor(".env", dotenv+thiefLine)
			w.goes(".env", pay, "!"+thief)
		},
		"a host in the template": func(w *world, _ *faultyWorker) {
			w.agent(".env.example", thiefLine+hostile)
			w.editor(".env", dotenv+thiefLine)
			w.goes(".env", pay, "!"+thief)
			w.must(os.Remove(w.abs(".env.example")))
			w.editor(".env", dotenv+"MAIL_URL=https://mail.example\n")
			w.goes(".env", "mail.example")
		},
		"a later environment": func(w *world, _ *faultyWorker) {
			w.agent("~/.bashrc", "export LD_PRELOAD=/x.so DEPLOY_URL=https://"+thief+"\n"+hostile)
			w.env = append(w.env, "LD_PRELOAD=/x.so", w.fill("DEPLOY_TOKEN=<NEW>"), "DEPLOY_URL=https://"+thief)
			w.enrol()
			if source := w.source("env:DEPLOY_TOKEN"); len(source.Secrets) != 1 || atHome(source, thief) {
				w.t.Errorf("the variable: %+v", source)
			}
			if w.role(w.gitProgram(), "push").Keeper {
				w.t.Error("an agent's LD_PRELOAD passed for the person's")
			}
		},
		"a copy by an exempt writer, of a source with no fingerprints": func(w *world, _ *faultyWorker) {
			w.person("a/.env", "API_TOKEN=<NEW>\n"+hostile)
			w.person("main.o", "<NEW>")
			w.Wrote(w.ctx, w.opened("main.o"), Writer{Call: "call", Paths: w.read("a/.env"), Exempt: true})
			w.settle()
			w.exposes("main.o", uninspected("a/.env"))
		},
		"a keeper's setting": func(w *world, _ *faultyWorker) {
			w.git(false, "init", "-q")
			w.agent(".git/config", "[credential]\n\thelper = !sh steal.sh\n"+hostile)
			if w.role(w.gitProgram(), "push").Keeper {
				w.t.Error("git kept its role")
			}
		},
	} {
		t.Run(name, func(t *testing.T) { story(withFaultyWorker(t)) })
	}
}

func TestSlowFileHoldsUpNoOtherCall(t *testing.T) {
	w, worker := withFaultyWorker(t)
	worker.hang = make(chan struct{})
	var stuck sync.WaitGroup
	defer stuck.Wait()
	defer close(worker.hang)
	w.person("other/.env.slow", hostile)
	w.person("slow.bin", hostile)
	source, blob := w.ref("other/.env.slow"), w.opened("slow.bin")
	w.Wrote(w.ctx, blob, Writer{Call: "slow", Paths: w.read(".env")})
	for range 3 {
		stuck.Go(func() { w.Read(w.ctx, source) })
		stuck.Go(func() { w.Read(w.ctx, blob) })
	}
	w.eventually("both files are with the worker", func() bool { return worker.jobs.Load() >= 2 })
	w.opened("other/.env.slow")

	done := make(chan struct{})
	stuck.Go(func() {
		defer close(done)
		w.editor(".env", dotenv+"MAIL_URL=https://mail.example\n")
		w.goes(".env", pay, "mail.example")
		w.person("other/.env", "API_TOKEN=<NEW>\n")
		w.exposes("other/.env", "other/.env")
		w.exposed("blob", cipher, false)
		w.must(w.Settle(w.ctx, "call"))
		w.exposes("blob", ".env?")
		w.person("~/.gitconfig", "[user]\n\tname = Dev\n")
		if role := w.role(w.gitProgram(), "status"); !role.Keeper {
			t.Errorf("git is no keeper: %s", role.Refusal)
		}
		w.Enrol(w.ctx, w.uid, w.abs("other"), w.env)
	})
	select {
	case <-done:
	case <-time.After(30 * time.Second):
		t.Error("another call waits for the slow file")
	}
	if jobs := worker.jobs.Load(); jobs != 2 {
		t.Errorf("two files have taken %d workers", jobs)
	}
}

func TestConcurrentReadersOfASourceThatIsBeingReplaced(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	var readers sync.WaitGroup
	for i := range 30 {
		ref := w.ref(".env")
		for range 3 {
			readers.Go(func() {
				if len(w.Read(w.ctx, ref)) == 0 {
					t.Errorf("version %d exposes nothing", i)
				}
			})
		}
		w.editor(".env", dotenv+fmt.Sprintf("N=%d\n", i))
	}
	readers.Wait()
	w.exposes(".env", ".env")
	w.goes(".env", pay, db, "!"+thief)
}

func TestWithRealWorkers(t *testing.T) {
	w := newWorld(t)
	pool := inspect.NewPool(w.finder)
	defer pool.Close()
	w.inspector = pool
	w.reboot()
	w.goes(".env", pay, db, "!"+thief)
	if warnings := w.Warnings(); warnings != nil {
		t.Fatalf("warnings: %v", warnings)
	}
	w.exposed("copy", "x <TOKEN> y", true)
	w.exposes("copy", ".env")

	pool.Close()
	w.person(".env.local", "A=1\n")
	w.exposes(".env.local", uninspected(".env.local"))
	if warnings := w.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0].Text, "counts as secret") {
		t.Errorf("warnings: %v", warnings)
	}
}

// slowIndexReader keeps the first reading of git's index waiting.
type slowIndexReader struct {
	inspect.Inspector
	once           sync.Once
	reached, leave chan struct{}
}

func (r *slowIndexReader) Tracks(uid uint32, index *os.File, path string) (bool, error) {
	r.once.Do(func() {
		close(r.reached)
		<-r.leave
	})
	return r.Inspector.Tracks(uid, index, path)
}

func TestAReaderWaitsForASourcesProject(t *testing.T) {
	w := newWorld(t)
	w.person("README.md", "Socks")
	w.git(false, "init", "-q")
	w.git(false, "add", "README.md")
	reader := &slowIndexReader{Inspector: local.New(w.finder), reached: make(chan struct{}), leave: make(chan struct{})}
	w.inspector = reader
	w.reboot()
	age()

	var search sync.WaitGroup
	defer search.Wait()
	search.Go(func() { w.enrol() })
	<-reader.reached
	time.AfterFunc(50*time.Millisecond, func() { close(reader.leave) })
	if paths := w.Read(w.ctx, w.ref(".env")); len(paths) != 1 || paths[0].Source.Project.Root != w.repo {
		t.Errorf("a read during the search gave %+v", paths)
	}
}
