package detect

import "strings"

func isLower(c byte) bool  { return c-'a' < 26 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isHex(c byte) bool    { return isDigit(c) || (c|0x20)-'a' < 6 }
func isText(c byte) bool   { return c-' ' < 95 || c == '\n' || c == '\r' || c == '\t' }

func every[T string | []byte](s T, is func(byte) bool) bool { return skip(s, 0, is) == len(s) }

// skip returns the first offset from i on whose byte is not of the class.
func skip[T string | []byte](s T, i int, is func(byte) bool) int {
	for i < len(s) && is(s[i]) {
		i++
	}
	return i
}

// skipBack returns the start of the run of the class that ends at i.
func skipBack[T string | []byte](s T, i int, is func(byte) bool) int {
	for i > 0 && is(s[i-1]) {
		i--
	}
	return i
}

func count(s string, is func(byte) bool) (n int) {
	for i := range len(s) {
		if is(s[i]) {
			n++
		}
	}
	return n
}

// followers lists, for each letter, the letters that commonly come next in
// English words and in identifiers. About half of all pairs are left out, so
// random letters soon hit one that is missing.
var followers = [26]string{
	"bcdfgiklmnprstuvwxyz", "aeijlorsuy", "acehiklorstuy", "abdegilmorsuvy", "abcdefgilmnopqrstuvwxy",
	"aefilortuy", "aeghilnorsu", "aeimortuy", "abcdefgklmnoprstvxz", "aeosu", "aeinsu", "adefilopstuvy",
	"abeilmopsuy", "acdefgiklnopstuvy", "abcdefgijklmnoprstuvwxy", "aehiloprstuy", "lu",
	"abcdefgiklmnoprstuvy", "acehiklmopqstuwy", "acehiloprstuwy", "abcdefgilmnprst", "aeio", "aehinors",
	"aceipt", "eimnopst", "aeio",
}

// word reports whether s is all letters, and reads as a word.
func word(s string) bool {
	if len(s) < 3 || !every(s, isLetter) || !strings.ContainsAny(s, "aeiouyAEIOUY") {
		return false
	}
	odd := 0
	for i := 1; i < len(s); i++ {
		if strings.IndexByte(followers[s[i-1]|0x20-'a'], s[i]|0x20) < 0 {
			odd++
		}
	}
	return odd <= len(s)/7
}

// segments yields the bounds of each run of digits and each run of letters, the
// latter split as in camelCase: "getHTTPServer2" has four.
func segments(s string) func(yield func(start, end int) bool) {
	return func(yield func(start, end int) bool) {
		for i := 0; i < len(s); {
			end := i + 1
			switch c := s[i]; {
			case isDigit(c):
				end = skip(s, i, isDigit)
			case isUpper(c) && end < len(s) && isUpper(s[end]):
				if end = skip(s, i, isUpper); end < len(s) && isLower(s[end]) {
					end--
				}
			case isLetter(c):
				end = skip(s, end, isLower)
			default:
				i++
				continue
			}
			if !yield(i, end) {
				return
			}
			i = end
		}
	}
}

// words splits a name into its lower-case words, and leaves numbers out.
func words(name string) []string {
	var out []string
	for start, end := range segments(name) {
		if !isDigit(name[start]) {
			out = append(out, strings.ToLower(name[start:end]))
		}
	}
	return out
}

// patterned counts the characters that merely go on from earlier ones, as in
// "abcd", "0000", "4321" and "a1b2c3".
func patterned(s string) int {
	most := 0
	for stride := 1; stride <= 2; stride++ {
		total, run, last := 0, 0, 0
		for i := stride; i < len(s); i++ {
			step := int(s[i]|0x20) - int(s[i-stride]|0x20)
			switch {
			case step < -1 || step > 1 || !isAlnum(s[i]):
				run = 0
			case step == last:
				run++
			default:
				run = 1
			}
			last = step
			if run == 2*stride {
				total += 3 * stride
			} else if run > 2*stride {
				total++
			}
		}
		most = max(most, total)
	}
	return most
}

// tally is how much of a text reads as words.
type tally struct {
	size    int // letters and digits
	known   int // of them in words
	longest int // word
	scraps  int // runs of letters that are no words
	numbers int // runs of digits
}

func tallyOf(s string) (t tally) {
	for start, end := range segments(s) {
		part := s[start:end]
		t.size += len(part)
		switch {
		case isDigit(part[0]):
			t.numbers++
		case word(part) && !every(part, isHex): // hexadecimal spells words by chance
			t.known += len(part)
			t.longest = max(t.longest, len(part))
		default:
			t.scraps++
		}
	}
	return t
}

// wordy reports whether there are more words than random letters would spell.
func (t tally) wordy() bool {
	if t.longest <= 4 || t.scraps >= 3 || t.numbers >= 3 {
		return 3*t.known >= 2*t.size
	}
	return 9*t.known >= 4*t.size
}

// random reports whether a machine drew the value: words and patterns account
// for too little of it for a person to have made it up.
func random(s string) bool {
	t := tallyOf(s)
	if variety(s) < min(t.size/3+2, 8) || 2*patterned(s) > t.size {
		return false
	}
	return !t.wordy() || longestRandomField(s) >= 20
}

// variety counts the different letters and digits, whatever their case.
func variety(s string) (n int) {
	var seen [128]bool
	for _, c := range []byte(s) {
		if c = foldTable[c]; c != 0 && !seen[c] {
			seen[c] = true
			n++
		}
	}
	return n
}

// longestRandomField gives the length of the longest run of letters and digits
// that is not made of words.
func longestRandomField(s string) int {
	longest := 0
	for i := 0; i < len(s); i++ {
		end := skip(s, i, isAlnum)
		if field := s[i:end]; len(field) > longest && !tallyOf(field).wordy() {
			longest = len(field)
		}
		i = end
	}
	return longest
}

// opaque reports whether the value is unmistakably machine-made, with no name
// to vouch for it.
func opaque(s string) bool {
	if len(s) < 20 || count(s, isLetter) < 4 || !every(s, isTokenByte) || isUUID(s) || isPath(s) || !random(s) {
		return false
	}
	mixed := 6*count(s, isUpper) > len(s) && 6*count(s, isLower) > len(s)
	field := longestRandomField(s)
	return field >= 20 || mixed && field >= 10
}

// isTokenByte is true of the bytes that tokens and base64 are made of.
func isTokenByte(c byte) bool {
	return isAlnum(c) || c == '_' || c == '-' || c == '+' || c == '/' || c == '=' || c == '.' || c == '~'
}

func isUUID(s string) bool {
	return len(s) == 36 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' && count(s, isHex) == 32
}

// isPath tells a file's path from base64 that happens to hold slashes.
func isPath(s string) bool {
	if strings.HasPrefix(s, "~/") || strings.HasPrefix(s, "./") || strings.HasPrefix(s, "../") {
		return true
	}
	first, _, nested := strings.Cut(strings.TrimPrefix(s, "/"), "/")
	plain := every(first, func(c byte) bool { return isLower(c) || c == '.' || c == '_' || c == '-' })
	if s == "" || s[0] != '/' {
		return nested && plain && word(first) && (strings.ContainsAny(s, "._-") || tallyOf(s).wordy())
	}
	return plain && len(first) > 2 || first == "Users"
}
