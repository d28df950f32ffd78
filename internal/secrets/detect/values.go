package detect

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"vigil/internal/secrets/lex"
)

const (
	minSecret = 8        // bytes
	maxSecret = 16 << 10 // a longer value is data
)

// reference matches a value that points at a secret or stands in for one: a
// variable, a template, a command, a vault's address, ciphertext or a hash.
// Every form has one of the referenceMarks.
var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{[A-Za-z_][\w.]*[}:]|^\$\(|^\$[A-Z_][A-Z0-9_]*$|^\$[a-z_]+$|\{\{.*\}\}|^<.*>$|<[a-z _-]{4,}>|^%\w+%$|^%\(|^\x60` +
		`|\.\.\.|…|\*\*\*|^ENC[\[(]|^(encrypted|arn|sha1|sha256|sha512):|^\$(2[aby]|argon2\w*|[156y]|apr1|pbkdf2[\w-]*)\$` +
		`|^pk\.|^[A-Za-z_]{2,}(\.[A-Za-z_]{2,})+[(\[]`)
})

const referenceMarks = "${<%`.…*[(:"

// overt reports whether a value is public by its form: a labelled digest, a
// public key, an object's id or a picture.
func overt(value string) bool {
	if strings.HasSuffix(value, ".apps.googleusercontent.com") || len(value) == 42 && strings.HasPrefix(value, "0x") && lex.Every(value[2:], lex.IsHex) { // a client, a wallet
		return true
	}
	return namesSigningKey(value) || slices.ContainsFunc([]string{
		"sha1-", "sha256-", "sha384-", "sha512-", "ssh-rsa", "ssh-ed25519", "ecdsa-sha2-", "AAAAB3Nza", "AAAAC3Nza", "AAAAE2Vj", "-----",
		"pk_", "pk-", "price_", "acct_", "iVBORw0K", "/9j/4", "R0lGOD", "JVBERi0",
	}, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
}

// placeholder reports whether the value is no secret, whatever its name.
func (k *knowledge) placeholder(value string) bool {
	if len(value) < minSecret || len(value) > maxSecret || isPath(value) || strings.Contains(value, "://") ||
		lex.HasMarker(value) || lex.HasStandIn(value) || k.weak[strings.ToLower(value)] || overt(value) || publicJWT(value) {
		return true
	}
	// The expression is slow, and a long value shows what it is at its ends.
	if len(value) > 200 {
		value = value[:100] + value[len(value)-100:]
	}
	if strings.ContainsAny(value, referenceMarks) && reference().MatchString(value) ||
		strings.Contains(value, "xxxxx") || strings.Contains(value, "XXXXX") || strings.Contains(value, "EXAMPLE") ||
		strings.HasPrefix(value, "django-insecure-") {
		return true
	}
	if lex.LongestRandomField(value) >= 16 {
		return hasWord(value, "example", "placeholder", "dummy", "sample", "changeme", "redacted")
	}
	return k.defaulted(value)
}

var unleet = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("0", "o", "1", "i", "3", "e", "4", "a", "5", "s", "7", "t", "@", "a", "$", "s")
})

// defaulted reports whether a weak word is a good part of the value.
func (k *knowledge) defaulted(value string) bool {
	// Symbols cut a generated password into short runs, which spell a word now and then.
	least := 3
	if len(value) >= 16 && mixedCase(value) && lex.IsRandom(value) {
		least = 5
	}
	if slices.ContainsFunc(words(value), func(w string) bool { return len(w) >= least && k.weak[w] }) {
		return true
	}
	plain := unleet().Replace(strings.ToLower(value))
	for weak := range k.weak {
		if len(weak) >= 5 && strings.Contains(plain, weak) || len(weak) == 4 && len(plain) <= 12 && strings.Contains(plain, weak) {
			return true
		}
	}
	return false
}

// publicJWT reports whether the value is a token that is meant for everyone, or
// one from a tutorial.
func publicJWT(value string) bool {
	if !isJWT(value) {
		return false
	}
	claims, signature := claimsOf(value), value[strings.LastIndexByte(value, '.')+1:]
	return len(signature) < 16 || strings.Contains(claims, `"role":"anon"`) || strings.Contains(claims, `"supabase-demo"`) ||
		strings.Contains(claims, `"sub":"1234567890"`)
}

func isJWT(value string) bool {
	return strings.HasPrefix(value, "eyJ") && strings.Count(value, ".") == 2
}

// claimsOf returns the claims of a JWT without their spaces, or "" for any other value.
func claimsOf(value string) string {
	if !isJWT(value) {
		return ""
	}
	decoded, _ := base64.RawURLEncoding.DecodeString(strings.Split(value, ".")[1]) // damaged claims say nothing
	return strings.ReplaceAll(string(decoded), " ", "")
}

// stored reports whether a value that a source keeps under such a name is a secret.
func (k *knowledge) stored(r nameKind, value string) bool {
	if r < kindKey || k.placeholder(value) {
		return false
	}
	if r == kindKey {
		longWithCapitals := len(value) >= 20 && lex.Count(value, lex.IsUpper) > 0
		return generated(value) && (lex.LongestRandomField(value) >= 12 || longWithCapitals && !camelCase(value))
	}
	return generated(value) || r == kindPassword && chosen(value)
}

// generated reports whether a value, which may be short, came from a generator.
func generated(value string) bool {
	if !lex.IsRandom(value) || strings.Count(value, " ") > 3 && lex.LongestRandomField(value) < 16 {
		return false
	}
	if lex.Count(value, lex.IsLetter) == 0 {
		return lex.Count(value, lex.IsDigit) >= 12
	}
	// A name with a number on it, such as "shop2024".
	name := strings.TrimRight(value, lex.Digits+"!")
	if len(value) < 16 && len(value)-len(name) >= 2 && len(words(name)) <= 1 && lex.Count(name, lex.IsDigit) == 0 {
		return false
	}
	// Lower-case scraps such as "shop_db_pw" are abbreviations.
	return len(value) >= 16 || lex.LongestRandomField(value) >= minSecret ||
		lex.Count(value, lex.IsUpper) > 0 && lex.Count(value, lex.IsLower) > 0
}

// chosen reports whether a password made of words is more than a dictionary's.
func chosen(value string) bool {
	distinct := sorted(slices.DeleteFunc(words(value), func(w string) bool { return !lex.IsWord(w) }))
	classes := 0
	for _, is := range []func(byte) bool{lex.IsLower, lex.IsUpper, lex.IsDigit, func(c byte) bool { return !lex.IsAlnum(c) }} {
		classes += min(lex.Count(value, is), 1)
	}
	if 2*lex.Patterned(value) > len(value) || len(distinct) > 8 {
		return false
	}
	return len(distinct) >= 4 && len(value) >= 20 ||
		len(distinct) >= 2 && len(value) >= 12 && classes >= 3 && lex.Count(value, lex.IsDigit) > 0
}

// shown reports whether a value that output shows under that name is a secret.
// Output is full of code and identifiers, so this asks more than stored does.
func (k *knowledge) shown(name string, r nameKind, value string) bool {
	variable := isVariable(name)
	switch {
	case r < kindKey, len(value) < minSecret, r == kindKey && (!variable || lex.Every(value, lex.IsHex)):
		return false
	case !variable && camelCase(value):
		return false
	case isUUID(value):
		return variable && !strings.Contains(name, "KEY") && k.stored(r, value)
	case r == kindPassword && lex.Count(value, lex.IsDigit) > 0 && !strings.ContainsAny(value, "()[]{}<>\\ ") && len(value) >= 10:
		return (variable || lex.IsRandom(value) && lex.Count(value, lex.IsLetter) > 0) && k.stored(r, value)
	}
	inToken := func(c byte) bool { return isTokenByte(c) || c == ':' || c == '|' || c == '%' }
	return len(value) >= 16 && lex.Count(value, lex.IsLetter) > 0 && lex.Every(value, inToken) &&
		lex.LongestRandomField(value) >= 12 && k.stored(kindSecret, value)
}

// camelCase reports whether a value may be an identifier such as "cipherSuiteTLS13ByID".
func camelCase(value string) bool {
	t := lex.TallyOf(value)
	return t.Numbers <= 2 && t.Longest >= 5 && 2*t.Known >= t.Size
}

// decodedText returns the text that a value spells in base64, if it does.
func decodedText(value string) (string, bool) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	printable := func(c byte) bool { return lex.IsText(c) || c >= utf8.RuneSelf }
	if err != nil || len(data) < 6 || !utf8.Valid(data) || !lex.Every(data, printable) {
		return "", false
	}
	return strings.TrimSpace(string(data)), true
}
