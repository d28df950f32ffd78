package opaque

import "vigil/internal/secrets/lex"

// letters scores ASCII tokens as base64 and its like, by how their characters follow each other.
type letters struct {
	last, beforeLast byte
	seen             recent
}

// What one character scores, by the one before it.
const (
	usualPair   = -2.5
	oddPair     = 7
	caseChange  = 4 // on top of either, for a capital after a small letter
	classChange = 6 // between a letter and a digit
	echo        = -3
	tokenCost   = 3
)

func (l *letters) score(t *token) (score float32) {
	if !t.joined {
		l.last, l.beforeLast, score = 0, 0, -tokenCost
	}
	var sum uint32
	for _, c := range t.text {
		score += l.pair(c)
		l.last, l.beforeLast, sum = c, l.last, mix(sum, c)
	}
	// A minifier's names look random, but they come again.
	const longestName = 7
	isName := len(t.text) <= longestName && (!t.joined || len(t.text) > 2)
	if isName && l.seen.add(sum) {
		return min(score, -tokenCost)
	}
	if isMapping(t) {
		return min(score, -2*tokenCost)
	}
	if hasHexPrefix(t.text) || lex.Every(t.text, lex.IsHex) && len(t.text) > 2 {
		return min(score, 0) // numbers knows better
	}
	return score
}

func (l *letters) pair(c byte) float32 {
	switch last := l.last; {
	case last == 0:
		return 0
	case c == last || c == l.beforeLast:
		return echo
	case c == last+1: // an alphabet
		return 0
	case lex.IsDigit(c) && lex.IsDigit(last):
		return 0
	case lex.IsDigit(c) || lex.IsDigit(last):
		return classChange
	}
	var score float32 = oddPair
	if lex.Follows(l.last, c) {
		score = usualPair
	}
	switch {
	case lex.IsLower(l.last) && lex.IsUpper(c) && lex.IsLower(l.beforeLast): // as between two words of a name
		return caseChange
	case lex.IsLower(l.last) && lex.IsUpper(c), lex.IsLower(c) && lex.IsUpper(l.last) && lex.IsUpper(l.beforeLast):
		return score + 2*caseChange
	}
	return score
}

// isMapping reports whether a token is a segment of a source map: four or five small numbers in base64, where the
// digits from "g" on say that more of the number follows. Few random tokens have that form.
func isMapping(t *token) bool {
	const longest = 14
	if len(t.text) > longest || len(t.gap) == 0 || t.gap[0] != ',' && t.gap[0] != ';' {
		return false
	}
	isLastDigit := func(c byte) bool { return lex.IsLetter(c) && c < 'g' }
	numbers := lex.Count(string(t.text), isLastDigit)
	return (numbers == 4 || numbers == 5) && isLastDigit(t.text[len(t.text)-1])
}

// recent is a set of hashes that forgets.
type recent [1 << 12]uint32

// add reports whether a hash was there already.
func (r *recent) add(sum uint32) bool {
	slot := &r[sum*0x9e3779b1>>20]
	was := *slot == sum+1
	*slot = sum + 1
	return was
}

func mix(sum uint32, c byte) uint32 { return sum*131 + uint32(c) }
