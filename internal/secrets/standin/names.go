package standin

import (
	"strings"

	"vigil/internal/secrets/lex"
	"vigil/internal/support/lazy"
)

// namesCredential matches the end of a text after which a credential is given.
var namesCredential = lazy.Regexp(`(?i)(pass|pwd|secret|token|key|auth)\w*\W{1,8}$`)

// IsJustAName reports whether a place in a text holds a name, and not as a credential. A local database's password is
// often the project's name. To mask that in paths and code would garble them, and show what the password is.
func IsJustAName(text string, at lex.Span) bool {
	const reach = 48
	if !isName(text[at.Start:at.End]) {
		return false
	}
	before, after := text[max(at.Start-reach, 0):at.Start], text[at.End:]
	before = before[strings.LastIndexByte(before, '\n')+1:]
	isAlone := before == "" && (after == "" || after[0] == '\n' || after[0] == '\r')
	isInURL := strings.HasSuffix(before, ":") && strings.HasPrefix(after, "@")
	return !isAlone && !isInURL && !namesCredential().MatchString(before)
}

// isName reports whether a text is one or two runs of letters, of which one is a word.
func isName(text string) bool {
	const mostParts, shortestWord, longest = 2, 4, 16
	isInName := func(c byte) bool { return lex.IsLetter(c) || strings.IndexByte(" ./_-", c) >= 0 }
	if len(text) > longest || !lex.Every(text, isInName) {
		return false
	}
	parts, hasWord := 0, false
	for start, end := range lex.Segments(text) {
		parts, hasWord = parts+1, hasWord || end-start >= shortestWord && lex.IsWord(text[start:end])
	}
	return hasWord && parts <= mostParts
}
