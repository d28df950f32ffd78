package config

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

// uncommented is the example with every setting switched on.
func uncommented() string {
	return regexp.MustCompile(`(?m)^#([^ \n])`).ReplaceAllString(string(example), "$1")
}

func TestTheExampleChangesNothingAndIsValidUncommented(t *testing.T) {
	c, err := Parse("f", example)
	must(t, err)
	if !reflect.DeepEqual(c, Config{}) {
		t.Errorf("the example sets %+v", c)
	}
	c, err = Parse("f", []byte(uncommented()))
	must(t, err)
	if !c.Mute || len(c.Issuers) == 0 || len(c.Public) == 0 || len(c.Shared) == 0 || len(c.DeadEnds) == 0 ||
		len(c.Tools) == 0 || len(c.Keepers.Tools) == 0 || reflect.ValueOf(c.Files).IsZero() {
		t.Errorf("a table was not filled in: %+v", c)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := uncommented()
	want, err := Parse("f", []byte(clean))
	must(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       wide,
		"capitals":     regexp.MustCompile(`(?m)^(\w+ =|\[.*\])`).ReplaceAllStringFunc(clean, strings.ToUpper),
		"indented":     strings.TrimSpace(strings.ReplaceAll(clean, "\n", " \n\n\t")),
	} {
		if got, err := Parse("f", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAMistakeNamesItsLine(t *testing.T) {
	for _, c := range []struct {
		text string
		line int
		says string
	}{
		{"\n\npublic = [\"a.example\"\nweak = []", 4, ""},
		{"\ufeff# note\r\npubilc = []\r\n", 2, `unknown key "pubilc"`},
		{"[[tool]]\nmatch = [\"x\"]\nkind = \"local\"\npublic = []", 4, `unknown key "tool.public"`},
		{"\n[nonesuch]\na = 1", 2, `unknown key "nonesuch"`},
		{"\npublic = \"a.example\"", 2, "give it a list"},
		{"\nmute_notifications = \"yes\"", 2, "true or false"},
		{"weak = []\n\nweak = []", 3, "weak"},
		{"# \"https://a.example\"\npublic = [\n'b.example',\n'https://a.example']", 4, "not a host name"},
		{"[[issuer]]\nname = \"a\"\nkeys = [\"A\"]\nhomes = [\"*.com\"]", 4, "anyone can get a subdomain"},
		{"[[dead_end]]\nreason = \"x\"\nhosts = [\"*.a.example\"]", 3, "not an exact host name"},
		{"[[dead_end]]\nreason = \"x\"\nhosts = [\"gist.github.com\"]", 3, "anyone can publish"},
		{"\n[[dead_end]]\nhosts = [\"a.example\"]", 3, "no reason"},
		{"[[tool]]\nmatch = [\"x\"]\nkind = \"remote\"", 3, "none of"},
		{"[[tool]]\nmatch = [\"x\"]\nkind = \"local\"\n\n[[tool]]\nkind = \"local\"", 5, "match"},
		{"[[issuer]]\nname = \"a\"\nkeys = [\"A\"]\n[[issuer]]\nkeys = [\"B\"]", 4, "no name"},
		{"[[keepers.tool]]\nname = \"npm\"\nfamiliar = [\"https://a.example\"]", 3, "no host name"},
		{strings.Repeat("#\n", maxSize), 0, "larger than 1 MiB"},
	} {
		_, err := Parse("f", []byte(c.text))
		if m, ok := errors.AsType[*Mistake](err); !ok || m.Line != c.line || !strings.Contains(m.Text, c.says) {
			t.Errorf("%.60q: got %v, want line %d with %q", c.text, err, c.line, c.says)
		}
	}
}

func TestOnlyASafeFileIsRead(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	_, err := Load(dir)
	must(t, err)
	must(t, syscall.Mkfifo(path, 0o600))
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a FIFO: %v", err)
	}
	must(t, os.Remove(path))
	write(t, path, "")
	must(t, os.Chmod(path, 0o666))
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "others than root") {
		t.Errorf("a file that anyone can write: %v", err)
	}
}

func TestChangesApplyAndTheLastGoodOneStays(t *testing.T) {
	dir, state, log := filepath.Join(t.TempDir(), "vigil"), t.TempDir(), slog.New(slog.DiscardHandler)
	path := filepath.Join(dir, FileName)
	file, _ := Open(dir, state, log)
	if left, _ := os.ReadFile(path); !slices.Equal(left, example) {
		t.Error("the example was not left in the new folder")
	}
	applied, done := make(chan []string, 10), make(chan struct{})
	go func() {
		defer close(done)
		file.Follow(t.Context(), func(c Config) error {
			applied <- c.Weak
			return nil
		})
	}()
	t.Cleanup(func() { <-done })
	want := func(weak ...string) {
		t.Helper()
		for timeout := time.After(10 * time.Second); ; {
			select {
			case got := <-applied:
				if slices.Equal(got, weak) {
					return
				}
			case <-timeout:
				t.Fatalf("%q was never applied", weak)
			}
		}
	}

	write(t, path, `weak = ["written"]`)
	want("written")
	must(t, os.RemoveAll(dir))
	want()
	target := filepath.Join(t.TempDir(), "dotfiles.toml")
	write(t, target, `weak = ["linked"]`)
	must(t, errors.Join(os.Mkdir(dir, 0o755), os.Symlink(target, path)))
	want("linked")
	write(t, target+"~", `weak = ["renamed"]`)
	must(t, os.Rename(target+"~", target))
	want("renamed")

	write(t, target+"~", "\nweak = [")
	must(t, os.Rename(target+"~", target))
	for deadline := time.Now().Add(10 * time.Second); len(file.Warnings()) == 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	restarted, c := Open(dir, state, log)
	for _, f := range []*File{file, restarted} {
		if w := f.Warnings(); len(w) != 1 || w[0].Code != "config-invalid" || !strings.Contains(w[0].Text, path+", line 2") {
			t.Errorf("warnings: %v", w)
		}
	}
	if len(applied) > 0 || !slices.Equal(c.Weak, []string{"renamed"}) {
		t.Errorf("after a mistake, %d more were applied, and a restart has %q", len(applied), c.Weak)
	}
}

func TestARepositoryCanOnlyTighten(t *testing.T) {
	repo, uid, now := filepath.Join(t.TempDir(), "a[1]"), uint32(os.Geteuid()), time.Now()
	var declared []string
	projects := NewProjects(func(_ context.Context, _ uint32, path string) error {
		declared = append(declared, strings.TrimPrefix(path, repo))
		return nil
	})
	projects.now = func() time.Time { return now }
	save := func(text string) Project {
		write(t, filepath.Join(repo, ProjectFile), text)
		now = now.Add(rereadAfter)
		return projects.At(t.Context(), uid, filepath.Join(repo, "keys"))
	}
	everyone := func(uint32) bool { return true }
	write(t, filepath.Join(repo, "keys/a.txt"), "")
	write(t, filepath.Join(repo, "keys/b.md"), "")

	p := save("\ufeffsources = ['keys/*.txt']\r\n[tools]\r\ndeny = ['mcp__mail__*']\r\n")
	if !p.Tools.Deny.Match("mcp__mail__send") || p.Tools.Deny.Match("Bash") || !slices.Equal(declared, []string{"/keys/a.txt"}) {
		t.Errorf("got %+v, declaring %q", p, declared)
	}
	for _, loosening := range []string{
		"[[issuer]]\nname = 'mine'", "weak = ['a']", "tools.allow = ['*']", "sources = ['../.netrc']", "sources = ['/etc/*']", "tools.ask = ['[']",
	} {
		if got := save("\n" + loosening); !reflect.DeepEqual(got, p) {
			t.Errorf("%q gave %+v", loosening, got)
		}
		if w := projects.Warnings(t.Context(), everyone); len(w) != 1 || !strings.Contains(w[0].Text, ProjectFile+", line 2") {
			t.Errorf("%q: warnings %v", loosening, w)
		}
	}
	if w := projects.Warnings(t.Context(), func(uint32) bool { return false }); len(w) > 0 {
		t.Errorf("another user is told %v", w)
	}
	must(t, os.Remove(filepath.Join(repo, ProjectFile)))
	now = now.Add(rereadAfter)
	if w := projects.Warnings(t.Context(), everyone); len(w) > 0 {
		t.Errorf("with the file gone: %v", w)
	}
}
