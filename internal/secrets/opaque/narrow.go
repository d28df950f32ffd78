package opaque

import (
	"slices"
	"unicode/utf8"

	"vigil/internal/secrets/lex"
)

const (
	blockRunes = 192
	// A block is narrow if it has no more different characters than this, or no letters and digits.
	narrowAlphabet = 8
	phraseRunes    = 24
)

// narrowBlocks finds data in an alphabet that makes no tokens to speak of: bits, DNA, punctuation, blanks or invisible
// characters. Rules, indents and tables in such an alphabet repeat themselves, and data does not.
func narrowBlocks(data []byte) (pieces []Piece) {
	var block []rune
	for start := 0; start < len(data) && len(pieces) <= maxPieces; {
		var size int
		if block, size = narrowBlock(block[:0], data[start:]); len(block) == blockRunes && isVaried(block) {
			pieces = append(pieces, whole(data, lex.Span{Start: start, End: start + size}))
		}
		start += size
	}
	return pieces
}

// narrowBlock appends the characters at the start of data for as long as they are narrow, and returns their size.
func narrowBlock(block []rune, data []byte) (_ []rune, size int) {
	alphabet, hasAlnum := make([]rune, 0, narrowAlphabet+1), false
	for size < len(data) && len(block) < blockRunes {
		r, n := utf8.DecodeRune(data[size:])
		if len(alphabet) <= narrowAlphabet && !slices.Contains(alphabet, r) {
			alphabet = append(alphabet, r)
		}
		if hasAlnum = hasAlnum || r >= utf8.RuneSelf || lex.IsAlnum(byte(r)); hasAlnum && len(alphabet) > narrowAlphabet {
			break
		}
		block, size = append(block, r), size+n
	}
	return block, size
}

// isVaried reports whether a block has no long stretch of one character, and hardly repeats a phrase.
func isVaried(block []rune) bool {
	const longestStretch = 16
	for i, stretch := 1, 1; i < len(block); i++ {
		if stretch++; block[i] != block[i-1] {
			stretch = 1
		}
		if stretch > longestStretch {
			return false
		}
	}
	phrases, count := map[[phraseRunes]rune]bool{}, len(block)-phraseRunes+1
	for i := range count {
		if phrases[[phraseRunes]rune(block[i:])] = true; i+1-len(phrases) > count/6 {
			return false
		}
	}
	return true
}
