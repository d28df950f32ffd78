package codehosts

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"vigil/internal/secrets/codehosts/extract"
	"vigil/internal/support/userfs"
)

const (
	// maxEntries bounds the entries of one walk, and maxDepth its depth.
	maxEntries, maxDepth = 300_000, 32
	// maxIgnoreFile bounds the bytes of one of git's ignore files, and maxPatterns the patterns in force in a folder.
	maxIgnoreFile, maxPatterns = 64 << 10, 2000
	objectsDir                 = ".git/objects"
)

var (
	// foreignFolders hold dependencies, caches or tools' output, whether or not git ignores them.
	foreignFolders = strings.Fields(`.git .hg .svn node_modules bower_components .pnpm-store .yarn .npm vendor third_party third-party
		Pods .venv venv site-packages dist-packages __pycache__ .tox .cache .next .nuxt .svelte-kit .turbo .terraform .gradle dist`)
	// outputFolders are left out where no ignore file says what is output. They are also good names for source.
	outputFolders = []string{"build", "out", "target", "coverage"}
)

// entry is a file that a walk has found.
type entry struct {
	userfs.Entry
	path string // from the root
	form extract.Form
	// ignore is what git ignores in its folder. Few files name a host, so only those are matched.
	ignore ignoreRules
}

type ignoreRules []gitignore.Pattern

func (rules ignoreRules) match(path string, isDir bool) bool {
	return len(rules) > 0 && gitignore.NewMatcher(rules).Match(strings.Split(path, "/"), isDir)
}

// with adds the patterns of a file, which hold in the folder dir.
func (rules ignoreRules) with(fs *userfs.User, file, dir string) ignoreRules {
	data, _ := fs.ReadFile(file, maxIgnoreFile) // with none, nothing more is ignored
	var domain []string
	if dir != "" {
		domain = strings.Split(dir, "/")
	}
	rules = slices.Clip(rules)
	for line := range strings.Lines(extract.Decode(data)) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' && len(rules) < maxPatterns {
			rules = append(rules, gitignore.ParsePattern(line, domain))
		}
	}
	return rules
}

// walk lists the files of a project that may be a person's own, shallow ones first, and git's objects.
type walk struct {
	fs   *userfs.User
	root string
	left int // entries

	files []entry
	dirs  []string // in which files may count
	// partial is set if a limit was reached.
	partial bool
}

type pendingDir struct {
	path   string
	ignore ignoreRules
}

func walkProject(ctx context.Context, fs *userfs.User, root string) (*walk, error) {
	w := &walk{fs: fs, root: root, left: maxEntries}
	level := []pendingDir{{ignore: ignoreRules{}.with(fs, root+"/.git/info/exclude", "")}}
	for depth := 0; depth < maxDepth && len(level) > 0; depth++ {
		var next []pendingDir
		for _, dir := range level {
			inner, err := w.enter(dir)
			// A folder below the root may vanish, or be closed to the user.
			if err != nil && depth == 0 {
				return nil, err
			} else if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			next = append(next, inner...)
		}
		level = next
	}
	w.addObjects()
	return w, nil
}

func (w *walk) list(dir string, wanted func(string) bool) ([]userfs.Entry, error) {
	if w.left <= 0 {
		w.partial = true
		return nil, nil
	}
	entries, seen, err := w.fs.List(filepath.Join(w.root, dir), w.left, wanted)
	w.left -= seen
	w.partial = w.partial || w.left <= 0
	return entries, err
}

// enter adds a folder's files, and returns its folders.
func (w *walk) enter(dir pendingDir) (inner []pendingDir, _ error) {
	entries, err := w.list(dir.path, func(name string) bool { return name == ".git" || name == ".gitignore" || extract.Reads(name) })
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e userfs.Entry) bool { return e.Name == name })
	}
	if isRepositoryOrVenv := has(".git") || has("pyvenv.cfg"); err != nil || dir.path != "" && isRepositoryOrVenv {
		return nil, err
	}
	w.dirs = append(w.dirs, filepath.Join(w.root, dir.path))
	if has(".gitignore") {
		dir.ignore = dir.ignore.with(w.fs, filepath.Join(w.root, dir.path, ".gitignore"), dir.path)
	}
	for _, e := range entries {
		switch at := path.Join(dir.path, e.Name); {
		case !e.IsDir:
			w.files = append(w.files, entry{Entry: e, path: at, ignore: dir.ignore})
		case slices.Contains(foreignFolders, e.Name), len(dir.ignore) == 0 && slices.Contains(outputFolders, e.Name):
		case !dir.ignore.match(at, true):
			inner = append(inner, pendingDir{at, dir.ignore})
		}
	}
	return inner, nil
}

// addObjects adds git's objects, where an agent's commit or stash waits for a person to check it out.
func (w *walk) addObjects() {
	dirs, _ := w.list(objectsDir, func(string) bool { return false }) // a project need not be a repository
	for _, dir := range dirs {
		objects, _ := w.list(path.Join(objectsDir, dir.Name), func(string) bool { return true })
		for _, e := range objects {
			at := path.Join(objectsDir, dir.Name, e.Name)
			if form := gitFormOf(at); form != extract.InProject && !e.IsDir {
				w.files = append(w.files, entry{Entry: e, path: at, form: form})
			}
		}
	}
	if len(dirs) > 0 {
		w.dirs = slices.Insert(w.dirs, 0, w.root+"/.git")
	}
}

// gitFormOf returns the form of a file among a repository's objects, or InProject for any other.
func gitFormOf(file string) extract.Form {
	switch dir := path.Dir(file); {
	case path.Base(path.Dir(dir)) != "objects":
	case len(path.Base(dir)) == 2:
		return extract.LooseObject
	case path.Ext(file) == ".pack":
		return extract.Pack
	}
	return extract.InProject
}
