package ledger

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"vigil/internal/support/userfs"
)

const (
	// A source outside these bounds is still found when a call reads it.
	maxEntries   = 20000
	projectDepth = 8
	homeDepth    = 4
	// followDepth and maxFollowed bound the folders of a project in which new
	// sources are noticed at once.
	followDepth, maxFollowed = 2, 128
	searchEvery              = 10 * time.Minute
	maxProjects              = 64
)

// profile is what enrolments have told about a user.
type profile struct {
	home     string
	projects []string // the latest last
	path     set[string]
	exported set[string]          // hashes of NAME=value
	searched map[string]time.Time // by directory
	environs map[string][]Variable
	folders  set[string] // to be followed; false until Run has done so
	wide     bool        // the rest of the home is yet to be searched
}

func newProfile() profile {
	return profile{
		path: set[string]{}, exported: set[string]{}, searched: map[string]time.Time{},
		environs: map[string][]Variable{}, folders: set[string]{},
	}
}

// Enrol fingerprints the sources in an agent's project, its user's home and its
// environment, and returns the secrets that its calls may inherit.
func (l *Ledger) Enrol(ctx context.Context, uid uint32, cwd string, env []string) []Variable {
	a := l.account(uid)
	key := a.hash(cwd + "\x00" + strings.Join(env, "\x00"))
	a.state.Lock()
	variables, repeated := a.user.environs[key]
	a.state.Unlock()
	if !repeated {
		a.meet(env)
	}
	project, home := a.projectOf(cwd), a.Home()
	if project != "" {
		a.searchOnce(ctx, project, func() { a.searchProject(ctx, project) })
	}
	a.searchOnce(ctx, "~", func() { a.searchHome(ctx, home) })
	if !repeated {
		l.keepers.Survey(ctx, uid, cwd, env)
		var err error
		variables, err = a.learnEnviron(ctx, env)
		a.state.Lock()
		if err == nil && ctx.Err() == nil {
			remember(a.user.environs, key, variables)
		}
		a.state.Unlock()
	}
	_ = a.flush(ctx) // shown by Warnings, and tried again by Run
	return a.startupVariables(slices.Clone(variables))
}

// meet takes note of an agent's environment.
func (a *account) meet(env []string) {
	var home string
	var dirs, hashes []string
	for _, entry := range env {
		hashes = append(hashes, a.hash(entry))
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "HOME":
			if path, info, err := a.fs.Stat(value); err == nil && filepath.IsAbs(value) && info.IsDir() {
				home = path
			}
		case "PATH":
			for _, dir := range filepath.SplitList(value) {
				if path, _, err := a.fs.Stat(dir); err == nil && filepath.IsAbs(dir) {
					dirs = append(dirs, path)
				}
			}
		}
	}
	a.state.Lock()
	defer a.state.Unlock()
	if home != "" && home != a.user.home {
		a.user.home = home
		delete(a.user.searched, "~")
	}
	for _, dir := range dirs {
		remember(a.user.path, dir, true)
	}
	for _, hash := range hashes {
		remember(a.user.exported, hash, true)
	}
}

// projectOf returns, and notes, the root of the repository around cwd, or cwd.
func (a *account) projectOf(cwd string) string {
	project, info, err := a.fs.Stat(cwd)
	if err != nil || !info.IsDir() || !filepath.IsAbs(cwd) || project == "/" {
		return ""
	}
	for dir := range userfs.Above(project) {
		if userfs.Within(dir, a.Home()) {
			break
		}
		if _, _, err := a.fs.Stat(filepath.Join(dir, ".git")); err == nil {
			project = dir
			break
		}
	}
	a.state.Lock()
	defer a.state.Unlock()
	others := slices.DeleteFunc(slices.Clone(a.user.projects), func(p string) bool { return p == project })
	a.user.projects = append(others[max(0, len(others)-maxProjects+1):], project)
	return project
}

func (a *account) searchOnce(ctx context.Context, key string, search func()) {
	a.state.Lock()
	due := time.Since(a.user.searched[key]) > searchEvery
	a.state.Unlock()
	if !due {
		return
	}
	search()
	a.state.Lock()
	defer a.state.Unlock()
	if ctx.Err() == nil {
		remember(a.user.searched, key, time.Now())
	} else {
		a.user.wide = true // Run finishes it
		a.wake()
	}
}

// judgeAgain is for when the tables have changed.
func (a *account) judgeAgain(ctx context.Context) {
	var paths []string
	a.judging.Lock()
	a.state.Lock()
	for path, r := range a.byPath {
		paths, r.judged.firm = append(paths, path), false
	}
	a.state.Unlock()
	a.judging.Unlock()
	for _, path := range paths {
		a.refresh(ctx, path)
	}
	a.searchAgain()
}

// searchAgain is for when changes may have been missed.
func (a *account) searchAgain() {
	a.state.Lock()
	defer a.state.Unlock()
	clear(a.clean)
	clear(a.user.environs)
	a.user.wide = a.user.home != "" || a.user.projects != nil
	a.wake()
}

func (a *account) searchProject(ctx context.Context, project string) {
	folders := a.searchUnder(ctx, project, projectDepth, a.skips)
	a.state.Lock()
	defer a.state.Unlock()
	a.follow(project)
	for _, dir := range folders[:min(len(folders), maxFollowed)] {
		if strings.Count(dir[len(project):], "/") <= followDepth {
			a.follow(dir)
		}
	}
}

// searchHome covers the hidden folders, where tools keep credentials, and leaves
// the user's other projects to Run.
func (a *account) searchHome(ctx context.Context, home string) {
	if home == "" || home == "/" {
		return
	}
	a.searchUnder(ctx, home, homeDepth, func(dir string) bool { return a.skips(dir) || !strings.HasPrefix(dir, home+"/.") })
	a.state.Lock()
	defer a.state.Unlock()
	a.follow(home)
	a.user.wide = true
}

func (a *account) skips(dir string) bool { return userfs.Matches(a.rules.Load().Skip, dir) }

// searchUnder judges the files that have a name of note, and returns the folders
// that it went into.
func (a *account) searchUnder(ctx context.Context, root string, depth int, skip func(string) bool) (folders []string) {
	for path, entry := range a.fs.Walk(root, userfs.Limits{Depth: depth, Entries: maxEntries, Skip: skip}) {
		switch {
		case ctx.Err() != nil:
			return folders
		case entry.Name() == ".git":
			a.refresh(ctx, path+"/config")
		case !entry.IsDir():
			a.refresh(ctx, path)
			if entry.Type().IsRegular() || depth != homeDepth || filepath.Dir(path) != root || skip(path) {
				continue
			}
			// A dotfile manager links whole folders into the home.
			a.searchUnder(ctx, path, depth-2, skip)
		case !skip(path):
			folders = append(folders, path)
		}
	}
	return folders
}

// refresh judges the file at path, if it has a record or a name of note.
func (a *account) refresh(ctx context.Context, path string) {
	h, named := a.hintFor(path)
	a.state.Lock()
	recorded := a.byPath[path] != nil
	a.state.Unlock()
	if !recorded && (!named || h.kind == kindOpaque) {
		return
	}
	if f, err := a.open(path); err == nil {
		if a.known(f) != nil || !a.entries(f.id).clean.covers(f.Info.Ctime) {
			_, _ = a.judge(ctx, f, h) // its readers are told of an error
		}
		_ = f.Close()
	}
}
