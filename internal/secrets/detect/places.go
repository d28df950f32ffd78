package detect

import (
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
)

// Places returns where a text has what must be masked: the secrets that Output finds, those in a command's flags, and
// those that are part of a file's or a host's name. values are those of them that may also stand bare elsewhere, which
// a weak password is not taken to.
func (f *Finder) Places(text string) (places []lex.Span, values []string) {
	k := f.known.Load()
	var sightings, passwords []sighting
	if isName := lex.Every(text, func(c byte) bool { return tokenBytes[c] }); isName { // a path or a host, as most masked texts are
		sightings = k.tokens(text, false)
	} else {
		sightings, passwords = f.scan(text, false), append(k.passwords(text), k.notWeak(text, pairPasswords(text))...)
	}
	sightings = append(sightings, k.tokensInNames(text)...)
	for _, s := range passwords {
		if k.stored(kindPassword, s.Value) {
			sightings = append(sightings, s)
		} else {
			places = append(places, s.at)
		}
	}
	for _, s := range sightings {
		places, values = append(places, s.at), append(values, s.Value)
	}
	places = append(places, keyIDs(text)...) // no secrets, but they name an account
	slices.Sort(values)
	return places, slices.Compact(values)
}

// passwords returns what commands and URLs give as a password, short of a well-known default.
func (k *knowledge) passwords(text string) []sighting {
	places := commandPasswords(text)
	for a := range addresses(text) {
		if user, password, _ := strings.Cut(text[a.user.Start:a.user.End], ":"); isLiteral(password) && !strings.ContainsAny(password, "{(") {
			places = append(places, lex.Span{Start: a.user.Start + len(user) + 1, End: a.user.End})
		}
	}
	return k.notWeak(text, places)
}

func (k *knowledge) notWeak(text string, places []lex.Span) (out []sighting) {
	for _, at := range places {
		if value := strings.Trim(text[at.Start:at.End], `"'`); !k.weak[strings.ToLower(value)] {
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
		for i := run.Start; i < run.End; i++ {
			part := lex.Span{Start: i, End: lex.Skip(text[:run.End], i, isNameByte)}
			if i = part.End; part.End-part.Start < minRandom || part.End-part.Start > maxSecret/4 || !noisy(text[part.Start:part.End]) {
				continue
			}
			if start, found := k.prefixIn(text, lex.Span{Start: max(run.Start, part.Start-len("dp.st.")), End: part.End}); found {
				at := lex.Span{Start: start, End: tokenEnd(text[:run.End], part.End)}
				out, i = append(out, sighting{Found{Value: text[at.Start:at.End]}, at}), at.End
			} else if part != run {
				for _, s := range k.tokens(text[part.Start:part.End], true) {
					out = append(out, sighting{s.Found, lex.Span{Start: part.Start + s.at.Start, End: part.Start + s.at.End}})
				}
			}
		}
	}
	return out
}

// prefixIn returns where, in a name, an issuer's prefix starts a token. Case does not count, as a host name has none.
func (k *knowledge) prefixIn(text string, name lex.Span) (start int, found bool) {
	for i := name.Start; i+minRandom <= name.End; i++ {
		if i > 0 && lex.IsAlnum(text[i-1]) {
			continue
		}
		rest := text[i:name.End]
		for _, c := range k.issuers.prefixes[prefixHead(rest)] {
			if prefix := c.text; len(prefix) < len(rest) && strings.EqualFold(rest[:len(prefix)], prefix) && hasTokenBody(rest) && !k.placeholder(rest) {
				return i, true
			}
		}
	}
	return 0, false
}

// hasTokenBody reports whether a name has a random part near its start, other than a build tool's short hash.
func hasTokenBody(name string) bool {
	fields := strings.FieldsFunc(name[:min(len(name), 6*minRandom)], func(c rune) bool { return !lex.IsAlnum(byte(c)) })
	return slices.ContainsFunc(fields, func(field string) bool {
		return lex.LongestRandomField(field) >= minRandom && (len(field) >= 2*minRandom || !lex.Every(field, lex.IsHex))
	})
}

// tokenEnd takes in the random parts that follow a token's first, but no extension or domain.
func tokenEnd(text string, end int) int {
	for end < len(text) {
		next := lex.Skip(text, end+1, isNameByte)
		if !noisy(text[end+1 : next]) {
			break
		}
		end = next
	}
	return end
}
