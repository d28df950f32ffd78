// Package lex holds what both recognising a secret and finding it again need to know about text: classes of bytes,
// spans, escapes, and how much of a text reads as words.
package lex

// IsLower is true of a to z.
func IsLower(c byte) bool { return c-'a' < 26 }

// IsUpper is true of A to Z.
func IsUpper(c byte) bool { return c-'A' < 26 }

// IsDigit is true of 0 to 9.
func IsDigit(c byte) bool { return c-'0' < 10 }

// IsLetter is true of the ASCII letters.
func IsLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// IsAlnum is true of the ASCII letters and digits.
func IsAlnum(c byte) bool { return IsLetter(c) || IsDigit(c) }

// IsHex is true of the hexadecimal digits, in either case.
func IsHex(c byte) bool { return IsDigit(c) || (c|0x20)-'a' < 6 }

// IsText is true of printable ASCII, tabs and line breaks.
func IsText(c byte) bool { return c-' ' < 95 || c == '\n' || c == '\r' || c == '\t' }

// Every reports whether all of s is of the class.
func Every[T string | []byte](s T, is func(byte) bool) bool { return Skip(s, 0, is) == len(s) }

// Skip returns the first offset from i on whose byte is not of the class.
func Skip[T string | []byte](s T, i int, is func(byte) bool) int {
	for i < len(s) && is(s[i]) {
		i++
	}
	return i
}

// SkipBack returns the start of the run of the class that ends at i.
func SkipBack[T string | []byte](s T, i int, is func(byte) bool) int {
	for i > 0 && is(s[i-1]) {
		i--
	}
	return i
}

// Count returns how many bytes of s are of the class.
func Count(s string, is func(byte) bool) (n int) {
	for i := range len(s) {
		if is(s[i]) {
			n++
		}
	}
	return n
}

// IsBreak is true of the bytes that end a value in running text.
func IsBreak(c byte) bool { return c <= ' ' || c == '"' || c == '\'' || c == '`' }

// IsPadding is true of base64's padding.
func IsPadding(c byte) bool { return c == '=' }

// IsBase64 is true of the symbols of base64, in either alphabet.
func IsBase64(c byte) bool { return base64Bytes[c] }

var base64Bytes = func() (t [256]bool) {
	for c := range byte(128) {
		t[c] = IsAlnum(c) || c == '+' || c == '/' || c == '-' || c == '_'
	}
	return t
}()

// The alphabets.
const (
	UpperLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	LowerLetters = "abcdefghijklmnopqrstuvwxyz"
	Digits       = "0123456789"
)

// Roll shifts one more folded character into a window, at five bits each.
func Roll(window uint64, c byte) uint64 { return window<<5 | uint64(c&31) }

// Pack rolls a few characters into one number.
func Pack(block []byte) (window uint64) {
	for _, c := range block {
		window = Roll(window, c)
	}
	return window
}
