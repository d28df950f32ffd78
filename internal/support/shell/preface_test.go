package shell

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The preface runs after what the wrapper loads, and the command stays as it was.
func TestPrefaced(t *testing.T) {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'" }
	claude := func(command string) string {
		return "K=loaded && eval true && export K && eval " + quote(command) + " < /dev/null && pwd -P >| /dev/null"
	}
	for name, wrap := range map[string]func(string) string{
		"none":    func(command string) string { return command },
		"Claude":  claude,
		"sandbox": func(command string) string { return "env bash -c " + quote("true && eval "+quote(claude(command))) },
		"Codex": func(command string) string {
			return "__CODEX_SNAPSHOT_=1\nexport K=loaded\nexec bash -c " + quote(command)
		},
		"Gemini": func(command string) string { return "shopt -u promptvars nullglob; " + command },
	} {
		for _, command := range []string{`echo $K`, "true && eval 'echo $K'", "true\nexec echo $K", "echo $K # && eval \nexec "} {
			argv := []string{"bash", "-c", wrap(command)}
			i, arg, ok := LaunchOf(argv).Prefaced("{ test -z ${K:+x} || K=replaced; unset OTHER; }")
			if !ok {
				t.Fatalf("%s: no preface for %q", name, command)
			}
			changed := slices.Replace(slices.Clone(argv), i, i+1, arg)
			cmd := exec.Command(changed[0], changed[1:]...)
			cmd.Env = []string{"K=inherited", "PATH=/usr/bin:/bin"}
			if out, err := cmd.CombinedOutput(); err != nil || string(out) != "replaced\n" {
				t.Errorf("%s: %q gives %q, %v", name, arg, out, err)
			}
			if isPrefixed := name == "none" || name == "Gemini"; !isPrefixed && LaunchOf(changed).Command != LaunchOf(argv).Command {
				t.Errorf("%s: the command has become %q", name, LaunchOf(changed).Command)
			}
		}
	}
	if _, _, ok := LaunchOf([]string{"python3", "-c", "pass"}).Prefaced("true"); ok {
		t.Error("a program that is no shell got a preface")
	}
}
