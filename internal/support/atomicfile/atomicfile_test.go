package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks a file's content and mode, and returns its owner.
func expect(t *testing.T, path, content string, mode fs.FileMode) *syscall.Stat_t {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Lstat(path)
	must(t, err)
	if string(data) != content || info.Mode() != mode {
		t.Errorf("%s has %q and mode %v, want %q and %v", path, data, info.Mode(), content, mode)
	}
	return info.Sys().(*syscall.Stat_t)
}

func TestReplaceKeepsModeOwnerAndLink(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	must(t, os.WriteFile(file, []byte("old"), 0o600))
	must(t, os.Chmod(file, 0o640))
	must(t, os.Symlink("file", link))
	if os.Geteuid() == 0 {
		must(t, os.Chown(file, 1234, 5678))
	}
	before := expect(t, file, "old", 0o640)

	must(t, Replace(link, []byte("new"), 0o644))
	if after := expect(t, file, "new", 0o640); after.Uid != before.Uid || after.Gid != before.Gid {
		t.Errorf("the owner is %d:%d, and was %d:%d", after.Uid, after.Gid, before.Uid, before.Gid)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 || entries[1].Type() != fs.ModeSymlink {
		t.Errorf("the folder has %v, want the file and its link", entries)
	}
}

func TestNewFilesAndFoldersIgnoreTheUmask(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "above", "own")
	defer syscall.Umask(syscall.Umask(0o077))
	must(t, MakeDir(dir, 0o750))
	must(t, Replace(filepath.Join(dir, "file"), []byte("new"), 0o644))
	expect(t, filepath.Join(dir, "file"), "new", 0o644)
	for path, mode := range map[string]fs.FileMode{dir: 0o750, filepath.Dir(dir): 0o755} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v; want mode %v", path, info, err, mode)
		}
	}
}

func TestWritePrivateFollowsNoLink(t *testing.T) {
	dir := t.TempDir()
	other, path := filepath.Join(dir, "other"), filepath.Join(dir, "private")
	must(t, Replace(other, []byte("other"), 0o644))
	must(t, os.Symlink(other, path))
	must(t, WritePrivate(path, []byte("private")))
	expect(t, path, "private", 0o600)
	expect(t, other, "other", 0o644)
}
