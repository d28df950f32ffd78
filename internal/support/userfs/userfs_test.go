package userfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

const stranger = 54321

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("needs root")
	}
}

// lay makes a folder that anyone can enter, with each file holding its own name.
func lay(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
	}
	return dir
}

func self() *User { return New(uint32(os.Geteuid())) }

func TestReadsOnlyWhatTheUserMay(t *testing.T) {
	needRoot(t)
	dir := lay(t, "public", "private", "group", "shut/inner")
	must(t, os.Chmod(dir+"/private", 0o600))
	must(t, os.Chmod(dir+"/group", 0o640))
	must(t, os.Chmod(dir+"/shut", 0o700))
	must(t, os.Symlink("private", dir+"/link"))
	user := New(stranger)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for _, name := range []string{"private", "group", "link", "shut/inner"} {
				if data, err := user.ReadFile(dir+"/"+name, 99); !errors.Is(err, fs.ErrPermission) {
					t.Errorf("%s: read %q, %v", name, data, err)
				}
				if _, err := os.ReadFile(dir + "/" + name); err != nil {
					t.Errorf("root lost its rights: %v", err)
				}
			}
		})
	}
	group.Wait()
	if data, err := user.ReadFile(dir+"/public", 99); string(data) != "public" {
		t.Errorf("public: %q, %v", data, err)
	}
	for path := range user.Walk(dir, Limits{Depth: 3, Entries: 99}) {
		if filepath.Base(path) == "inner" {
			t.Error("walked into a folder that the user cannot list")
		}
	}
	if _, err := user.Open("/proc/self/root" + dir + "/public"); err == nil {
		t.Error("followed a link in /proc")
	}
}

func TestRefusesWhatCouldBlockOrFlood(t *testing.T) {
	dir := lay(t, "twelve-bytes")
	must(t, unix.Mkfifo(dir+"/fifo", 0o644))
	for _, path := range []string{dir + "/fifo", dir, "/dev/zero"} {
		if _, err := self().ReadFile(path, 9); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%s: %v", path, err)
		}
	}
	if data, err := self().ReadFile(dir+"/twelve-bytes", 6); string(data) != "twelve" || !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestHandleFollowsTheFileAndNotItsName(t *testing.T) {
	needRoot(t)
	dir := lay(t, "a", "far/b")
	f, err := self().Open(dir + "/a")
	must(t, err)
	handle := f.Handle()
	must(t, f.Close())
	must(t, os.Rename(dir+"/a", dir+"/far/c"))
	must(t, os.WriteFile(dir+"/a", nil, 0o644))
	f, err = self().OpenHandle(handle, dir+"/a")
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip("the temporary folder's file system has no handles")
	}
	must(t, err)
	if f.Path != dir+"/far/c" {
		t.Errorf("found %s", f.Path)
	}
	must(t, f.Close())
	must(t, os.Remove(dir+"/far/c"))
	if _, err = self().OpenHandle(handle, dir+"/a"); !errors.Is(err, ErrGone) {
		t.Errorf("after deletion: %v", err)
	}
}

func TestBusyWhileOpenForWriting(t *testing.T) {
	path := lay(t, "a") + "/a"
	f, err := self().Open(path)
	must(t, err)
	defer f.Close()
	w, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	if !f.Busy() {
		t.Error("idle with a writer")
	}
	must(t, w.Close())
	if f.Busy() {
		t.Error("busy with no writer")
	}
}

func TestWalkAndGlobKeepToTheirBounds(t *testing.T) {
	dir := lay(t, "a", "b/c", "b/d/e", "skip/f", "w[x]/g.js")
	must(t, os.Symlink(dir, dir+"/b/loop"))
	var seen []string
	for path := range self().Walk(dir, Limits{Depth: 2, Entries: 99, Skip: func(d string) bool { return filepath.Base(d) == "skip" }}) {
		seen = append(seen, path[len(dir)+1:])
	}
	slices.Sort(seen)
	if want := []string{"a", "b", "b/c", "b/d", "b/loop", "skip", "w[x]", "w[x]/g.js"}; !slices.Equal(seen, want) {
		t.Errorf("walked %q", seen)
	}
	count := 0
	for range self().Walk(dir, Limits{Depth: 9, Entries: 3}) {
		count++
	}
	if count > 3 {
		t.Errorf("walked %d entries", count)
	}
	for pattern, want := range map[string]string{"/*/d/e": "/b/d/e", "/**/e": "/b/d/e", Literal("/w[x]/g.js"): "/w[x]/g.js", "/w*/*.{js,ts}": "/w[x]/g.js"} {
		if got := self().Glob(dir+pattern, 99); !slices.Equal(got, []string{dir + want}) {
			t.Errorf("%s: %q", pattern, got)
		}
	}
}

func TestMatchesOnWholeNames(t *testing.T) {
	patterns := []string{"*.env", ".aws/credentials", "/etc/x/**", "{a,b}/**/*.pem"}
	for path, want := range map[string]bool{
		"/p/prod.env": true, "/p/prod.env/x": false, "/h/.aws/credentials": true, "/h/x.aws/credentials": false,
		"/etc/x/y/z": true, "/p/etc/x/y": false, "/p/b/q/r.pem": true, "/.aws/credentials": true,
	} {
		if Matches(patterns, path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestGlobEnds(t *testing.T) {
	dir := t.TempDir()
	name := strings.Repeat("a", 40)
	for _, err := range []error{
		os.Symlink(".", dir+"/x"), os.Symlink(".", dir+"/y"), os.WriteFile(dir+"/"+name, nil, 0o644),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, pattern := range []string{strings.Repeat("*/", 35) + "b*", strings.Repeat("{a,a}", 40) + "b"} {
		if got := self().Glob(dir+"/"+pattern, 99); got != nil {
			t.Errorf("%s matches %v", pattern, got)
		}
	}
}
