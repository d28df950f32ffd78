package detect

import (
	"slices"
	"strings"
	"sync"

	"vigil/internal/secrets/lex"
)

// sighting is a secret at its place in a text.
type sighting struct {
	Found
	at lex.Span
}

// Output returns the secrets in text of no known structure: a tool's output, a
// prompt, or a file that is no source by its name.
func (f *Finder) Output(text string) []Found { return f.gather(f.scan(text, false)) }

// Issued returns only the secrets that their own form proves: private keys, and
// what an issuer's rule matches. One of them makes any file a source.
func (f *Finder) Issued(text string) []Found { return f.gather(f.scan(text, true)) }

func (f *Finder) gather(sightings []sighting) []Found {
	if len(sightings) == 0 {
		return nil
	}
	h := f.harvest("")
	for _, s := range sightings {
		h.add(s.Name, s.Value, s.Homes...)
	}
	return h.content().Secrets
}

// scan finds secrets in text, in order. With proven set, a name is not enough.
func (f *Finder) scan(text string, proven bool) []sighting {
	k := f.known.Load()
	found := privateKeys(text)
	if !proven {
		isGenerated := func(kind nameKind, value string) bool { return k.stored(kind, value) && lex.IsRandom(value) }
		for a := range addresses(text) {
			found = append(found, k.inAddress(text, a, false, isGenerated)...)
		}
		found = append(found, pairs(text, k.shown)...)
	}
	found = append(found, k.tokens(text, proven)...)
	if len(found) == 0 {
		return nil
	}
	slices.SortStableFunc(found, func(a, b sighting) int { return a.at.Start - b.at.Start })
	out := found[:1]
	for _, s := range found[1:] {
		if !out[len(out)-1].at.Holds(s.at) {
			out = append(out, s)
		}
	}
	// A secret in a URL belongs to that URL's host.
	next := 0
	for a := range addresses(text) {
		homes := sync.OnceValue(a.hosts)
		for ; next < len(out) && out[next].at.Start < a.at.End; next++ {
			if a.at.Holds(out[next].at) {
				out[next].Homes = homes()
			}
		}
	}
	return out
}

func isNameByte(c byte) bool { return lex.IsAlnum(c) || c == '_' || c == '-' }
func isBlank(c byte) bool    { return c == ' ' || c == '\t' }
func isQuote(c byte) bool    { return c == '"' || c == '\'' || c == '`' }

// nameBefore returns the name that ends before text[i], past any quotes and blanks.
func nameBefore(text string, i int) string {
	text, i = text[max(i-96, 0):i], min(i, 96)
	end := lex.SkipBack(text, i, func(c byte) bool { return isBlank(c) || isQuote(c) || c == '\\' || c == ']' })
	start := lex.SkipBack(text, end, isNameByte)
	if start > 0 && start < end && text[start-1] == '\\' {
		start++ // the letter of an escape
	}
	return text[start:end]
}

// nameOfToken returns the name of the value that starts at i, also in key="NAME" value="…" and in define('NAME', '…').
func nameOfToken(text string, i int) string {
	end := lex.SkipBack(text, i, func(c byte) bool {
		return isBlank(c) || isQuote(c) || c == '=' || c == ':' || c == '\\' || c == '|' || c == '>'
	})
	name := nameBefore(text, end)
	switch {
	case name == "value" && end > len(name):
		return nameBefore(text, end-len(name))
	case name == "" && end > 1 && text[end-1] == ',' && isQuote(text[end-2]):
		if name = nameBefore(text, end-1); !isVariable(name) {
			return ""
		}
	}
	return name
}

// pairs finds NAME=value, name: value, --name value and -u user:password, where isSecret agrees.
func pairs(text string, isSecret func(name string, r nameKind, value string) bool) []sighting {
	var out []sighting
	for i := 0; ; i++ {
		if i = lex.Skip(text, i, func(c byte) bool { return !opensPair[c] }); i+minSecret >= len(text) {
			return out
		}
		switch c := text[i]; {
		case c == '=' || c == ':':
		case c == '-' && (text[i+1] == '-' && lex.IsLower(text[i+2]) || text[i+1] == 'u' && text[i+2] == ' '):
			if i = lex.Skip(text, i, isNameByte); i == len(text) || text[i] != ' ' && text[i] != '=' {
				continue
			}
		default:
			continue
		}
		name := nameBefore(text, i)
		r := kindOf(name)
		login := name == "-u" || name == "--user"
		if r < kindKey && !login {
			continue
		}
		at := valueAfter(text, i+1)
		if login {
			user, _, _ := strings.Cut(text[at.Start:at.End], ":")
			name, r, at.Start = "password", kindPassword, min(at.Start+len(user)+1, at.End)
		}
		value := text[at.Start:at.End]
		if plain, ok := basicPassword(text[i:at.Start], value); ok {
			name, r, value = "password", kindPassword, plain
		}
		if isSecret(name, r, value) {
			out = append(out, sighting{Found{Name: strings.TrimLeft(name, "-"), Value: value}, at})
		}
		i = max(i, at.End-1)
	}
}

var opensPair = [256]bool{'=': true, ':': true, '-': true}

// basicPassword returns the password in the value of "Authorization: Basic".
func basicPassword(scheme, value string) (string, bool) {
	if !strings.Contains(strings.ToLower(scheme), "basic") {
		return "", false
	}
	plain, _ := decodedText(value)
	_, password, ok := strings.Cut(plain, ":")
	return password, ok
}

// valueAfter returns the place of the value that follows a separator.
func valueAfter(text string, i int) lex.Span {
	i = lex.Skip(text, i, func(c byte) bool { return isBlank(c) || c == '=' || c == '>' || c == '\\' })
	quoted := i < len(text) && isQuote(text[i])
	if quoted {
		i++
	}
	for _, scheme := range [...]string{"bearer ", "basic ", "token "} {
		if len(text)-i > len(scheme) && strings.EqualFold(text[i:i+len(scheme)], scheme) {
			i += len(scheme)
		}
	}
	end := lex.Skip(text, i, func(c byte) bool {
		return !lex.IsBreak(c) && c != '\\' && (quoted || c != '&' && c != ';' && c != ',')
	})
	if !quoted {
		end = i + len(strings.TrimRight(text[i:end], ".)]}>"))
		if strings.HasPrefix(text[end:], "...") {
			end = i // only the start of a value is shown
		}
	}
	return lex.Span{Start: i, End: end}
}

// runs yields each run of at least so many token bytes, with its padding.
func runs(text string, least int) func(yield func(lex.Span) bool) {
	inside := func(c byte) bool { return tokenBytes[c] }
	return func(yield func(lex.Span) bool) {
		for i := 0; i+least <= len(text); {
			if start := i + lex.SkipBack(text[i:], least, inside); start > i {
				i = start
				continue
			}
			end := lex.Skip(text, i+least, inside)
			run := lex.Span{Start: i, End: lex.Skip(text, end, lex.IsPadding)}
			if run.End < len(text) && inside(text[run.End]) {
				run.End = end // an assignment, not padding
			}
			if i > 0 && text[i-1] == '\\' {
				run.Start++
			}
			if i = run.End; !yield(run) {
				return
			}
		}
	}
}

var tokenBytes = func() (t [256]bool) {
	for c := range byte(128) {
		t[c] = isTokenByte(c) && c != '='
	}
	return t
}()

// tokens finds the secrets that an issuer's prefix or rule knows. Every such secret
// has a random part, so only the few places that have one are looked at.
func (k *knowledge) tokens(text string, proven bool) []sighting {
	var out []sighting
	for run := range runs(text, 16) {
		token := strings.TrimRight(text[run.Start:run.End], ".")
		if len(token) > maxSecret/4 || overt(token) || !noisy(token) {
			continue
		}
		at := lex.Span{Start: run.Start, End: run.Start + len(token)}
		name := nameOfToken(text, at.Start)
		if flags, _ := flagsOf(name); token[0] == '-' && strings.IndexByte(flags.letters, token[1]) >= 0 { // as in sshpass -pX
			token, at.Start = token[2:], at.Start+2
		}
		r := kindOf(name)
		rule, ruled := ruleMatch(text, at, r >= kindKey, proven)
		issuer, prefix := k.issuers.issuerOf(token)
		switch {
		case ruled.End > 0:
			at = ruled
		case issuer != nil && !lex.IsAlnum(prefix[len(prefix)-1]) && opaque(token[len(prefix):]) && !lex.Every(token, isSnakeCase):
			rule = issuer.Name
		case isSecretKey(text, at):
			rule = awsKeyName
		case !proven && r >= kindSecret && !lex.Every(token, lex.IsHex) && opaque(token) && k.shown(name, r, token):
			rule = name // as in "Bearer x", "password x" or a table
		default:
			continue
		}
		value, cutShort := text[at.Start:at.End], strings.HasPrefix(text[at.End:], "...")
		if lex.IsRandom(value) && !isUUID(value) && !k.placeholder(value) && !cutShort {
			if r >= kindKey {
				rule = name
			}
			out = append(out, sighting{Found{Name: rule, Value: value}, at})
		}
	}
	return out
}

func isSnakeCase(c byte) bool { return lex.IsLower(c) || c == '_' || c == '.' || c == '/' || c == '-' }

// noisy is a quick test that every random token passes, and few identifiers or paths do.
func noisy(token string) bool {
	longest := 0
	for i := 0; i < len(token); i++ {
		end := lex.Skip(token, i, lex.IsAlnum)
		longest, i = max(longest, end-i), end
	}
	return longest >= 8 && lex.LongestRandomField(token) >= 8
}
