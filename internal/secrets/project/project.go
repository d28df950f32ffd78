// Package project says which repository a folder lies in, and gives the one name of a remote. Package sources decides
// from that which project a source belongs to.
package project

import (
	"iter"
	"path/filepath"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/support/userfs"
)

// maxPointer bounds a file that only names a folder.
const maxPointer = 4096

// Repository is one work tree of a git repository.
type Repository struct {
	WorkTree string
	// GitDir holds the work tree's index, and CommonDir the objects and configuration of all the work trees.
	GitDir, CommonDir string
}

// Around yields the repositories that a folder lies in, the nearest first. None is the home folder or above it.
func Around(fs *userfs.User, homeDir, folder string) iter.Seq[Repository] {
	return func(yield func(Repository) bool) {
		for dir := range userfs.Above(folder) {
			if !MayBe(homeDir, dir) {
				return
			}
			if r, ok := At(fs, dir); ok && !yield(r) {
				return
			}
		}
	}
}

// MayBe reports whether a folder can be a project, which the home folder and those above it cannot.
func MayBe(homeDir, folder string) bool {
	return filepath.IsAbs(folder) && folder != "/" && !userfs.Within(folder, homeDir)
}

// At returns the repository whose work tree is this very folder, if there is one.
func At(fs *userfs.User, folder string) (Repository, bool) {
	gitDir, info, err := fs.Stat(filepath.Join(folder, ".git"))
	if err != nil {
		return Repository{}, false
	}
	r := Repository{WorkTree: folder, GitDir: gitDir, CommonDir: gitDir}
	if info.IsDir() {
		return r, true
	}
	if r.GitDir = Pointer(fs, folder, ".git", "gitdir:"); r.GitDir == "" {
		return Repository{}, false
	}
	// A submodule has no common folder. A work tree that its repository does not list is on its own too.
	r.CommonDir = r.GitDir
	if common := Pointer(fs, r.GitDir, "commondir", ""); common != "" && Pointer(fs, r.GitDir, "gitdir", "") == gitDir {
		r.CommonDir = common
	}
	return r, true
}

// Pointer returns the path that one of git's files in dir names after a prefix, with links resolved, or "".
func Pointer(fs *userfs.User, dir, name, prefix string) string {
	data, err := fs.ReadFile(filepath.Join(dir, name), maxPointer)
	if err != nil {
		return ""
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(data), prefix))
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path, _, _ = fs.Stat(path) // "" if it leads nowhere
	return path
}

// Root returns the repository's main work tree, or the folder of a bare one.
func (r Repository) Root() string {
	switch {
	case r.CommonDir == r.GitDir:
		return r.WorkTree
	case filepath.Base(r.CommonDir) == ".git":
		return filepath.Dir(r.CommonDir)
	}
	return r.CommonDir
}

// RemoteName returns "host/path" for a remote's URL in any of git's spellings, or "" for a local path.
// It holds no user name or password.
func RemoteName(url string) string {
	var authority, path string
	if _, rest, hasScheme := strings.Cut(url, "://"); hasScheme {
		authority, path, _ = strings.Cut(rest, "/")
	} else if before, after, ok := strings.Cut(url, ":"); ok && !strings.Contains(before, "/") {
		authority, path = before, after
	}
	host := hosts.Normal(hosts.Of(authority))
	path, _, _ = strings.Cut(path, "?")
	path = strings.TrimSuffix(strings.ToLower(strings.Trim(path, "/")), ".git")
	if host == "" || path == "" {
		return ""
	}
	return host + "/" + path
}
