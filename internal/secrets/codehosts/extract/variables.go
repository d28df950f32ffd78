package extract

import (
	"strings"

	"vigil/internal/support/lazy"
)

// VariableMark starts the name of a [Host] that is none, but an environment variable. Both are credited alike.
const VariableMark = "$"

const (
	minVariable, maxVariable = 3, 64
	// maxVariables bounds those of one file. One that has more is a table of constants.
	maxVariables = 256
)

var (
	// secretive matches a name that is taken for a variable's wherever it stands, as in a schema or a destructuring.
	secretive = lazy.Regexp(`(KEY|TOKEN|SECRET|PASS|PASSWORD|PASSWD|PWD|PAT|URL|URI|DSN|AUTH|CREDENTIALS?|WEBHOOK|SALT)(_|$)`)
	// lookup ends the text before any other.
	lookup = lazy.Regexp(`(?i)(?:env\w*(?:\.get|\.fetch|::var)?\s*[.(\[:]\s*["']?|\$\{?)$`)
)

// findVariables returns the upper-case names by which a file may read the environment.
func findVariables(text string, s *syntax) (found []Host) {
	isInName := func(c byte) bool { return c-'A' < 26 || c-'0' < 10 || c == '_' }
	seen, inComments := map[string]bool{}, comments{text: text, syntax: s}
	for end := 0; end < len(text) && len(found) < maxVariables; end++ {
		if text[end]-'A' >= 26 {
			continue
		}
		start := end
		for end < len(text) && isInName(text[end]) {
			end++
		}
		name := text[start:end]
		isWord := (start == 0 || !isNameByte(text[start-1])) && (end == len(text) || text[end]-'a' >= 26)
		if !isWord || len(name) < minVariable || len(name) > maxVariable {
			continue
		}
		if !seen[name] && isLookedUp(name, text, start) && !inComments.contain(start) {
			seen[name], found = true, append(found, Host{Name: VariableMark + name, Used: true})
		}
	}
	return found
}

func isLookedUp(name, text string, offset int) bool {
	const longestLookup = 32
	if secretive().MatchString(name) {
		return true
	}
	return offset > 0 && strings.IndexByte(`.("'[:${`, text[offset-1]) >= 0 && lookup().MatchString(text[max(0, offset-longestLookup):offset])
}

// IsEnvFile reports whether a file is one from which programs take the variables that they lack, and no template for that.
func IsEnvFile(name string) bool {
	return (strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env")) && !variant().MatchString(name[strings.LastIndexByte(name, '.'):])
}
