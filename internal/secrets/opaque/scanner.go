package opaque

import (
	"bytes"
	"unicode/utf8"

	"vigil/internal/secrets/lex"
)

// kind is what a token is made of.
type kind uint8

const (
	none    kind = iota // spaces and punctuation, which lie between tokens
	alnum               // ASCII letters and digits
	foreign             // characters beyond ASCII
	stray               // control characters, and bytes that are no UTF-8
)

// token is a longest stretch of one kind.
type token struct {
	lex.Span
	kind kind
	text []byte
	// gap is what lies between it and the token before.
	gap []byte
	// evenGap is set if that gap is like one of the two before it, as in a list.
	evenGap bool
	// joined is set if the tokens before it have one length too, as when a run is wrapped or spread out.
	joined bool
}

// scanner cuts a text into tokens, and has them scored.
type scanner struct {
	data  []byte
	token token
	// gaps and sizes are those of the last tokens, the latest first.
	gaps  [2][]byte
	sizes [2]int

	strays, firstStray int

	numbers numbers
	letters letters
	scripts scripts
	runs    [2]run // of numbers, and of all else
	loose   []Piece
}

func newScanner(data []byte) *scanner { return &scanner{data: data} }

// kindAt returns the kind and the size of the character at an offset.
func kindAt(data []byte, i int) (kind, int) {
	c := data[i]
	switch {
	case lex.IsAlnum(c):
		return alnum, 1
	case lex.IsText(c), c == 0, c == '\x1b', c == '\f', c == '\b':
		return none, 1
	case c < utf8.RuneSelf:
		return stray, 1
	}
	if _, size := utf8.DecodeRune(data[i:]); size > 1 {
		return foreign, size
	}
	return stray, 1
}

// cut finds the token after the present one.
func (s *scanner) cut() (t token) {
	t.Start = s.token.End
	for ; t.Start < len(s.data); t.Start++ {
		if t.kind, _ = kindAt(s.data, t.Start); t.kind != none {
			break
		}
	}
	if t.End = t.Start; t.kind == alnum {
		t.End = lex.Skip(s.data, t.End, lex.IsAlnum)
	}
	for t.kind != alnum && t.End < len(s.data) {
		k, size := kindAt(s.data, t.End)
		if k != t.kind {
			break
		}
		t.End += size
	}
	t.text, t.gap = s.data[t.Start:t.End], s.data[s.token.End:t.Start]
	return t
}

// next scores one more token, and reports whether there was one.
func (s *scanner) next() bool {
	t := s.cut()
	if t.kind == none {
		return false
	}
	// Columns are padded, and lines are wrapped.
	gap := bytes.Trim(t.gap, " \t\r\n")
	t.evenGap = bytes.Equal(gap, s.gaps[0]) || bytes.Equal(gap, s.gaps[1])
	t.joined = len(t.gap) > 0 && bytes.Equal(gap, s.gaps[0]) && len(t.text) == s.sizes[0] && len(t.text) == s.sizes[1]
	s.gaps, s.sizes, s.token = [2][]byte{gap, s.gaps[0]}, [2]int{len(t.text), s.sizes[0]}, t

	var score float32
	switch t.kind {
	case alnum:
		score = s.letters.score(&t)
		if len(t.text) == 1 && bytes.IndexByte(t.gap, 0) >= 0 { // as likely a byte of data as a letter
			score = max(score, 0)
		}
	case foreign:
		score = s.scripts.score(&t)
	default:
		if s.strays == 0 {
			s.firstStray = t.Start
		}
		s.strays += len(t.text)
		score = strayScore(&t)
	}
	asNumber, anew := s.numbers.score(&t)
	if anew {
		s.runs[0].end(s.data)
	}
	s.runs[0].add(s.data, t.Span, asNumber)
	s.runs[1].add(s.data, t.Span, score)
	if t.kind == alnum && isLoose(t.text, score, asNumber) {
		s.loose = append(s.loose, Piece{Key: keyOf(t.text), Weight: looseWeight, Span: t.Span})
	}
	return true
}

// finish returns all the pieces. Of those with one key, the first weighs most.
func (s *scanner) finish() (pieces []Piece) {
	for i := range s.runs {
		s.runs[i].end(s.data)
		pieces = append(pieces, s.runs[i].pieces...)
	}
	return append(pieces, s.loose...)
}

// looseWeight is that of a random-looking token among words. A page may name a few hashed files, but not a great many.
const looseWeight = Enough / 8

// isLoose reports whether a token looks random by itself.
func isLoose(text []byte, asLetters, asNumber float32) bool {
	const least, leastScore = 8, 24
	if len(text) < least {
		return false
	}
	if lex.Every(text, lex.IsHex) {
		return asNumber >= leastScore && !lex.Every(text, lex.IsDigit)
	}
	return asLetters >= leastScore && asLetters >= 2.5*float32(len(text)) && !hasHexPrefix(text)
}

// strayScore takes one such byte within a word for an accented letter in an old encoding.
func strayScore(t *token) float32 {
	const gain, accent = 18, 6
	if len(t.text) == 1 && t.text[0] >= 0xc0 && len(t.gap) == 0 {
		return accent
	}
	return gain * float32(len(t.text))
}
