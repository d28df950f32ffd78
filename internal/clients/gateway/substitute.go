package gateway

import (
	"cmp"
	"slices"
	"strings"

	"vigil/internal/secrets/fingerprint"
)

// substitute is what is shown in place of a part of a text: a secret's stand-in, or the marker for what has none.
type substitute struct {
	start, end int
	with       string
}

func marked(start, end int) substitute { return substitute{start, end, fingerprint.Marker} }

func (s substitute) isMarker() bool { return s.with == fingerprint.Marker }

// ordered sorts substitutes, and makes one of those that overlap: the one that covers the others, or else a marker.
func ordered(all []substitute) (out []substitute) {
	rank := func(s substitute) int { return strings.Count(s.with, fingerprint.Marker) } // of equals, the stand-in
	slices.SortFunc(all, func(a, b substitute) int { return cmp.Or(a.start-b.start, b.end-a.end, rank(a)-rank(b)) })
	for _, s := range all {
		switch last := len(out) - 1; {
		case last < 0 || s.start >= out[last].end:
			out = append(out, s)
		case s.end > out[last].end:
			out[last] = marked(out[last].start, s.end)
		}
	}
	return out
}

// substituted returns a text with its substitutes, which are ordered.
func substituted(text string, all []substitute) string {
	var out strings.Builder
	done := 0
	for _, s := range all {
		out.WriteString(text[done:s.start] + s.with)
		done = s.end
	}
	return out.String() + text[done:]
}
