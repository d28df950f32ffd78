package detect

import (
	"slices"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/lex"
)

// This file weighs a name, a value and a host together. A source gets the benefit of the doubt; any other file does not.

// isSecret rules on a value whose name is of that kind, and which is tied to those hosts.
func (r *reader) isSecret(name string, is nameKind, value string, tied []string) bool {
	if is >= kindPlain && isRecoveryPhrase(value) || is == kindPassword && r.known.opensRemote(value, tied) {
		return true
	}
	if r.strict {
		return r.known.evident(name, is, value)
	}
	return r.known.stored(is, value)
}

// judgeAt returns what rules on the password in an address of those hosts.
func (r *reader) judgeAt(servers []string) func(nameKind, string) bool {
	return func(is nameKind, value string) bool { return r.isSecret("password", is, value, servers) }
}

// opensRemote reports whether a password, however weak, is for another machine. A bare word does not count, since it is
// often the project's name, which would then be a secret wherever it stands.
func (k *knowledge) opensRemote(password string, tied []string) bool {
	return slices.ContainsFunc(tied, isRemote) && lex.Count(password, lex.IsLetter) >= 3 && lex.Count(password, lex.IsDigit) > 0 &&
		2*lex.Patterned(password) <= len(password) && isOneWord(password) && !isTemplate(password) && !k.placeholder(password)
}

// isRemote is false of this machine, of a container's name, and of the domains that manuals use.
func isRemote(host string) bool {
	return strings.Contains(host, ".") && !hosts.IsLoopback(host) && host != "0.0.0.0" &&
		!slices.ContainsFunc([]string{".example.com", ".example.org", ".example.net", ".docker.internal", ".test", ".invalid"},
			func(domain string) bool { return strings.HasSuffix("."+host, domain) })
}

func isOneWord(value string) bool { return lex.Every(value, func(c byte) bool { return c-'!' < 94 }) }

// benefitOfDoubt returns the kind of a name that says both "secret" and something else, as API_KEY_BACKEND and SYNC_KEY
// do. A random value under it is a secret, unless it may be a digest in a file that is not meant for secrets.
func (r *reader) benefitOfDoubt(name string, is nameKind, value string) nameKind {
	if is <= kindPlain && len(value) >= 32 && (strings.HasSuffix(name, "_api") || strings.HasSuffix(name, ".login")) && opaque(value) {
		return kindSecret // short for the key, or a token in a login's place
	}
	if is != kindIdentifier || !opaque(value) || !isDoubtful(name) {
		return is
	}
	if r.odd || isVariable(name) && !lex.Every(value, lex.IsHex) {
		return kindSecret
	}
	return is
}

// evident reports whether a value is a secret even in a file that has no other reason to hold one.
func (k *knowledge) evident(name string, is nameKind, value string) bool {
	if is < kindKey || len(value) < minSecret || !isOneWord(value) || isTemplate(value) || isParameter(value) {
		return false
	}
	switch {
	case strings.HasPrefix(value, "Ag") && len(value) >= 400: // sealed for a cluster
		return false
	case is == kindKey:
		isLong := len(value) >= 64 && mixedCase(value) && len(words(name)) > 1 && headKind(name) == kindKey
		if !isLong && !k.namesServiceKey(name) || !isMachineMade(value, is) {
			return false
		}
	case lex.Every(value, lex.IsHex) && onlyMentionsAuth(name):
		return false // the commit of AUTH_SERVICE
	case isUUID(value):
		return headKind(name) == kindSecret && k.stored(is, value)
	case isMachineMade(value, is), len(value) >= 12 && endsInSecret(name) && isMachineMade(value, kindPassword):
	case headKind(name) == kindPassword || is == kindPassword && isVariable(name) || isVariable(name) && endsInSecret(name):
		if !isTyped(value) {
			return false
		}
	default:
		return false
	}
	if endsInSecret(name) {
		is = kindPassword
	}
	return k.stored(is, value) && !isPublicKey(value) && !slices.ContainsFunc(words(name), isHarmlessWord)
}

// onlyMentionsAuth reports whether a name is about logging in, but has no word for a secret.
func onlyMentionsAuth(name string) bool {
	all := words(name)
	rest := slices.DeleteFunc(slices.Clone(all), func(w string) bool { return w == "auth" || w == "jwt" })
	return len(rest) < len(all) && headKind(name) == kindPlain && kindOf(strings.Join(rest, "_")) < kindKey
}

// endsInSecret tells the secrets that a person may have made short from tokens, which an issuer makes long.
func endsInSecret(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "secret") || strings.HasSuffix(name, "credentials")
}

// isHarmlessWord is true of the words with which a name says that its value is made up, or safe to show.
func isHarmlessWord(w string) bool {
	switch w {
	case "encrypted", "secure", "hashed", "ciphertext", "example", "sample", "dummy", "fake", "mock", "placeholder", "invalid",
		"alphabet", "chars", "charset", "characters", "regexp":
		return true
	}
	return false
}

// isParameter reports whether a value is itself a name with a value, as in a query.
func isParameter(value string) bool {
	name, rest, _ := strings.Cut(value, "=")
	return strings.Trim(rest, "=") != "" && len(name) >= 4 && lex.Every(name, isSnakeCase) && lex.TallyOf(name).Wordy()
}

// namesServiceKey tells MAPS_KEY and stripeKey from the "key" of a map's entry or of a cipher's test.
func (k *knowledge) namesServiceKey(name string) bool {
	all := words(name)
	return len(all) > 1 && (isVariable(name) || strings.Contains(name, "_") && headKind(name) == kindKey || len(k.issuers.byName(name)) > 0)
}

// isMachineMade reports whether a value is too long and too random to be a name, a version or an abbreviation.
func isMachineMade(value string, is nameKind) bool {
	least := 16
	if is == kindPassword {
		least = 10
	}
	if len(value) < least || lex.Count(value, lex.IsLetter) == 0 || !lex.IsRandom(value) || camelCase(value) {
		return false
	}
	field, t := lex.LongestRandomField(value), lex.TallyOf(value)
	if field >= 32 || field >= 20 && t.Numbers >= 3 || is == kindPassword && field >= 16 && field == len(value) && t.Numbers > 0 {
		return true
	}
	if is == kindPassword && len(value) >= 12 && !lex.Every(value, isTokenByte) {
		field = len(value) // symbols cut it short
	}
	isScrambled := t.Numbers+t.Scraps >= 5 && 2*t.Known < t.Size
	return isScrambled && (field >= least-2 || len(value) >= 20 && t.Numbers >= 2 && (field >= 8 || !lex.Every(value, isTokenByte)))
}

// isTyped reports whether a value has what rules for passwords ask: letters with digits, or both cases with a symbol.
// A name in code, as "password_v2" or "PasswordField2", does not count.
func isTyped(value string) bool {
	if lex.TallyOf(value).Wordy() && (strings.Count(value, ".") > 1 || strings.Contains(value, "=")) {
		return false
	}
	hasDigit, hasCases := lex.Count(value, lex.IsDigit) > 0, lex.Count(value, lex.IsUpper) > 0 && lex.Count(value, lex.IsLower) > 0
	hasSymbol := strings.ContainsAny(value, "!@#$%^&*?+")
	if !hasDigit && !hasSymbol {
		isForApp := len(value) == 16 && lex.Every(value, lex.IsLower) && lex.IsRandom(value) // as mail services make them
		return isForApp || hasCases && lex.TallyOf(value).Scraps >= 3 && !camelCase(value)
	}
	return hasDigit && (hasCases || hasSymbol || lex.Every(value, lex.IsAlnum) && lex.TallyOf(value).Numbers > 1) || hasCases && hasSymbol
}

// isTemplate reports whether a value is a pattern or a format, which a program fills in.
func isTemplate(value string) bool {
	if slices.ContainsFunc([]string{"${", "#{", "{{", "<%", "[a-z", "[A-Z", "[0-9", "a-zA-Z", "(?", "\\d", "\\s", "\\w", "\\x", "\\u", "\\n", "[^", "</"},
		func(mark string) bool { return strings.Contains(value, mark) }) {
		return true
	}
	_, field, _ := strings.Cut(value, "{")
	field, _, closed := strings.Cut(field, "}")
	return closed && lex.Every(field, isDottedNameByte) && (len(field) < 2 || lex.TallyOf(field).Wordy())
}

// isPublicKey reports whether a value is a certificate or a public key in base64, without its armour.
func isPublicKey(value string) bool {
	_, isDER := privateParts(value)
	return isDER && !isPrivateKey(value)
}
