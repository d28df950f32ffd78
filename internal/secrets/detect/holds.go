package detect

import (
	"path"
	"slices"
	"strings"
)

// Holds reports whether a file has a secret in it, read both as plain text and as settings. Unlike [Finder.Places] it
// lets a weak password pass, since manuals and tests are full of them.
func (f *Finder) Holds(file string, data []byte) bool {
	k, text := f.known.Load(), string(data)
	isStrong := func(s sighting) bool { return k.stored(kindPassword, s.Value) }
	switch {
	case len(f.scan(text, false)) > 0:
		return true
	case strings.Contains(text, "\x00\x00\x00"): // binary, which UTF-16 is not
		return false
	case len(k.tokensInNames(text)) > 0, slices.ContainsFunc(k.passwords(text), isStrong):
		return true
	}
	return slices.ContainsFunc(f.Source(file, data).Secrets, func(s Found) bool { return isSettings(file) || !isCode(s.Value) })
}

// isSettings reports whether a file's name promises settings, in which a value is never an expression.
func isSettings(file string) bool {
	base := strings.ToLower(path.Base(file))
	extensions := []string{".yml", ".yaml", ".json", ".toml", ".ini", ".cfg", ".cnf", ".conf", ".properties", ".env", ".tfvars"}
	return strings.HasPrefix(base, ".") || slices.Contains(extensions, path.Ext(base))
}

// isCode reports whether what a program assigns to a name such as "password" is an expression.
func isCode(value string) bool {
	return strings.ContainsAny(value, " \t()[]{}\\`") || strings.HasSuffix(value, ";") || strings.HasSuffix(value, ",")
}
