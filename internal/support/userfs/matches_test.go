package userfs

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

// Matches passes over most patterns without the matcher, and must not pass over one that matches.
func TestMatchesAgreesWithTheMatcher(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(parts ...string) (text string) {
		for range 1 + random.IntN(4) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	matched := 0
	for range 50_000 {
		pattern := draw("a", "b", ".", "é", "/", "*", "**", "?", "[ab]", "[!a]", "{a,b}", "{a,}", `\a`, `\*`)
		path := filepath.Join("/", draw("a", "b", ".", "é", "/", "*"))
		whole, subject := pattern, path
		if !strings.Contains(pattern, "/") {
			subject = filepath.Base(path)
		} else if pattern[0] != '/' {
			whole = "/**/" + pattern
		}
		want := doublestar.MatchUnvalidated(whole, subject)
		if got := Matches([]string{pattern}, path); got != want {
			t.Fatalf("%q on %q: %v", pattern, path, got)
		}
		if want {
			matched++
		}
	}
	if matched < 1000 {
		t.Errorf("only %d draws matched", matched)
	}
}
