package shell

import (
	"slices"
	"strings"
)

// CommandOf returns the command that a call's first program is to run, with or without a client's wrapper, or "".
func CommandOf(argv []string) string {
	if command, ok := Unwrap(argv); ok {
		return command
	}
	_, script := scriptIn(argv)
	return script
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

// Prefaced returns one argument of a call's first program, changed so that the shell runs a preface just before the command,
// and so after all that it loads. The preface must have no quote or backslash, since it may land inside the wrapper's quotes.
// It adds no line, so the numbers in the shell's errors stay.
func Prefaced(argv []string, preface string) (index int, arg string, ok bool) {
	index, script := scriptIn(argv)
	command, isWrapped := Unwrap(argv)
	if _, isGemini := unwrapGemini(script); index < 0 || !isWrapped || isGemini {
		return index, preface + "; " + script, index >= 0
	}
	// Claude Code evaluates the command, and Codex becomes it. A supervisor has the wrapper as its last argument.
	word := "&& eval "
	if strings.Contains(script, "__CODEX_SNAPSHOT_") {
		word = "\nexec "
	} else if last := len(argv) - 1; last != index && strings.Contains(argv[last], word) {
		index, script = last, argv[last]
	}
	at := len(script)
	for range 1 + strings.Count(command, word) {
		if at = strings.LastIndex(script[:at], word); at < 0 {
			return 0, "", false
		}
	}
	at += strings.Index(word, "e")
	return index, script[:at] + preface + " && " + script[at:], true
}
