package ledger

import (
	"bytes"
	"compress/zlib"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"vigil/graph"
	"vigil/internal/secrets/derived"
	"vigil/policy"
)

var cipher = "Salted__" + rand.Text() + rand.Text() + rand.Text()

func (w *world) stored(name string) bool {
	return slices.ContainsFunc(w.memory.User(w.uid).Files(), func(f graph.File) bool { return f.Path == w.abs(name) && f.Derived != nil })
}

// onBothKernels plays a story with and without inode generations.
func onBothKernels(t *testing.T, story func(*world)) {
	t.Helper()
	for _, noGen := range []bool{false, true} {
		t.Run(fmt.Sprint("noGen=", noGen), func(t *testing.T) {
			w := newWorld(t)
			w.kernel.noGen = noGen
			w.enrol()
			story(w)
		})
	}
}

func TestDerivedLastsAndCarriesByContent(t *testing.T) {
	onBothKernels(t, func(w *world) {
		w.exposed("blob", cipher, false)
		w.exposed("copy", "x <TOKEN> y", false)
		w.exposes("blob", ".env?")
		w.exposes("copy", ".env")
		w.settle()
		w.move("blob", "a/blob")
		w.must(os.Link(w.abs("copy"), w.abs("link")))
		w.must(os.Remove(w.abs("copy")))
		w.person(".git/HEAD", "")
		w.reboot()
		w.exposes("a/blob", ".env?")
		w.exposes("link", ".env")
		w.goes("link", pay, "!"+thief)
		if via := w.read("link")[0].Via; via[len(via)-1].Kind != policy.KindFile {
			w.t.Errorf("the path ends at %v", via)
		}
	})
}

func TestMarksDoNotSpread(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	files := map[string]bool{"main.o": true, ".git/index": true}
	for _, early := range []bool{true, false} {
		for name, exempt := range files {
			w.exposed(name, cipher, exempt)
			w.exposed(name+"2", "<TOKEN>", exempt)
		}
		if age(); !early {
			w.settle()
		}
		for name := range files {
			w.exposes(name, "")
			w.exposes(name+"2", ".env")
			if w.stored(name) || w.kernel.watched[w.ref(name).ID] {
				t.Errorf("%s is still marked", name)
			}
		}
	}
	w.exposed("both", cipher, false)
	w.exposed("both", cipher, true)
	w.exposes("both", ".env?")
}

func TestGitObjectWrittenUnderATemporaryName(t *testing.T) {
	onBothKernels(t, func(w *world) {
		var object bytes.Buffer
		z := zlib.NewWriter(&object)
		_, err := z.Write([]byte(w.fill("blob 200\x00" + strings.Repeat("# notes\n", 20) + dotenv)))
		w.must(err)
		w.must(z.Close())
		w.exposed(".git/objects/ab/tmp_obj_1", object.String(), true)
		w.must(os.Link(w.abs(".git/objects/ab/tmp_obj_1"), w.abs(".git/objects/ab/cdef")))
		w.must(os.Remove(w.abs(".git/objects/ab/tmp_obj_1")))
		w.settle()
		w.reboot()
		w.exposes(".git/objects/ab/cdef", ".env")
	})
}

func TestFingerprintThatComesLate(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.exposed("bundle", "", true)
	f, err := os.OpenFile(w.abs("bundle"), os.O_WRONLY, 0)
	w.must(err)
	defer f.Close()
	w.settle()
	w.Rewritten(w.ref("bundle"))
	_, err = f.WriteString(w.fill("<TOKEN>"))
	w.must(err)
	w.exposes("bundle", ".env")
}

func TestWhatEndsAMark(t *testing.T) {
	onBothKernels(t, func(w *world) {
		for _, name := range []string{"call", "person", "append", "shifted", "deleted", "forgotten", "dist/a"} {
			w.exposed(name, cipher, false)
		}
		w.settle()
		late, gone := w.ref("call"), w.ref("deleted")
		age()
		w.person("call", "fresh")
		w.Rewritten(w.opened("call"))
		w.person("person", "fresh")
		w.person("append", cipher+" and more")
		w.agent("shifted", "."+cipher)
		w.must(os.Remove(w.abs("deleted")))
		w.person("reuses-the-inode", "fresh")
		w.must(w.Forget(w.ctx, w.uid, w.abs("forgotten")))
		w.must(w.Forget(w.ctx, w.uid, w.abs("dist")))
		for _, ref := range []Ref{late, gone} {
			if got := w.describe(w.Read(w.ctx, ref)); !strings.HasPrefix(got, ".env") {
				w.t.Errorf("an earlier read of %s exposes %q", ref.Path, got)
			}
		}
		for range 2 {
			for _, name := range []string{"call", "person", "reuses-the-inode", "forgotten", "dist/a"} {
				w.exposes(name, "")
			}
			w.exposes("append", ".env?")
			w.exposes("shifted", ".env?")
			w.settle()
			w.reboot()
		}
		if w.stored("deleted") {
			w.t.Error("a deleted file is still in the graph")
		}
		for name, want := range map[string]string{"call": "no mark", ".env": "is a source", "missing": "no such file"} {
			if err := w.Forget(w.ctx, w.uid, w.abs(name)); err == nil || !strings.Contains(err.Error(), want) {
				w.t.Errorf("forget %s: %v", name, err)
			}
		}
	})
}

func TestClientsScratchFilesStayOutOfTheGraph(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	for _, name := range []string{"~/tmp/claude-0/p/s/tasks/b1.output", "~/tmp/claude-ab12-cwd"} {
		w.exposed(name, cipher, false)
		w.settle()
		w.exposes(name, ".env?")
		if w.stored(name) {
			t.Errorf("%s is in the graph", name)
		}
	}
}

func TestSweepForgetsWhatWasDeleted(t *testing.T) {
	w := newWorld(t)
	w.agent("scratch/.env", "API_TOKEN=<NEW>\n")
	w.exposed("scratch/blob", cipher, false)
	w.settle()
	if strings.HasPrefix(w.memory.User(w.uid).Files()[0].Handle, "born:") || w.ref("scratch/blob").ID.Gen == 0 || os.Geteuid() != 0 {
		t.Skip("a deletion cannot be told from a move here")
	}
	w.must(os.RemoveAll(w.abs("scratch")))
	a := w.account(w.uid)
	for range 2 {
		a.sweep(w.ctx, time.Now().Add(derived.SweepEvery))
	}
	entries := a.derived.Select(func(string) bool { return true })
	if files := w.memory.User(w.uid).Files(); len(files)+len(entries)+len(w.kernel.watched) > 0 {
		t.Errorf("left: %v, %d entries, %d watches", files, len(entries), len(w.kernel.watched))
	}
}

func TestCrashBeforeSettlingOpensNoGap(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.exposed("blob", cipher, false)
	var err error
	w.Ledger, err = Open(w.parts, Tables{})
	w.must(err)
	w.must(w.Restore(w.ctx))
	w.goes("blob", "!"+thief)
	w.must(w.Forget(w.ctx, w.uid, w.abs("blob")))
	w.exposes("blob", "")
}

func TestAgentsOwnWrites(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.agent("notes", "<TOKEN>")
	w.Derive(w.ctx, w.uid, w.abs("notes"), "write", w.read(".env"))
	w.exposed("blob", cipher, false)
	w.settle()
	w.editor("blob", cipher+" edited")
	w.Edited(w.ctx, w.uid, w.abs("blob"), "edit")
	w.reboot()
	w.exposes("notes", ".env")
	w.exposes("blob", ".env?")
	want := fmt.Sprint([]DerivedFile{{w.abs("blob"), []string{w.abs(".env")}, false}, {w.abs("notes"), []string{w.abs(".env")}, true}})
	if list := w.List(w.uid); fmt.Sprint(list.Derived) != want || len(list.Sources) != 1 || list.Sources[0].Path != w.abs(".env") {
		t.Errorf("listed %+v", list)
	}
}

func BenchmarkRead(b *testing.B) {
	w := newWorld(b)
	age()
	w.enrol()
	ref := w.ref(".env")
	for b.Loop() {
		w.Read(w.ctx, ref)
	}
}

func BenchmarkWrote(b *testing.B) {
	w := newWorld(b)
	writer, ref := Writer{Call: "call", Paths: w.read(".env")}, Ref{UID: w.uid, Path: w.abs("out")}
	for b.Loop() {
		ref.ID.Ino = ref.ID.Ino%50000 + 1
		w.Wrote(w.ctx, ref, writer)
	}
}

func BenchmarkSettleThousandFiles(b *testing.B) {
	w := newWorld(b)
	w.enrol()
	for b.Loop() {
		b.StopTimer()
		for i := range 1000 {
			w.exposed(fmt.Sprint("node_modules/a/", i, ".js"), strings.Repeat("module.exports = 1\n", 200), true)
		}
		b.StartTimer()
		w.settle()
	}
}
