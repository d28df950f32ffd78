package shell_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"vigil/internal/support/shell"
)

func TestASplicedTextStaysText(t *testing.T) {
	const place = "PLACE0"
	splice := func(command, text string) (string, error) {
		at := strings.Index(command, place)
		return shell.Splice(command, []shell.Insertion{{Start: at, End: at + len(place), Text: text}})
	}
	for _, text := range []string{"pl41n/+=", `a'b"c\d`, "$(echo x)`echo y`$HOME", "a b;c&d|e>f#g*{h,i}~!", `end\`} {
		for _, command := range []string{
			"printf %s PLACE0", "printf %s 'PLACE0'", `printf %s "PLACE0"`, "printf %s $'PLACE0'", `printf %s "$(printf %s PLACE0)"`,
			`export V=PLACE0; bash -c 'printf %s "$V"'`, "cat <<E\nPLACE0\nE", "cat <<'E'\nPLACE0\nE", "cat <<E\n$(printf %s 'PLACE0')\nE", "cat <<<PLACE0",
		} {
			spliced, err := splice(command, text)
			if err != nil {
				t.Errorf("%q in %q: %v", text, command, err)
				continue
			}
			if out, err := exec.CommandContext(t.Context(), "bash", "-c", spliced).Output(); err != nil || strings.TrimSuffix(string(out), "\n") != text {
				t.Errorf("%q prints %q, want %q: %v", spliced, out, text, err)
			}
		}
	}
	for _, command := range []string{
		"sh -c 'echo PLACE0'", `eval "echo PLACE0"`, "echo `echo PLACE0`", "echo ${V:-PLACE0}", "bash <<'E'\necho PLACE0\nE", "echo 'PLACE0",
	} {
		if spliced, err := splice(command, "a;$(id)"); !errors.Is(err, shell.ErrNotText) {
			t.Errorf("%q became %q", command, spliced)
		}
	}
}
