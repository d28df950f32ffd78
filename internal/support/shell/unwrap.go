// Package shell reads shell commands without running them: it finds a tool
// call's command inside the client's wrapper, and works out what a command
// would send where.
package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Unwrap returns the tool call's command, given the argv of the process that
// the client started for it. Claude Code runs `bash -c "PREAMBLE && eval 'CMD' ..."`,
// and with its sandbox on wraps that in further shells and bwrap. Gemini CLI puts
// CMD in a subshell, and Codex ends its wrapper with `exec bash -c CMD`. It reports false for any other argv, a truncated one included.
func Unwrap(argv []string) (command string, ok bool) { return unwrap(argv, 0) }

// maxShellWords bounds the words of an argv that are tried as the shell. Each try may read all the rest.
const maxShellWords = 64

func unwrap(argv []string, depth int) (string, bool) {
	// The shell may come after env, bwrap or a seccomp helper.
	index, script := scriptIn(argv)
	ok := index >= 0
	if command, ok := unwrapGemini(script); ok && depth == 0 {
		return command, true
	}
	if ok && strings.Contains(script, "__CODEX_SNAPSHOT_") {
		if command, ok := unwrapCodex(script); ok {
			return command, true
		}
	}
	// A supervisor is given the command that it evaluates as an argument.
	if ok && depth <= maxNesting && argv[len(argv)-1] != script && strings.Contains(script, `"$1"`) {
		if command, ok := unwrap([]string{"sh", "-c", argv[len(argv)-1]}, depth+1); ok {
			return command, true
		}
	}
	if !ok || depth > maxNesting || !strings.Contains(script, "eval") {
		return "", false
	}
	file, err := parse(script)
	if err != nil {
		return "", false
	}
	// The call comes last: the preamble may evaluate things of its own.
	for _, call := range slices.Backward(topLevel(nil, file.Stmts...)) {
		words := make([]string, len(call.Args))
		for i, word := range call.Args {
			words[i] = literal(word, nil)
		}
		if len(words) == 2 && words[0] == "eval" {
			// The sandbox's own shell evaluates the client's wrapper in turn.
			if strings.Contains(words[1], "pwd -P") && !strings.Contains(script[min(int(call.End().Offset()), len(script)):], "pwd -P") {
				return unwrap([]string{"sh", "-c", words[1]}, depth+1)
			}
			return words[1], true
		}
		if command, ok := unwrap(words, depth+1); ok {
			return command, true
		}
	}
	return "", false
}

// unwrapGemini knows Gemini CLI's wrapper by its first command. What follows is a
// tool call's even if the rest is not as expected.
func unwrapGemini(script string) (string, bool) {
	rest, ok := strings.CutPrefix(script, "shopt -u promptvars ")
	if !ok {
		return "", false
	}
	_, rest, _ = strings.Cut(rest, "; ")
	if _, inner, ok := strings.Cut(rest, "\"$_bgpids_file\"' EXIT\n"); ok {
		rest = strings.TrimSuffix(inner, "\n)\n__code=$?\nexit $__code")
	}
	return rest, true
}

// unwrapCodex finds the shell that Codex's wrapper becomes, once it has restored the user's own.
func unwrapCodex(script string) (string, bool) {
	file, err := parse(script)
	if err != nil || len(file.Stmts) == 0 {
		return "", false
	}
	return InlineScript(Executed(script[file.Stmts[len(file.Stmts)-1].Pos().Offset():]))
}

// Same reports whether a client ran the command that it had proposed. Gemini CLI
// trims it, and takes it out of any `bash -c`.
func Same(proposed, ran string) bool {
	for range maxNesting {
		if strings.TrimSpace(proposed) == strings.TrimSpace(ran) {
			return true
		}
		first, _, _ := strings.Cut(strings.TrimSpace(proposed), " ")
		if !isPOSIXShell(first) {
			break
		}
		proposed, _ = InlineScript(onlyCommand(proposed))
		if proposed == "" {
			break
		}
	}
	return false
}

// Exec returns the command with which a shell becomes argv.
func Exec(argv []string) (string, error) {
	command := "exec"
	for _, arg := range argv {
		word, err := syntax.Quote(arg, syntax.LangPOSIX)
		if err != nil {
			return "", err
		}
		command += " " + word
	}
	return command, nil
}

// Executed is the inverse of Exec. It returns nil for a command that does anything more.
func Executed(command string) []string {
	argv := onlyCommand(command)
	if len(argv) == 0 || argv[0] != "exec" || strings.Contains(strings.Join(argv, ""), Unknown) {
		return nil
	}
	return argv[1:]
}

// onlyCommand returns the words of a script that is one simple command, with no redirection.
func onlyCommand(script string) (words []string) {
	file, err := parse(script)
	if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 || file.Stmts[0].Background {
		return nil
	}
	if call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr); ok && len(call.Assigns) == 0 {
		for _, word := range call.Args {
			words = append(words, literal(word, nil))
		}
	}
	return words
}

// topLevel appends the simple commands of a script that are in no function,
// loop or substitution.
func topLevel(calls []*syntax.CallExpr, stmts ...*syntax.Stmt) []*syntax.CallExpr {
	for _, stmt := range stmts {
		switch cmd := stmt.Cmd.(type) {
		case *syntax.CallExpr:
			calls = append(calls, cmd)
		case *syntax.BinaryCmd:
			calls = topLevel(calls, cmd.X, cmd.Y)
		case *syntax.Block:
			calls = topLevel(calls, cmd.Stmts...)
		case *syntax.Subshell:
			calls = topLevel(calls, cmd.Stmts...)
		}
	}
	return calls
}

// InlineScript returns SCRIPT when argv is a shell's, as in `bash -l -c SCRIPT`.
func InlineScript(argv []string) (string, bool) {
	if len(argv) == 0 || !isPOSIXShell(argv[0]) {
		return "", false
	}
	inline := false
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			inline = inline || strings.Contains(arg, "c")
			if strings.HasSuffix(arg, "o") || strings.HasSuffix(arg, "O") {
				i++ // the option's name
			}
		default:
			return arg, inline
		}
	}
	return "", false
}
