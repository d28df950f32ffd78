package keepers

import (
	"fmt"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"vigil/internal/support/userfs"
)

// The causes of a refusal, each with a way forward.

const whichItLoads = ", which it loads"

// byAnAgent words the refusal for an agent's file.
func byAnAgent(r *run, path, relation string) string {
	vouch := "If the user trusts it, they can run " + approveFrom(installationOf(r, path))
	if dir := filepath.Dir(path); filepath.Base(dir) == "__pycache__" && relation == whichItLoads {
		return fmt.Sprintf("an agent wrote %s%s. Delete %s, and the tool will compile its own. %s instead", path, relation, dir, vouch)
	}
	return fmt.Sprintf("an agent wrote %s%s. %s", path, relation, vouch)
}

// installationOf returns what to vouch for, so that the next file of the same tool is not refused in turn: the
// virtual environment, package or prefix that a file belongs to, or else the file.
func installationOf(r *run, path string) string {
	if venv := r.venvAround(path); venv != "" {
		return venv
	}
	if members := r.originals.members(path); len(members) > 0 {
		return members[0].root
	}
	installation := path
	for dir := range userfs.Above(filepath.Dir(path)) {
		if userfs.Within(dir, r.user.Home) || holdsProject(r, dir) {
			break
		}
		isPrefix := filepath.Join(dir, "bin") == filepath.Dir(path) && filepath.Base(dir) != ".local"
		if isPrefix || userfs.Matches([]string{"node_modules/[^@.]*", "node_modules/@*/*", "{site,dist}-packages"}, dir) {
			installation = dir
		}
	}
	return installation
}

func holdsProject(r *run, dir string) bool {
	for _, project := range r.user.Projects {
		if userfs.Within(dir, project) {
			return true
		}
	}
	return false
}

// notInstalled words the refusal for a program that only lies in a project or a temporary folder.
func notInstalled(path string) string {
	return fmt.Sprintf("%s is not an installed program. If the user trusts it, they can start the agent with %s on its PATH",
		path, filepath.Dir(path))
}

// unsteadyLink words the refusal for a script that was started by a link.
func unsteadyLink(r *run) string {
	return fmt.Sprintf("%s is a link that an agent may have made. Run %s itself", r.given, r.script)
}

// waysOut says what to do about a setting of an agent's.
func waysOut(s Setting) string {
	switch {
	case s.Where != "":
		return "Take that out or, if the user wants it, they can run " + approveFrom(s.Where)
	case strings.HasPrefix(s.Key, "$"):
		return "Run it without that or, if the user wants it, they can export it before they start the agent"
	}
	return "Run it without that or, if the user wants it, they can put it in the tool's own configuration"
}

func approveFrom(path string) string {
	if quoted, err := syntax.Quote(path, syntax.LangBash); err == nil {
		path = quoted
	}
	return "`vigil approve --from " + path + "`"
}
