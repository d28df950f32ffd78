package keepers

import (
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/support/userfs"
)

// isToldToUse reports whether a setting names the file as a key to authenticate with.
func (role Role) isToldToUse(path string) bool {
	r := role.run
	return slices.ContainsFunc(role.settings, func(s Setting) bool {
		if !r.tool.Uses.Has(s.Key) {
			return false
		}
		name, _, _ := strings.Cut(s.Value, ":") // curl takes a passphrase after it
		return r.resolves(s.Value, path) || r.resolves(name, path) ||
			s.Where != "" && r.resolves(filepath.Join(filepath.Dir(s.Where), s.Value), path)
	})
}

// maySend reports whether the tool could read a key as data too, in a way that no argument spells out.
func (role Role) maySend(path string) bool {
	r := role.run
	if r.tool.SendsNoFiles {
		return false
	}
	if role.packs() && inPackage(r, path) {
		return true
	}
	_, key, _ := r.user.FS.Stat(path)
	settings := slices.Clone(role.settings)
	for _, arg := range r.args {
		settings = append(settings, Setting{Value: arg})
	}
	return slices.ContainsFunc(settings, func(s Setting) bool {
		if role.Fetcher && s.Agent && s.Where != "" { // its files take flags in too many spellings
			return true
		}
		return slices.ContainsFunc(r.tool.Sends, func(expression string) bool {
			return slices.ContainsFunc(r.rules.patterns[expression].FindAllStringSubmatch(s.Key+"="+s.Value, -1), func(match []string) bool {
				return !isOtherFile(r, match[len(match)-1], key)
			})
		})
	})
}

// isOtherFile reports whether a name has stood, since the process started, for one file that is not the key.
func isOtherFile(r *run, name string, key userfs.Info) bool {
	if name == "-" { // whoever opened the standard input is judged for that
		return true
	}
	path := r.abs(name)
	resolved, info, err := r.user.FS.Stat(path)
	if err != nil || info.IsDir() || info.Ino == key.Ino || strings.ContainsAny(name, "{[") || resolved != filepath.Clean(path) {
		return false
	}
	// A folder in between could have been a link until now.
	for at := range userfs.Above(resolved) {
		if _, info, err := r.user.FS.Lstat(at); !userfs.Within(at, r.Cwd) && (err != nil || r.changedSinceStart(info)) {
			return false
		}
	}
	return true
}

// packs reports whether the run may copy whole packages, as to publish them.
func (role Role) packs() bool {
	packs := role.run.tool.Packs
	return slices.ContainsFunc(role.run.args, packs.Has) || slices.ContainsFunc(role.settings, func(s Setting) bool { return packs.Has(s.Key) })
}

// inPackage reports whether a file lies in a folder with the tool's manifest.
func inPackage(r *run, path string) bool {
	for dir := range userfs.Above(filepath.Dir(path)) {
		if _, _, err := r.user.FS.Stat(filepath.Join(dir, r.tool.Probe.Manifest)); err == nil {
			return true
		}
	}
	return false
}
