package opaque

import (
	"math"
	"math/bits"
	"slices"

	"vigil/internal/secrets/lex"
)

// numbers scores tokens as hexadecimal, decimal or octal data, in one piece or as a list.
type numbers struct {
	digits uint32 // the last five
	seen   recent
	values [4]int // of the last short numbers, read as hexadecimal

	// A list may have the same words before each of its values. label is a hash of those since the last number, and
	// labels holds the earlier ones.
	label  uint32
	labels [2]uint32
	words  int // in label
	count  int // of numbers since a word
}

// What a token scores.
const (
	hexDigit     = 4.5
	decimalDigit = 3
	staleDigit   = -1 // one that goes on as digits have before
	unevenGap    = -4
	maxLabel     = 6 // words
	maxLabelled  = 2 // numbers after one label
)

func hasHexPrefix(text []byte) bool { return len(withoutPrefix(text)) < len(text) }

// withoutPrefix takes off what marks a number as hexadecimal in code and in escapes.
func withoutPrefix(text []byte) []byte {
	for _, prefix := range [...]string{"0x", "0X", "x", "u"} {
		if n := len(prefix); len(text) > n && string(text[:n]) == prefix && lex.Every(text[n:], lex.IsHex) {
			return text[n:]
		}
	}
	return text
}

// score also says whether the words before a number have ended the list that went before them.
func (n *numbers) score(t *token) (score float32, anew bool) {
	digits := withoutPrefix(t.text)
	isName := lex.Every(t.text, lex.IsLetter) && (n.words > 0 || !t.evenGap) && len(t.text) < 8
	if !lex.Every(digits, lex.IsHex) || isName {
		return 0, n.word(t)
	}
	switch {
	case n.words > 0 && n.label != n.labels[0] && n.label != n.labels[1], n.words > 0 && n.count > maxLabelled:
		anew = true
	case n.words == 0 && !t.evenGap:
		score = unevenGap
	}
	if n.words > 0 {
		n.labels, n.label, n.words, n.count = [2]uint32{n.label, n.labels[0]}, 0, 0, 0
	}
	n.count++
	return score + n.gain(digits, len(digits) < len(t.text) || !lex.Every(digits, lex.IsDigit)), anew
}

// word notes a token that is no number. It reports whether the words are too many for a label.
func (n *numbers) word(t *token) bool {
	for _, c := range t.text {
		n.label = mix(n.label, c)
	}
	n.words++
	return n.words > maxLabel
}

func (n *numbers) gain(digits []byte, isHex bool) (gain float32) {
	each, base := float32(decimalDigit), 10
	if isHex {
		each, base = hexDigit, 16
	}
	var value, asHex int
	for _, c := range digits {
		digit := uint32(c&15 + 9*(c>>6))
		last := n.digits & 15
		n.digits, value, asHex = (n.digits<<4|digit)&0xfffff, value*base+int(digit), asHex*16+int(digit)
		switch {
		case n.seen.add(n.digits):
			gain += staleDigit
		case digit == last+1 && last == n.digits>>8&15+1: // 123
		default:
			gain += each
		}
	}
	const longestHex, longestDecimal = 5, 13 // a code point, and a time in milliseconds
	if len(digits) == 1 || len(digits) > longestDecimal || isHex && len(digits) > longestHex {
		return gain
	}
	if n.isOrderly(asHex) || isMask(value) {
		gain = min(gain, 0)
	}
	n.values = [4]int{asHex, n.values[0], n.values[1], n.values[2]}
	return gain
}

// isOrderly reports whether a value goes on from the earlier ones, as in a counter or a sorted table.
func (n *numbers) isOrderly(value int) bool {
	v := n.values
	return value >= v[0] && v[0] >= v[1] && v[1] >= v[2] && v[2] > 0 ||
		slices.ContainsFunc(v[:], func(earlier int) bool { return value-earlier >= -1 && value-earlier <= 1 })
}

// isMask reports whether a large value's bits are all set in one row, as a flag's are.
func isMask(value int) bool {
	row := value >> bits.TrailingZeros(uint(value))
	return value > math.MaxUint8 && row&(row+1) == 0
}
