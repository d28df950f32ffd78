package ledger

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/secretstest"
	"vigil/policy"
)

const plainText = "export const sum = (a, b) => a + b\n"

func randomHex(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return hex.EncodeToString(data)
}

// wroteAs is a write by a call that has read .env.
func (w *world) wroteAs(by Program, writer Writer, name, text string) {
	w.person(name, text)
	ref := w.opened(name)
	ref.By, writer.Call, writer.Paths = by, "call", []policy.Path{{Source: policy.Source{ID: w.abs(".env")}, Carries: true}}
	w.Wrote(w.ctx, ref, writer)
}

func (w *world) survey() {
	age()
	w.account(w.uid).surveyor.Run(w.ctx)
}

func TestPlainTextIsNotDerived(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.exposed("sum.js", plainText, false)
	w.exposed("id", randomHex(24), false)
	early := w.ref("sum.js")
	if listed := w.List(w.uid).Derived; len(listed) > 0 {
		t.Errorf("listed before they were judged: %v", listed)
	}
	age()
	w.person("sum.js", plainText+plainText)
	age()
	w.settle()
	w.exposes("sum.js", "")
	w.exposes("id", ".env?")
	if w.stored("sum.js") || w.kernel.watched[early.ID] || w.IsDerived(w.uid, w.abs("sum.js")) || !w.IsDerived(w.uid, w.abs("id")) {
		t.Error("the plain file is marked, or the other is not")
	}
	if got := w.describe(w.Read(w.ctx, early)); got != ".env?" {
		t.Errorf("a version that was never searched exposes %q", got)
	}
}

func TestOnlyNewOpaqueDataCounts(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	first, second, late := randomHex(32), rand.Text()+rand.Text()+rand.Text(), randomHex(32)
	w.person("lock.json", fmt.Sprintf(`{"a":{"sum":%q},"b":{"key":%q}}`, first, second))
	w.exposed("blob", cipher, false)
	w.person("heard-of-late", late)
	w.survey()

	formatted := fmt.Sprintf("{\n  b: { key: '%s' },\n  a: { sum: '%s' },\n}\n", second, first)
	w.exposed("lock.json", formatted, false)
	w.exposed("repeats.js", "export default "+formatted, false)
	w.exposed("adds.js", formatted+"// and also "+randomHex(32), false)
	w.exposed("copy", cipher, false)
	w.Wrote(w.ctx, w.opened("heard-of-late"), Writer{Call: "call", Paths: w.read(".env")})
	for name, want := range map[string]string{"lock.json": "", "repeats.js": "", "adds.js": ".env?", "copy": ".env?", "heard-of-late": ".env?"} {
		w.exposes(name, want)
	}
}

func TestPiecesAreJudgedTogether(t *testing.T) {
	for name, row := range map[string]struct {
		text       string
		size       int
		file, want string
	}{
		"a secret":            {"<TOKEN>", 5, "%[1]s", ".env"},
		"ciphertext":          {randomHex(60), 3, "%[1]s", ".env?"},
		"ciphertext in prose": {randomHex(120), 12, strings.Repeat(plainText, 10) + "// see %[1]s\n", ".env?"},
		"plain text":          {strings.Repeat(plainText, 3), 8, "%[1]s", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.enrol()
			w.exposed("notes", plainText, false)
			for i, piece := range slices.Collect(slices.Chunk([]byte(w.fill(row.text)), row.size)) {
				if w.exposed(fmt.Sprint("piece", i), fmt.Sprintf(row.file, piece), false); i == 1 {
					age()
					w.settle() // the first are found harmless before the rest are written
				}
			}
			age()
			w.settle()
			w.exposes("piece1", row.want)
			w.reboot()
			w.must(os.Chmod(w.abs("piece1"), 0o600))
			w.exposes("piece1", row.want)
			w.exposes("piece4", row.want)
			w.exposes("notes", "")
		})
	}
}

func TestSecretInNames(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	secret := w.fill("<TOKEN>")
	for piece := range slices.Chunk([]byte(secret), 6) {
		w.exposed(string(piece), plainText, false)
	}
	w.exposes(secret[:6], ".env")
}

func TestMappedFileCountsWhileItIsHeld(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.wroteAs(Program{}, Writer{Unseen: true}, "shared", plainText)
	f, err := os.OpenFile(w.abs("shared"), os.O_WRONLY, 0)
	w.must(err)
	age()
	w.exposes("shared", ".env?")
	w.must(f.Close())
	w.exposes("shared", "")
}

func TestOnlyItsOwnToolIgnoresAWeakMark(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.person("m.py", "")
	python, git, curl := Program{Exe: "/usr/bin/python3.11"}, Program{Exe: "/usr/bin/git"}, Program{Exe: "/usr/bin/curl"}
	node, vite := Program{Exe: "/usr/bin/node", Script: w.abs("a.js")}, Program{Exe: "/usr/bin/node", Script: w.abs("node_modules/.bin/vite")}
	commit := secretstest.NewMaker().Hex(40) + "\n"
	const header = "\xa7\r\r\n\x00\x00\x00\x00"
	rows := []struct {
		writer, reader   Program
		name, text, want string
	}{
		{python, python, "__pycache__/m.1.pyc", header + cipher, ""},
		{python, curl, "__pycache__/m.2.pyc", header + cipher, ".env?"},
		{curl, python, "__pycache__/m.3.pyc", header + cipher, ".env?"},
		{python, python, "__pycache__/m.4.pyc", cipher, ".env?"},
		{python, python, "__pycache__/m.5.pyc", header + "<TOKEN>", ".env"},
		{python, python, "__pycache__/none.pyc", header + cipher, ".env?"},
		{git, git, ".git/index", cipher, ""},
		{git, git, ".git/objects/ab/cd", cipher, ".env?"},
		{git, curl, ".git/refs/heads/main", commit, ""},
		{git, curl, ".git/refs/heads/other", cipher, ".env?"},
		{curl, curl, ".git/refs/heads/third", commit, ".env?"},
		{vite, vite, "node_modules/.vite/a", cipher, ""},
		{node, node, "node_modules/.vite/b", cipher, ".env?"},
	}
	for _, row := range rows {
		w.wroteAs(row.writer, Writer{}, row.name, row.text)
	}
	w.settle()
	for range 2 {
		for _, row := range rows {
			ref := w.ref(row.name)
			ref.By = row.reader
			if got := w.describe(w.Read(w.ctx, ref)); got != row.want {
				t.Errorf("%s exposes %s to %q, want %q", row.name, row.reader.Exe, got, row.want)
			}
		}
		w.reboot()
	}
}

func TestUsersCacheExemptsNoReader(t *testing.T) {
	w := newWorld(t)
	var tables Tables
	tables.Files.Caches = []string{"cache/**"}
	w.must(w.SetTables(tables))
	w.enrol()
	w.wroteAs(Program{}, Writer{Uninvolved: true}, "cache/a", cipher)
	w.wroteAs(Program{}, Writer{}, "cache/b", cipher)
	w.exposes("cache/a", "")
	w.exposes("cache/b", ".env?")
}

func TestSearchThatGivesUpOnlyMayCarry(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	nested := plainText
	for range 13 {
		nested = secretstest.Base64(nested)
	}
	w.exposed("deep", nested, true)
	w.exposes("deep", ".env?")
}

func TestWhatHasNoFingerprintsMarksPlainText(t *testing.T) {
	w := newWorld(t)
	w.person(".env.huge", "")
	w.must(os.Truncate(w.abs(".env.huge"), 1<<36))
	w.enrol()
	memory := []policy.Path{{Source: policy.Source{ID: policy.SourceUnknown.ID("memory")}, Carries: true}}
	for name, paths := range map[string][]policy.Path{"from-huge": w.read(".env.huge"), "from-memory": memory} {
		w.person(name, plainText)
		w.Wrote(w.ctx, w.opened(name), Writer{Call: "call", Paths: paths})
		w.goes(name, "!docs.example")
	}
}
