package opaque

import (
	"sync"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// scripts scores characters beyond ASCII. It knows no language, only what all of them avoid: endless words, capitals
// within a word, rare ideographs, and strings of varied symbols.
type scripts struct {
	last, beforeLast rune
	length           int // of the word so far
	seen             recent
}

// What one character scores.
const (
	usualRune = -1.5
	oddRune   = 8
	// Past these lengths a word is none. The second is for scripts that are written without spaces.
	longestWord, longestPhrase = 26, 72
)

var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

func (s *scripts) score(t *token) (score float32) {
	if !t.joined {
		s.last, s.beforeLast, s.length = 0, 0, 0
	}
	for _, r := range string(t.text) {
		if s.isOdd(r) {
			score += oddRune
		} else {
			score += usualRune
		}
		s.last, s.beforeLast = r, s.last
	}
	return score
}

func (s *scripts) isOdd(r rune) bool {
	if unicode.IsPunct(r) || unicode.IsSpace(r) {
		s.length = 0
		return false
	}
	if unicode.IsMark(r) && !unicode.Is(unicode.Variation_Selector, r) {
		return false
	}
	s.length++
	isFresh := r != s.last && !s.seen.add(uint32(s.beforeLast)*961+uint32(s.last)*31+uint32(r))
	switch {
	case !isFresh:
		return false
	case !unicode.IsLetter(r):
		const firstBox, lastBox = 0x2500, 0x259f // tables and bars
		return s.last != 0 && (r < firstBox || r > lastBox)
	case unicode.IsLower(s.last) && unicode.IsUpper(r):
		return true
	case unicode.In(r, unicode.Han, unicode.Hangul) && !everyday()[r]:
		return true
	case s.length <= longestWord:
		return false
	}
	return s.length > longestPhrase || !unicode.In(r, unspaced...)
}

// everyday holds the ideographs and syllables that the national character sets put in their first level.
var everyday = sync.OnceValue(func() map[rune]bool {
	set := map[rune]bool{}
	for _, level := range []struct {
		encoding                   encoding.Encoding
		firstRow, lastRow, minCell int
	}{
		{simplifiedchinese.GBK, 0xb0, 0xd7, 0xa1}, {traditionalchinese.Big5, 0xa4, 0xc5, 0x40},
		{japanese.EUCJP, 0xb0, 0xcf, 0xa1}, {korean.EUCKR, 0xb0, 0xc8, 0xa1},
	} {
		var codes []byte
		for row := level.firstRow; row <= level.lastRow; row++ {
			for cell := level.minCell; cell < 0xff; cell++ {
				codes = append(codes, byte(row), byte(cell), '\n')
			}
		}
		text, _ := level.encoding.NewDecoder().Bytes(codes) // a cell that is not in use gives U+FFFD
		for _, r := range string(text) {
			set[r] = true
		}
	}
	return set
})
