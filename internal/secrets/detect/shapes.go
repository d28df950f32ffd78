package detect

import (
	"strings"

	"vigil/internal/secrets/lex"
)

// lastWord returns the last of a name's words, or "".
func lastWord(name string) (last string) {
	for start, end := range lex.Segments(name) {
		if !lex.IsDigit(name[start]) {
			last = name[start:end]
		}
	}
	return strings.ToLower(last)
}

// hasWord reports whether one of a name's words is among those wanted.
func hasWord(name string, wanted ...string) bool {
	for start, end := range lex.Segments(name) {
		for _, w := range wanted {
			if len(w) == end-start && strings.EqualFold(w, name[start:end]) {
				return true
			}
		}
	}
	return false
}

// words splits a name into its lower-case words, and leaves numbers out.
func words(name string) []string {
	var out []string
	for start, end := range lex.Segments(name) {
		if !lex.IsDigit(name[start]) {
			out = append(out, strings.ToLower(name[start:end]))
		}
	}
	return out
}

// opaque reports whether the value is unmistakably machine-made, with no name
// to vouch for it.
func opaque(s string) bool {
	if len(s) < 20 || lex.Count(s, lex.IsLetter) < 4 || !lex.Every(s, isTokenByte) || isUUID(s) || isPath(s) || !lex.IsRandom(s) {
		return false
	}
	field := lex.LongestRandomField(s)
	return field >= 20 || mixedCase(s) && field >= 10
}

// mixedCase reports whether s has a fair share of letters in each case.
func mixedCase(s string) bool {
	return 6*lex.Count(s, lex.IsUpper) > len(s) && 6*lex.Count(s, lex.IsLower) > len(s)
}

// isTokenByte is true of the bytes that tokens and base64 are made of.
func isTokenByte(c byte) bool {
	return lex.IsAlnum(c) || c == '_' || c == '-' || c == '+' || c == '/' || c == '=' || c == '.' || c == '~'
}

func isUUID(s string) bool {
	return len(s) == 36 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' && lex.Count(s, lex.IsHex) == 32
}

// isPath tells a file's path from base64 that happens to hold slashes.
func isPath(s string) bool {
	if strings.HasPrefix(s, "~/") || strings.HasPrefix(s, "./") || strings.HasPrefix(s, "../") {
		return true
	}
	first, _, nested := strings.Cut(strings.TrimPrefix(s, "/"), "/")
	plain := lex.Every(first, func(c byte) bool { return lex.IsLower(c) || c == '.' || c == '_' || c == '-' })
	if s == "" || s[0] != '/' {
		return nested && plain && lex.IsWord(first) && (strings.ContainsAny(s, "._-") || lex.TallyOf(s).Wordy())
	}
	return plain && len(first) > 2 || first == "Users"
}
