package shell

import (
	"slices"
	"strings"
)

// Launch is a call's first program.
type Launch struct {
	Argv []string
	// Command is what it has a shell run, if anything. IsWrapped is set if that lies in a client's wrapper.
	Command   string
	IsWrapped bool
}

// LaunchOf finds the command in a program's arguments.
func LaunchOf(argv []string) Launch {
	if command, ok := Unwrap(argv); ok {
		return Launch{argv, command, true}
	}
	_, script := scriptIn(argv)
	return Launch{Argv: argv, Command: script}
}

// scriptIn returns the inline script of the shell that argv is or starts, and its index, which is -1 if there is none.
func scriptIn(argv []string) (int, string) {
	for i, tries := 0, 0; i < len(argv) && tries < maxShellWords; i++ {
		if !isPOSIXShell(argv[i]) {
			continue
		}
		if script, ok := InlineScript(argv[i:]); ok {
			return i + slices.Index(argv[i:], script), script
		}
		tries++
	}
	return -1, ""
}

// Prefaced returns one of the arguments, changed so that the shell runs a preface just before the command,
// and so after all that it loads. The preface must have no quote or backslash, since it may land inside the wrapper's quotes.
// It adds no line, so the numbers in the shell's errors stay.
func (l Launch) Prefaced(preface string) (index int, arg string, ok bool) {
	argv := l.Argv
	index, script := scriptIn(argv)
	if _, isGemini := unwrapGemini(script); index < 0 || !l.IsWrapped || isGemini {
		return index, preface + "; " + script, index >= 0
	}
	// Claude Code evaluates the command, and Codex becomes it. A supervisor has the wrapper as its last argument.
	word, then := "&& eval ", " && "
	if strings.Contains(script, "__CODEX_SNAPSHOT_") {
		word, then = "\nexec ", "; "
	} else if last := len(argv) - 1; last != index && strings.Contains(argv[last], word) {
		index, script = last, argv[last]
	}
	at := len(script)
	for range 1 + strings.Count(l.Command, word) {
		if at = strings.LastIndex(script[:at], word); at < 0 {
			return 0, "", false
		}
	}
	at += strings.Index(word, "e")
	return index, script[:at] + preface + then + script[at:], true
}
