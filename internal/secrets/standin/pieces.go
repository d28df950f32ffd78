package standin

import (
	"slices"
	"strings"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/lex"
)

// minLine is the average length of lines below which a wrapped spelling is replaced as a whole.
const minLine = 16

// Piece is a place in a text, with the spelling that stands there or belongs there.
type Piece struct {
	lex.Span
	Spelling
}

// Pieces cuts the matches in a text into the parts that each get a stand-in, in order. A spelling that is wrapped gives
// one for each line, so that line breaks, line numbers and indentation stay, and one line can be put back alone.
func Pieces(x *fingerprint.Index, text string, matches []fingerprint.Match) (pieces []Piece) {
	for _, m := range joined(matches) {
		for _, line := range linesOf(x, m.ID, text[m.Start:m.End]) {
			at := lex.Span{Start: m.Start + line.Start, End: m.Start + line.End}
			pieces = append(pieces, Piece{at, Spelling{ID: m.ID, Text: text[at.Start:at.End]}})
		}
	}
	return pieces
}

// Replace returns the text with what f gives in place of each piece. The pieces are in order, and do not overlap.
func Replace(text string, pieces []Piece, f func(Spelling) string) string {
	if len(pieces) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, p := range pieces {
		out.WriteString(text[done:p.Start])
		out.WriteString(f(p.Spelling))
		done = p.End
	}
	out.WriteString(text[done:])
	return out.String()
}

// joined sorts matches, and makes one of those that overlap. It goes by the first, and of equals the longest.
func joined(matches []fingerprint.Match) (out []fingerprint.Match) {
	byPlace := func(a, b fingerprint.Match) int {
		if a.Start != b.Start {
			return a.Start - b.Start
		}
		return b.End - a.End
	}
	for _, m := range slices.SortedStableFunc(slices.Values(matches), byPlace) {
		if last := len(out) - 1; last >= 0 && m.Start < out[last].End {
			out[last].End = max(out[last].End, m.End)
		} else {
			out = append(out, m)
		}
	}
	return out
}

// linesOf returns the lines of a spelling, without the blanks and quotes at their breaks.
func linesOf(x *fingerprint.Index, id, spelling string) (lines []lex.Span) {
	whole := []lex.Span{{End: len(spelling)}}
	if !strings.ContainsAny(spelling, "\n\\") || x.ID(spelling) == id {
		return whole
	}
	// Escaped line breaks and line numbers become plain breaks, of the same length.
	plain := []byte(spelling)
	lex.Unescape(nil, []byte(spelling), func(escape lex.Span) {
		if letter := strings.TrimLeft(spelling[escape.Start:escape.End], `\`); letter != "" && strings.ContainsAny(letter[:1], "\nnr") {
			copy(plain[escape.Start:], strings.Repeat("\n", escape.End-escape.Start))
		}
	})
	size := 0
	for start := 0; start < len(plain); {
		end := lex.Skip(plain, start, func(c byte) bool { return c != '\n' })
		if line := (lex.Span{Start: start, End: lex.SkipBack(plain, end, lex.IsBreak)}); line.End > line.Start {
			lines, size = append(lines, line), size+line.End-line.Start
		}
		start = lex.Skip(plain, end, lex.IsBreak)
	}
	if size < minLine*len(lines) || len(lines) == 0 {
		return whole
	}
	return lines
}

// Missed returns the places of a value that a search for its fingerprint passes over: all of one with too few letters
// and digits, and the lines of a key when each has a prefix such as grep's.
func Missed(x *fingerprint.Index, text, value string) (matches []fingerprint.Match) {
	const minRun = 8
	id := x.ID(value)
	for at := 0; strings.Contains(text[at:], value); {
		at += strings.Index(text[at:], value) + len(value)
		matches = append(matches, fingerprint.Match{ID: id, Start: at - len(value), End: at, Whole: true})
	}
	if len(matches) > 0 {
		return matches
	}
	isInKey := func(c byte) bool { return lex.IsAlnum(c) || c == '+' || c == '/' || c == '=' }
	for start := 0; start < len(text); start++ {
		end := lex.Skip(text, start, isInKey)
		if end-start >= minRun && strings.Contains(value, text[start:end]) {
			matches = append(matches, fingerprint.Match{ID: id, Start: start, End: end})
		}
		start = end
	}
	return matches
}
