package lex

import (
	"bytes"
	"html"
	"strconv"
	"unicode/utf8"
)

// opensEscape marks the bytes at which escapeAt may find something.
var opensEscape = [256]bool{'\\': true, '%': true, '&': true, 'x': true, '\n': true}

// Unescape appends text to dst with percent, backslash, HTML and 0x escapes
// undone, and without the line numbers that tools put before each line. It tells
// each where every escape was. If there is none, dst is left alone.
func Unescape(dst, text []byte, each func(Span)) (plain []byte, changed bool) {
	done := 0
	for i := 0; i < len(text); i++ {
		if !opensEscape[text[i]] {
			continue
		}
		start, end, c := escapeAt(text, i)
		if end <= i || start < done {
			continue
		}
		dst = append(append(dst, text[done:start]...), c)
		each(Span{start, end})
		done, i = end, end-1
	}
	if done > 0 {
		dst = append(dst, text[done:]...)
	}
	return dst, done > 0
}

// UnescapedOrigin maps offsets in the unescaped text back to text.
func UnescapedOrigin(text []byte) func(Span) Span {
	var from []int32
	upTo := func(start, end int) {
		for i := start; i <= end; i++ {
			from = append(from, int32(i))
		}
	}
	return func(in Span) Span {
		if from == nil {
			done := 0
			Unescape(nil, text, func(escape Span) {
				upTo(done, escape.Start)
				done = escape.End
			})
			upTo(done, len(text))
		}
		return Span{int(from[in.Start]), int(from[in.End])}
	}
}

// escapeAt reads the escape at text[i], and returns its bounds and its byte. The
// end is 0 if there is none. A character past Latin-1 becomes '?', as good a
// separator as any.
func escapeAt(text []byte, i int) (start, end int, c byte) {
	switch text[i] {
	case '%':
		at := i + 1
		for bytes.HasPrefix(text[at:], []byte("25")) && at+3 < len(text) && IsHex(text[at+2]) && IsHex(text[at+3]) {
			at += 2 // escaped again
		}
		end, c = ParseByte(text, at, 2, 16)
	case '\\':
		end, c = backslashed(text, Skip(text, i, func(c byte) bool { return c == '\\' }))
	case 'x':
		// Only where it stands alone, since base64 holds "0x" by chance.
		if i > 0 && text[i-1] == '0' && (i == 1 || !IsBase64(text[i-2])) && Skip(text[:min(i+4, len(text))], i, IsBase64) == i+3 {
			end, c = ParseByte(text, i+1, 2, 16)
			return i - 1, end, c
		}
	case '&':
		if n := Skip(text[:min(i+9, len(text))], i+1, func(c byte) bool { return IsAlnum(c) || c == '#' }); n < len(text) && text[n] == ';' {
			plain := html.UnescapeString(string(text[i : n+1]))
			if r, size := utf8.DecodeRuneInString(plain); size == len(plain) {
				end, c = n+1, narrow(uint64(r))
			}
		}
	case '\n':
		end, c = lineNumberEnd(text, i+1), '\n'
	}
	return i, end, c
}

// backslashed reads what follows one or more backslashes: JSON inside JSON doubles them.
func backslashed(text []byte, at int) (end int, c byte) {
	if at == len(text) {
		return at, '\\'
	}
	switch text[at] {
	case 'n', 'r':
		return max(at+1, lineNumberEnd(text, at+1)), '\n'
	case 't', 'f', 'b':
		return at + 1, '\t'
	case '/', '"':
		return at + 1, text[at]
	case 'x':
		end, c = ParseByte(text, at+1, 2, 16)
	case 'u':
		end, c = ParseByte(text, at+1, 4, 16)
	case '0', '1', '2', '3':
		end, c = ParseByte(text, at, 3, 8)
	}
	if end == 0 && at > 1 && text[at-2] == '\\' {
		return at, '\\'
	}
	return end, c
}

// ParseByte reads so many digits at text[at] as a character's code. The end is 0 if they are none.
func ParseByte(text []byte, at, digits, base int) (end int, c byte) {
	if end = at + digits; end > len(text) || !Every(text[at:end], IsHex) {
		return 0, 0
	}
	n, err := strconv.ParseUint(string(text[at:end]), base, 16)
	if err != nil {
		return 0, 0
	}
	return end, narrow(n)
}

func narrow(n uint64) byte {
	if n > 0xff {
		return '?'
	}
	return byte(n)
}

// lineNumberEnd returns the end of a line number such as "   12→" or "12:" at
// text[at], or 0.
func lineNumberEnd(text []byte, at int) int {
	text = text[:min(at+24, len(text))]
	digits := Skip(text, at, func(c byte) bool { return c == ' ' })
	end := Skip(text, digits, IsDigit)
	if end == digits || end-digits > 6 {
		return 0
	}
	// Lines of "61:62:" are hex.
	if end-digits == 2 && end < len(text) && text[end] == ':' && (at > 1 && text[at-2] == ':' || end+3 < len(text) && text[end+3] == ':') {
		return 0
	}
	for _, mark := range [...]string{"\t", "→", ":", "|", " |", " │", `\t`, `\u2192`} {
		if bytes.HasPrefix(text[end:], []byte(mark)) {
			return end + len(mark)
		}
	}
	return 0
}
