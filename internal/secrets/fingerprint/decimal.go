package fingerprint

import "vigil/internal/secrets/lex"

// decimal searches lists of character codes, such as "[115, 107, 95, ...]".
func (s *search) decimal(hits []hit, text []byte, depth int) []hit {
	const least = 8 // codes
	// A list has a digit every few bytes, so most of a text need not be looked at.
	for i := 0; i+3*least-1 <= len(text); i += 2 * least {
		if lex.IsLetter(text[i]) || lex.IsLetter(text[i+1]) || lex.IsLetter(text[i+2]) {
			continue
		}
		start := lex.SkipBack(text[max(i-2*least, 0):], min(i, 2*least), isNotLetter) + max(i-2*least, 0)
		end := lex.Skip(text, i, isNotLetter)
		if i = end; end-start < 3*least-1 {
			continue
		}
		var codes []byte
		var from []lex.Span
		for at := start; at < end; at++ {
			stop := lex.Skip(text[:end], at, lex.IsDigit)
			if stop-at == 2 || stop-at == 3 {
				_, c := lex.ParseByte(text, at, stop-at, 10)
				codes, from = append(codes, c), append(from, lex.Span{Start: at, End: stop})
			}
			at = stop
		}
		if len(codes) >= least {
			hits = lift(hits, s.view(codes, depth+1), func(in lex.Span) lex.Span { return from[in.Start].Join(from[in.End-1]) })
		}
	}
	return hits
}

func isNotLetter(c byte) bool { return !lex.IsLetter(c) }
