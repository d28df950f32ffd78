package mcp

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// trustedVariables are those of the person's variables that a trusted server keeps.
var trustedVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
}

// fixedVariables are set for every trusted server.
var fixedVariables = []string{
	// An .npmrc can give node code that is in no file. This outranks every .npmrc, which an empty value would not.
	"npm_config_node_options= ", "pnpm_config_node_options= ",
	// What the server compiled on one start would be code that a call wrote on the next.
	"NODE_DISABLE_COMPILE_CACHE=1", "PYTHONDONTWRITEBYTECODE=1",
}

// packageRunners are the first words of commands that fetch a package and run it. They prefer what they find in
// and above their working folder, and obey its settings.
var packageRunners = [][]string{
	{"npx"}, {"npm", "exec"}, {"npm", "x"}, {"pnpx"}, {"pnpm", "dlx"}, {"yarn", "dlx"}, {"bunx"}, {"bun", "x"},
	{"uvx"}, {"uv", "tool", "run"}, {"pipx", "run"},
}

// taskRunners are those of commands that take the real command from a file of the project's, which they do not load as code.
var taskRunners = [][]string{{"npm"}, {"pnpm"}, {"yarn"}, {"bun", "run"}, {"deno", "task"}, {"make"}, {"just"}}

// TrustedEnv returns the environment for a trusted server, given the person's.
func TrustedEnv(getenv func(string) string) (env []string) {
	for _, name := range trustedVariables {
		if value := getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return append(env, fixedVariables...)
}

// startsWithAny reports whether the command begins with one of these lists of words, wherever its program lies.
func (t Target) startsWithAny(starts [][]string) bool {
	words := append([]string{filepath.Base(t.Command[0])}, t.Command[1:]...)
	return slices.ContainsFunc(starts, func(start []string) bool {
		return len(words) >= len(start) && slices.Equal(words[:len(start)], start)
	})
}

// Folder returns the working folder, to which the trust in a command is bound. A URL is the same everywhere, and has none.
func (t Target) Folder() (string, error) {
	if t.isRemote() {
		return "", nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// Program returns the absolute path of what the command starts, for a person to trust. A URL has none.
func (t Target) Program() (string, error) {
	if t.isRemote() {
		return "", nil
	}
	if t.startsWithAny(taskRunners) && !t.startsWithAny(packageRunners) {
		return "", fmt.Errorf("%s runs whatever the project's files say, and an agent can edit those; "+
			"give the proxy the server's own command, and trust that", t.Command[0])
	}
	program, err := exec.LookPath(t.Command[0])
	if err != nil {
		return "", err
	}
	return filepath.Abs(program)
}

// Pinned returns the server as it starts once it is trusted: with the program that the person's PATH gave, and
// a package runner in a folder that only root can write. The runner's relative paths keep their meaning.
func (t Target) Pinned(program, folder, emptyDir string) Target {
	if t.isRemote() {
		return t
	}
	t.id, t.Command = t.ID(), slices.Clone(t.Command)
	if t.startsWithAny(packageRunners) {
		t.Dir = emptyDir
		for i, word := range t.Command {
			t.Command[i] = anchored(word, folder)
		}
	}
	t.Command[0] = program
	return t
}

// anchored makes an argument absolute if it is plainly a relative path, or a flag with one. It may be a file's
// name too, since ID is then another. A bare word stays, or an agent could make a folder that hides a package.
func anchored(word, folder string) string {
	flag, value := "", word
	if name, rest, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "-") {
		flag, value = name+"=", rest
	}
	first, _, _ := strings.Cut(value, "/")
	if first == "." || first == ".." || !filepath.IsAbs(word) && isFile(word) {
		return flag + filepath.Join(folder, value)
	}
	return word
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
