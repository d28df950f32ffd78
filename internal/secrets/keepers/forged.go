package keepers

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"vigil/internal/support/userfs"
)

// forged says why the code that runs may not be the tool's, or "".
func forged(r *run) string {
	for _, option := range r.options {
		if r.interpreter.Options == "" || !r.rules.patterns[r.interpreter.Options].MatchString(option) {
			name, _, _ := strings.Cut(option, "=")
			return fmt.Sprintf("its interpreter was given %.32s", name)
		}
	}
	if r.given != r.script && !steadyLink(r) {
		return unsteadyLink(r)
	}
	for _, archive := range r.archives {
		if !steadyPath(r, archive) {
			return archive + " has changed since it started"
		}
	}
	own := false
	for _, path := range []string{r.Exe, r.script} {
		if path == "" {
			continue
		}
		why, owner := forgedProgram(r, path)
		if why != "" {
			return why
		}
		own = own || owner == r.UID
	}
	return forgedCode(r, own)
}

// forgedProgram is forged for the program or its script. It also returns the file's owner.
func forgedProgram(r *run, path string) (why string, owner uint32) {
	written := r.Written && path == r.Exe
	f, err := r.user.FS.Open(path)
	if err != nil {
		if written {
			return byAnAgent(r, path, ""), 0
		}
		return path + " cannot be examined. Run it again", 0
	}
	defer f.Close()
	// The kernel names the script that was really opened, when it reports that as a load.
	stillTheSame := path != r.Exe || f.Info.Ino == r.Inode && !r.changedSinceStart(f.Info)
	switch {
	case f.Path != path:
		why = path + " has been replaced by a link. Run " + f.Path + " itself"
	case written || r.user.Authors.ByAgent(f):
		if !stillTheSame || !r.originals.genuine(f) {
			why = byAnAgent(r, path, "")
		}
	case f.Info.Owner == r.UID && !r.installed(path):
		why = notInstalled(path)
	}
	return why, f.Info.Owner
}

// installed tells a user's own tools from files that only have a tool's name.
func (r *run) installed(path string) bool {
	if r.user.OnPath(filepath.Dir(path)) || userfs.Matches(r.rules.Installs, path) {
		return true
	}
	return r.outsideWork(path) || filepath.Dir(path) == r.venvAround(path)+"/bin"
}

// venvAround returns the Python virtual environment that a file is in, or "".
func (r *run) venvAround(path string) string {
	for dir := range userfs.Above(filepath.Dir(path)) {
		if _, _, err := r.user.FS.Stat(filepath.Join(dir, "pyvenv.cfg")); err == nil && !userfs.Within(dir, r.user.Home) {
			return dir
		}
	}
	return ""
}

// outsideWork reports whether a path is in no project and no temporary folder, where a stranger's files may lie.
func (r *run) outsideWork(path string) bool {
	temporary := userfs.Matches([]string{"/tmp/**", "/var/tmp/**", "/dev/shm/**"}, path) && !userfs.Within(r.user.Home, path)
	return !temporary &&
		!slices.ContainsFunc(r.user.Projects, func(dir string) bool {
			return dir != r.user.Home && userfs.Within(dir, path)
		})
}

// steadyLink reports whether the links that lead to the script are those that the interpreter followed. One that is
// swapped after exec would make any script pass for the keeper that it then points to.
func steadyLink(r *run) bool {
	for at := range userfs.Above(r.given) {
		_, link, err := r.user.FS.Lstat(at)
		_, target, _ := r.user.FS.Stat(at)
		if err != nil {
			return false
		}
		if link.Ino != target.Ino && link.Owner == r.UID && (r.changedSinceStart(link) || !installedByLink(r)) {
			return false
		}
	}
	return true
}

// installedByLink is installed for the name that the script was given. A version manager may keep its link for each
// shell in a temporary folder, so a link to the tool's whole installation counts wherever it is.
func installedByLink(r *run) bool {
	dir, _, err := r.user.FS.Stat(filepath.Dir(r.given))
	return r.installed(filepath.Clean(r.given)) || err == nil && r.installed(filepath.Join(dir, filepath.Base(r.given)))
}

// steadyPath reports whether the folders above a file are those that the process found at its start.
func steadyPath(r *run, path string) bool {
	for dir := range userfs.Above(filepath.Dir(path)) {
		if _, info, err := r.user.FS.Lstat(dir); err != nil || dir != "/tmp" && dir != "/" && r.changedSinceStart(info) {
			return false
		}
	}
	return true
}

// changedSinceStart reports whether the user may have changed or moved a file since the exec.
func (r *run) changedSinceStart(info userfs.Info) bool {
	if r.Started.IsZero() {
		return info.Owner == r.UID && isNew(info)
	}
	return info.Owner == r.UID && info.Ctime > r.Started.UnixNano()
}

func isNew(link userfs.Info) bool { return time.Since(time.Unix(0, link.Ctime)) < linkAge }

// programDir is the folder that the table's "./" stands for.
func (r *run) programDir() string {
	if r.module != "" { // a virtual environment is found from the link to its interpreter
		return filepath.Dir(r.abs(cmp.Or(r.Script, r.Exe)))
	}
	return filepath.Dir(r.program())
}

// forgedCode looks ahead at the files that the table says the tool loads. What lies beside a program that the
// user does not own is not the user's to write either.
func forgedCode(r *run, own bool) string {
	patterns := r.tool.Code
	if r.interpreter != nil {
		patterns = slices.Concat(patterns, r.interpreter.Code)
	}
	if r.module != "" {
		_, info, _ := r.user.FS.Stat(r.programDir())
		own = own || info.Owner == r.UID
	}
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "./") && !own {
			continue
		}
		for _, place := range r.places(pattern) {
			for _, path := range r.user.FS.Glob(place, maxCode) {
				if agentWrote(r, path) {
					return byAnAgent(r, path, whichItLoads)
				}
			}
		}
	}
	return ""
}

func agentWrote(r *run, path string) bool {
	f, err := r.user.FS.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return r.user.Authors.ByAgent(f)
}
