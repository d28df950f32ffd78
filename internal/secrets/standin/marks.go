package standin

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
)

// marks open the cores of stand-ins.
var marks = []string{lex.LetterMark, strings.ToLower(lex.LetterMark), lex.DigitMark}

// HasMark reports whether a text has the start of a core, which is all that is left of a stand-in that was cut short.
func HasMark(text string) bool {
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(text, mark) })
}

// spelledMarks are the marks as they stand, in hexadecimal, and in base64 at each offset, by their first two bytes.
var spelledMarks, opensMark = func() (all []string, opens *[1 << 16]bool) {
	opens = new([1 << 16]bool)
	for _, mark := range marks {
		all = append(all, mark, hex.EncodeToString([]byte(mark[:4]))) // which has no letter, and so no case
		for offset := range 3 {
			encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), mark...))
			all = append(all, encoded[(offset*8+5)/6:(offset+len(mark))*8/6]) // the symbols that the mark alone decides
		}
	}
	for _, mark := range all {
		opens[uint16(mark[0])<<8|uint16(mark[1])] = true
	}
	return all, opens
}()

// MayHold reports whether a text is worth searching for stand-ins. It spares ordinary calls that search.
func MayHold(text string) bool {
	var pair uint16
	for i := range len(text) {
		if pair = pair<<8 | uint16(text[i]); opensMark[pair] && opensWithMark(text[i-1:]) {
			return true
		}
	}
	return false
}

func opensWithMark(text string) bool {
	return slices.ContainsFunc(spelledMarks, func(mark string) bool { return strings.HasPrefix(text, mark) })
}

// HasRemnant reports whether a text has a stand-in or what is left of it: its mark, or a run of what follows that.
func HasRemnant(text, standIn string) bool {
	const run = 8
	for _, mark := range marks {
		_, own, found := strings.Cut(standIn, mark)
		for at := 0; found && at+run <= len(own); at += run / 2 {
			if strings.Contains(text, own[at:at+run]) {
				return true
			}
		}
	}
	return HasMark(text)
}
