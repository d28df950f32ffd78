package exposure

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"vigil/correlate/tree"
	"vigil/internal/support/procs"
	"vigil/internal/support/shell"
)

// maxDetours is how often a shell may leave the order of its command once the call is exposed. Which steps it
// skips can depend on a secret, so this bounds what a command can spell with them.
const maxDetours = 3

// script is a shell that runs a command, and how far it has got.
type script struct {
	shell.Outline
	// shell is the shell as it started. clean is the latest program that it started before the call's
	// exposure, or else itself: all that it inherited then is harmless.
	shell, clean *tree.Image
	// text holds the secrets that the command itself spells out or expands. They reach only the programs that are given them.
	text step

	started []bool // by step
	// next is the first pipeline that has not begun, and detours counts the times that another began in its place.
	next, detours int
}

// match returns the step of the command that a program is, or nil. Each step is matched once.
func (sc *script) match(img *tree.Image, home string, exposed bool) *shell.Step {
	if img.Cut {
		return nil
	}
	if !exposed {
		sc.clean = img
	}
	found := -1
	for i := range sc.Steps {
		s := &sc.Steps[i]
		if sc.started[i] || !runs(img, s.Words, home) || exposed && !sc.inheritsOnly(img, s, home) {
			continue
		}
		if found = i; s.Pipeline >= sc.next-1 {
			break
		}
	}
	if found < 0 {
		return nil
	}
	s := &sc.Steps[found]
	if inOrder := s.Pipeline == sc.next || s.Pipeline == sc.next-1; exposed && !inOrder {
		sc.detours++
	}
	sc.started[found], sc.next = true, max(sc.next, s.Pipeline+1)
	if sc.detours > maxDetours {
		return nil
	}
	return s
}

// runs reports whether a program was started with these words. A script's interpreter comes before them.
func runs(img *tree.Image, words []string, home string) bool {
	extra := len(img.Argv) - len(words)
	if extra < 0 {
		return false
	}
	same := func(word, arg string) bool { return isSpelled(word, arg, home) }
	if !slices.EqualFunc(words[1:], img.Argv[extra+1:], same) {
		return false
	}
	name := img.Argv[extra]
	if extra == 0 {
		return same(words[0], name)
	}
	// The kernel puts a script's first line before its path, and the line has two parts at most.
	return extra <= 2 && name == img.Script && name != img.Exe && (same(words[0], name) || words[0] == path.Base(name))
}

// isSpelled reports whether a text is the one in the command, where "~" may stand for the home.
func isSpelled(spelled, text, home string) bool {
	return text == spelled || text == strings.Replace(spelled, "~", home, 1)
}

// inheritsOnly reports whether a program's folder and variables are those from before the call's exposure,
// with the changes that the command spells out for this step and no others.
func (sc *script) inheritsOnly(img *tree.Image, s *shell.Step, home string) bool {
	if img.Cwd != folder(s.Dir, sc.shell.Cwd, sc.clean.Cwd, home) {
		return false
	}
	// That program may have been given variables of its own, by a function. The shell's start lacks what it has loaded since.
	fresh := variablesOf(sc.shell.Env)
	if dirs := procs.Getenv(sc.clean.Env, "PATH"); dirs != "" {
		fresh["PATH"] = dirs
	}
	return sc.hasVariables(img, s, variablesOf(sc.clean.Env), home) || sc.hasVariables(img, s, fresh, home)
}

func (sc *script) hasVariables(img *tree.Image, s *shell.Step, expected map[string]string, home string) bool {
	atStart := variablesOf(sc.shell.Env)
	for name := range sc.Exports {
		value, exported := s.Env[name]
		switch first, had := atStart[name]; {
		case !exported && had:
			expected[name] = first
		case !exported:
			delete(expected, name)
		case value != shell.Unknown:
			expected[name] = value
		}
	}
	for name, value := range variablesOf(img.Env) {
		want, known := expected[name]
		asExpected := known && isSpelled(want, value, home)
		if !asExpected && !sc.setsItself(name, value, img, s, home) {
			return false
		}
		delete(expected, name)
	}
	return len(expected) == 0
}

// setsItself reports whether a variable is one that every shell keeps, with the value that it should have.
func (sc *script) setsItself(name, value string, img *tree.Image, s *shell.Step, home string) bool {
	isFolder := func(dir string) bool { // by its real path, or by the one that the shell was given
		start := cmp.Or(procs.Getenv(sc.shell.Env, "PWD"), sc.shell.Cwd)
		return value == folder(dir, sc.shell.Cwd, sc.clean.Cwd, home) || value == folder(dir, start, sc.clean.Cwd, home)
	}
	switch name {
	case "_":
		return value == img.Script
	case "PWD":
		return isFolder(s.Dir)
	case "OLDPWD":
		return s.OldDir != "" && isFolder(s.OldDir)
	case "SHLVL": // a shell counts itself, except for a program that takes its place
		level, _ := strconv.Atoi(procs.Getenv(sc.shell.Env, name)) // 0 if there is none
		return value == strconv.Itoa(level) || value == strconv.Itoa(level+1)
	}
	return false
}

// folder resolves a folder of the command's.
func folder(dir, start, ifUnknown, home string) string {
	if dir == shell.Unknown {
		return ifUnknown
	}
	return shell.Resolve(dir, start, home)
}

func variablesOf(env []string) map[string]string {
	variables := make(map[string]string, len(env))
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	return variables
}
