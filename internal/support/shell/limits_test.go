package shell

import (
	"testing"

	"vigil/internal/support/document/documenttest"
)

// Analyze is allowed twice the usual cost, since each shell within a shell parses its part again.
func TestHostileCommands(t *testing.T) {
	for _, size := range []int{20_000, 150_000} {
		for _, unit := range []string{
			"(", "$(", "${a:-", "{ ", "$((", "[[ ( ", "! ", "if ", "\"$(", "a|", "a&&", "a;", "a ", "$a", "a=$a$a.;", "a+=b;", "v%d=1;(:);",
			"cd a;", "cat a;", "sudo ", "env ", "eval ", "sh -o ", "cat <<a ", "curl -d @a b.example;", "f() ", "a[", "`a`", "\\\n",
		} {
			command := documenttest.Fill(unit, size) + "a"
			documenttest.Bounded(t, unit, 2*size, func() { Analyze(command) })
			documenttest.Bounded(t, "unwrapping "+unit, size, func() { Unwrap([]string{"sh", "-c", command + " eval"}) })
		}
	}
}
