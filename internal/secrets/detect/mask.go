package detect

import (
	"path"
	"slices"
	"strings"
)

// Mask makes a text fit to be stored, logged or exported. It removes the secrets that the index knows, in any
// spelling, and those that the finder recognises, also in a command's flags or as part of a file's or a host's
// name. Either may be nil. Masking a text again changes nothing.
//
// MOVED: use fingerprint.Mask. This name will go, since fingerprint will import detect.
func Mask(text string, x *Index, f *Finder) string {
	if text == "" {
		return ""
	}
	var found []Match
	if x != nil {
		found = x.Find(text)
	}
	if f == nil {
		return Redact(text, found)
	}
	k := f.known.Load()
	sightings := append(f.scan(text, false), k.tokensInNames(text)...)
	for _, s := range k.passwords(text) {
		if found = append(found, Match{Start: s.at.start, End: s.at.end}); k.stored(rolePassword, s.Value) {
			sightings = append(sightings, s)
		}
	}
	if len(sightings) == 0 {
		return Redact(text, found)
	}
	// A secret that is recognised in one place may stand bare in another.
	others := NewIndex(nil)
	seen := map[string]bool{}
	for _, s := range sightings {
		found = append(found, Match{Start: s.at.start, End: s.at.end})
		if !seen[s.Value] {
			seen[s.Value] = true
			others.Add(others.Print(s.Value))
		}
	}
	return Redact(text, append(found, others.Find(text)...))
}

// Holds reports whether a file has a secret in it, read both as plain text and as settings. Unlike [Mask] it
// lets a weak password pass, since manuals and tests are full of them.
func (f *Finder) Holds(file string, data []byte) bool {
	k, text := f.known.Load(), string(data)
	switch {
	case len(f.scan(text, false)) > 0:
		return true
	case strings.Contains(text, "\x00\x00\x00"): // binary, which UTF-16 is not
		return false
	case len(k.tokensInNames(text)) > 0, slices.ContainsFunc(k.passwords(text), func(s sighting) bool { return k.stored(rolePassword, s.Value) }):
		return true
	}
	return slices.ContainsFunc(f.Source(file, data).Secrets, func(s Found) bool { return isSettings(file) || !isCode(s.Value) })
}

// isSettings reports whether a file's name promises settings, in which a value is never an expression.
func isSettings(file string) bool {
	base := strings.ToLower(path.Base(file))
	return strings.HasPrefix(base, ".") ||
		slices.Contains([]string{".yml", ".yaml", ".json", ".toml", ".ini", ".cfg", ".cnf", ".conf", ".properties", ".env", ".tfvars"}, path.Ext(base))
}

// isCode reports whether what a program assigns to a name such as "password" is an expression.
func isCode(value string) bool {
	return strings.ContainsAny(value, " \t()[]{}\\`") || strings.HasSuffix(value, ";") || strings.HasSuffix(value, ",")
}

// passwords returns what commands and URLs give as a password, short of a well-known default.
func (k *knowledge) passwords(text string) (out []sighting) {
	places := commandPasswords(text)
	for a := range addresses(text) {
		if user, password, _ := strings.Cut(text[a.user.start:a.user.end], ":"); isLiteral(password) && !strings.ContainsAny(password, "{(") {
			places = append(places, span{a.user.start + len(user) + 1, a.user.end})
		}
	}
	for _, at := range places {
		if value := strings.Trim(text[at.start:at.end], `"'`); !k.weak[strings.ToLower(value)] {
			out = append(out, sighting{Found{Value: value}, at})
		}
	}
	return out
}

// minRandom is the shortest random part that makes a token of a name with an issuer's prefix.
const minRandom = 16

// tokensInNames finds issuers' tokens that are only part of a path or a host name, where no quote or blank marks
// their ends. A hash has no issuer, and so stays.
func (k *knowledge) tokensInNames(text string) (out []sighting) {
	for run := range runs(text, minRandom) {
		for i := run.start; i < run.end; i++ {
			part := span{i, skip(text[:run.end], i, isNameByte)}
			if i = part.end; part.end-part.start < minRandom || part.end-part.start > maxSecret/4 || !noisy(text[part.start:part.end]) {
				continue
			}
			if start, found := k.prefixIn(text, span{max(run.start, part.start-len("dp.st.")), part.end}); found {
				at := span{start, tokenEnd(text[:run.end], part.end)}
				out, i = append(out, sighting{Found{Value: text[at.start:at.end]}, at}), at.end
			} else if part != run {
				for _, s := range k.tokens(text[part.start:part.end], true) {
					out = append(out, sighting{s.Found, span{part.start + s.at.start, part.start + s.at.end}})
				}
			}
		}
	}
	return out
}

// prefixIn returns where, in a name, an issuer's prefix starts a token. Case does not count, as a host name has none.
func (k *knowledge) prefixIn(text string, name span) (start int, found bool) {
	for i := name.start; i+minRandom <= name.end; i++ {
		if i > 0 && isAlnum(text[i-1]) {
			continue
		}
		rest := text[i:name.end]
		for _, prefix := range k.prefixes[rest[0]|0x20] {
			if len(prefix) < len(rest) && strings.EqualFold(rest[:len(prefix)], prefix) && hasTokenBody(rest) && !k.placeholder(rest) {
				return i, true
			}
		}
	}
	return 0, false
}

// hasTokenBody reports whether a name has a random part near its start, other than a build tool's short hash.
func hasTokenBody(name string) bool {
	fields := strings.FieldsFunc(name[:min(len(name), 6*minRandom)], func(c rune) bool { return !isAlnum(byte(c)) })
	return slices.ContainsFunc(fields, func(field string) bool {
		return longestRandomField(field) >= minRandom && (len(field) >= 2*minRandom || !every(field, isHex))
	})
}

// tokenEnd takes in the random parts that follow a token's first, but no extension or domain.
func tokenEnd(text string, end int) int {
	for end < len(text) {
		next := skip(text, end+1, isNameByte)
		if !noisy(text[end+1 : next]) {
			break
		}
		end = next
	}
	return end
}
