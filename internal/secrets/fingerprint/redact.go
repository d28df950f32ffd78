package fingerprint

import (
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
)

// Redact replaces each match with the [Marker]. Matches may overlap and come in any order.
func Redact(text string, matches []Match) string {
	if len(matches) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for _, m := range slices.SortedFunc(slices.Values(matches), func(a, b Match) int { return a.Start - b.Start }) {
		if m.Start > done || out.Len() == 0 {
			out.WriteString(text[done:m.Start])
			out.WriteString(Marker)
		}
		done = max(done, m.End)
	}
	out.WriteString(text[done:])
	return out.String()
}

// Marker stands where a secret was removed.
const Marker = lex.Marker

// HasMarker reports whether something was redacted from the text.
func HasMarker(text string) bool { return lex.HasMarker(text) }
