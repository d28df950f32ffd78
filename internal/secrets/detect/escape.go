package detect

import (
	"bytes"
	"html"
	"strconv"
	"unicode/utf8"
)

// opensEscape marks the bytes at which escapeAt may find something.
var opensEscape = [256]bool{'\\': true, '%': true, '&': true, 'x': true, '\n': true}

// unescape appends text to dst with percent, backslash, HTML and 0x escapes
// undone, and without the line numbers that tools put before each line. It tells
// each where every escape was. If there is none, dst is left alone.
func unescape(dst, text []byte, each func(span)) (plain []byte, changed bool) {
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
		each(span{start, end})
		done, i = end, end-1
	}
	if done > 0 {
		dst = append(dst, text[done:]...)
	}
	return dst, done > 0
}

// unescapedOrigin maps offsets in the unescaped text back to text.
func unescapedOrigin(text []byte) func(span) span {
	var from []int32
	upTo := func(start, end int) {
		for i := start; i <= end; i++ {
			from = append(from, int32(i))
		}
	}
	return func(in span) span {
		if from == nil {
			done := 0
			unescape(nil, text, func(escape span) {
				upTo(done, escape.start)
				done = escape.end
			})
			upTo(done, len(text))
		}
		return span{int(from[in.start]), int(from[in.end])}
	}
}

// escapeAt reads the escape at text[i], and returns its bounds and its byte. The
// end is 0 if there is none. A character past Latin-1 becomes '?', as good a
// separator as any.
func escapeAt(text []byte, i int) (start, end int, c byte) {
	switch text[i] {
	case '%':
		at := i + 1
		for bytes.HasPrefix(text[at:], []byte("25")) && at+3 < len(text) && isHex(text[at+2]) && isHex(text[at+3]) {
			at += 2 // escaped again
		}
		end, c = number(text, at, 2, 16)
	case '\\':
		end, c = backslashed(text, skip(text, i, func(c byte) bool { return c == '\\' }))
	case 'x':
		// Only where it stands alone, since base64 holds "0x" by chance.
		if i > 0 && text[i-1] == '0' && (i == 1 || !isSymbol(text[i-2])) && skip(text[:min(i+4, len(text))], i, isSymbol) == i+3 {
			end, c = number(text, i+1, 2, 16)
			return i - 1, end, c
		}
	case '&':
		if n := skip(text[:min(i+9, len(text))], i+1, func(c byte) bool { return isAlnum(c) || c == '#' }); n < len(text) && text[n] == ';' {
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
		end, c = number(text, at+1, 2, 16)
	case 'u':
		end, c = number(text, at+1, 4, 16)
	case '0', '1', '2', '3':
		end, c = number(text, at, 3, 8)
	}
	if end == 0 && at > 1 && text[at-2] == '\\' {
		return at, '\\'
	}
	return end, c
}

func number(text []byte, at, digits, base int) (end int, c byte) {
	if end = at + digits; end > len(text) || !every(text[at:end], isHex) {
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
	digits := skip(text, at, func(c byte) bool { return c == ' ' })
	end := skip(text, digits, isDigit)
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

// decimal searches lists of character codes, such as "[115, 107, 95, ...]".
func (s *search) decimal(hits []hit, text []byte, depth int) []hit {
	const least = 8 // codes
	// A list has a digit every few bytes, so most of a text need not be looked at.
	for i := 0; i+3*least-1 <= len(text); i += 2 * least {
		if isLetter(text[i]) || isLetter(text[i+1]) || isLetter(text[i+2]) {
			continue
		}
		start := skipBack(text[max(i-2*least, 0):], min(i, 2*least), isNotLetter) + max(i-2*least, 0)
		end := skip(text, i, isNotLetter)
		if i = end; end-start < 3*least-1 {
			continue
		}
		var codes []byte
		var from []span
		for at := start; at < end; at++ {
			stop := skip(text[:end], at, isDigit)
			if stop-at == 2 || stop-at == 3 {
				_, c := number(text, at, stop-at, 10)
				codes, from = append(codes, c), append(from, span{at, stop})
			}
			at = stop
		}
		if len(codes) >= least {
			hits = lift(hits, s.view(codes, depth+1), "decimal", func(in span) span { return from[in.start].join(from[in.end-1]) })
		}
	}
	return hits
}

func isNotLetter(c byte) bool { return !isLetter(c) }
