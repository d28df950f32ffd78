package standin

import (
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
	"vigil/internal/support/lazy"
)

// The alphabets of stand-ins. None has a symbol, so a stand-in needs no quoting in a URL, JSON or a command.
const (
	decimal   = lex.Digits
	lowerHex  = lex.Digits + "abcdef"
	upperHex  = lex.Digits + "ABCDEF"
	lowerCase = lex.Digits + lex.LowerLetters
	upperCase = lex.Digits + lex.UpperLetters
	mixedCase = lex.Digits + lex.LowerLetters + lex.UpperLetters
)

const (
	// blank stands in a format's body for one symbol of its alphabet.
	blank = '?'

	letterCoreSize = len(lex.LetterMark) + lex.LetterTag
	digitCoreSize  = len(lex.DigitMark) + lex.DigitTag
	// minStrong is the length of the shortest random run whose format is no help in guessing it.
	minStrong = 16
	// minPiece leaves a piece's stand-in enough filler to tell it from the secret's other pieces.
	minPiece = 24
	// maxPrefix bounds the start of a value that is shown, unless it is a JWT's header and claims.
	maxPrefix = 48
)

// format is all that a stand-in shows of the text that it replaces.
type format struct {
	prefix string
	// body has a blank for each symbol, and the separators and padding that stay.
	body     string
	alphabet string
}

func blanks(n int) string { return strings.Repeat(string(blank), n) }

var uuid = lazy.Regexp(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// formatOfValue keeps the format of a token. Of a password, which may be guessed, it keeps only a length above the core's.
func formatOfValue(value string) format {
	if uuid().MatchString(value) {
		return format{body: strings.Map(blankUnless("-"), value), alphabet: alphabetOf(strings.ReplaceAll(value, "-", ""))}
	}
	isInToken := func(c byte) bool { return lex.IsBase64(c) || strings.IndexByte(".:=", c) >= 0 }
	isNumber := len(value) >= digitCoreSize && lex.Every(value, lex.IsHex)
	if !isNumber && (!lex.Every(value, isInToken) || lex.LongestRandomField(value) < minStrong/2 || len(value) < minPiece) {
		return format{body: blanks(max(len(value), letterCoreSize)), alphabet: mixedCase}
	}
	prefix := publicPrefix(value)
	rest := strings.TrimRight(value[len(prefix):], "=")
	padding := value[len(prefix)+len(rest):]
	// Fields keep their separators, but the core stays in one piece.
	head := min(len(rest), digitCoreSize)
	body := blanks(max(head, letterCoreSize)) + strings.Map(blankUnless(".:"), rest[head:])
	return format{prefix: prefix, body: body + padding, alphabet: alphabetOf(rest)}
}

// formatOfPiece keeps a piece valid as base64 or hexadecimal. A short one grows by whole groups of four.
func formatOfPiece(text string) format {
	symbols := strings.TrimRight(text, "=")
	f, size := format{alphabet: mixedCase}, len(symbols)
	if size >= digitCoreSize+minPiece-letterCoreSize {
		f.alphabet = alphabetOf(symbols)
	}
	for size < minPiece {
		size += 4
	}
	f.body = blanks(size) + text[len(symbols):]
	return f
}

func blankUnless(kept string) func(rune) rune {
	return func(c rune) rune {
		if strings.ContainsRune(kept, c) {
			return c
		}
		return blank
	}
}

// alphabetOf returns the narrowest alphabet that has the letters and digits of a text, and room for its core.
func alphabetOf(text string) string {
	hasLower, hasUpper := lex.Count(text, lex.IsLower) > 0, lex.Count(text, lex.IsUpper) > 0
	isHex := len(text) >= digitCoreSize && lex.Every(text, lex.IsHex)
	switch {
	case hasLower && hasUpper:
		return mixedCase
	case isHex && hasLower:
		return lowerHex
	case isHex && hasUpper:
		return upperHex
	case isHex:
		return decimal
	case hasUpper:
		return upperCase
	}
	return lowerCase
}

// publicPrefix returns the start that a token shares with others of its kind, such as "sk_live_".
func publicPrefix(value string) string {
	const longestToken = 256 // the start of a longer value is set aside unseen, and may be secret
	sample, isJWT := value, strings.HasPrefix(value, "eyJ") && strings.Count(value, ".") == 2
	if !isJWT {
		sample = value[:min(len(value), longestToken)]
	}
	size := detect.SecretParts(sample)[0].Start
	if size > maxPrefix && !isJWT || len(value)-size < minStrong || lex.LongestRandomField(value[size:]) < minStrong/2 {
		return ""
	}
	// A random value has a dash near its start now and then, and a passphrase starts with words: neither is a label.
	prefix := value[:size]
	isLabel := hasWord(prefix) && lex.LongestRandomField(value[size:]) >= minStrong
	if isJWT || isLabel || detect.HasIssuersPrefix(value) {
		return prefix
	}
	return ""
}

func hasWord(text string) bool {
	for start, end := range lex.Segments(text) {
		if end-start >= 3 && lex.IsWord(text[start:end]) {
			return true
		}
	}
	return false
}
