package shell

import (
	"path"
	"slices"
	"strings"
)

var (
	// posixShells take the language that Analyze reads.
	posixShells = []string{"sh", "bash", "dash", "zsh", "ash", "ksh", "mksh"}
	shells      = append(slices.Clip(posixShells), "fish", "busybox")
	// interpreters run code that cannot be read here.
	interpreters = []string{
		"python", "pypy", "node", "nodejs", "bun", "deno", "perl", "ruby", "php", "lua", "luajit", "awk", "gawk", "mawk", "jq",
		"java", "tclsh", "Rscript", "pwsh",
	}
)

// Among reports whether a program is one of those named, whatever its folder and whatever version follows its name.
func Among(names []string, program string) bool {
	return slices.Contains(names, strings.TrimRight(path.Base(program), "0123456789."))
}

// Shells returns the names of all shells.
func Shells() []string { return slices.Clone(shells) }

// IsShell reports whether a program is a shell.
func IsShell(program string) bool { return Among(shells, program) }

// IsInterpreter reports whether a program runs code in another language than the shell's.
func IsInterpreter(program string) bool { return Among(interpreters, program) }

func isPOSIXShell(program string) bool { return Among(posixShells, program) }
