package detect

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"vigil/internal/secrets/lex"
)

// keyIDPrefix starts the id of a lasting AWS access key.
const keyIDPrefix = "AKIA"

const awsKeyName = "AWS secret access key"

// secretKeyLength is that of an AWS secret access key.
const secretKeyLength = 40

var (
	keyID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bA[KS]IA[A-Z0-9]{16}\b`) })
	// signingScope is how a signed request names its key: the id or the account, a day, a region and a service.
	signingScope = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\w.@%-]+((/|%2F)\d{8})((/|%2F)[a-z0-9-]{1,24}){2}(/|%2F)(aws|goog)4_request$`)
	})
)

// namesSigningKey reports whether a value only says which key signs, as every presigned link does.
func namesSigningKey(value string) bool {
	return len(value) == len(keyIDPrefix)+16 && value[0] == 'A' && keyID().MatchString(value) ||
		strings.HasSuffix(value, "4_request") && signingScope().MatchString(value)
}

// keyIDs returns the places of the ids of access keys.
func keyIDs(text string) (places []lex.Span) {
	if !strings.Contains(text, "KIA") && !strings.Contains(text, "SIA") {
		return nil
	}
	for _, at := range keyID().FindAllStringIndex(text, -1) {
		places = append(places, lex.Span{Start: at[0], End: at[1]})
	}
	return places
}

// isSecretKey reports whether the token at a place is an AWS secret access key. It has no form of its own, but stands
// near its id.
func isSecretKey(text string, at lex.Span) bool {
	const reach = 128
	token := text[at.Start:at.End]
	return len(token) == secretKeyLength && lex.Every(token, lex.IsBase64) && mixedCase(token) &&
		keyIDs(text[max(at.Start-reach, 0):min(at.End+reach, len(text))]) != nil
}

// isSessionToken reports whether a value is the token of an AWS session. It is of no use without the secret key, and
// is part of each link that the session signs.
func isSessionToken(value string) bool {
	return strings.HasPrefix(value, "IQoJb3JpZ2luX2Vj") || strings.HasPrefix(value, "FwoGZXIvYXdzE")
}

// signedParts returns the places of the opaque parameters of presigned links. Each must have the size or the form
// that its service gives it, at that service's own domain.
func signedParts(text string) (parts []lex.Span) {
	for a := range addresses(text) {
		path, query, _ := strings.Cut(text[a.rest.Start:a.rest.End], "?")
		start := a.rest.Start + len(path) + 1
		for parameter := range strings.SplitSeq(query, "&") {
			name, escaped, _ := strings.Cut(parameter, "=")
			if value, err := url.PathUnescape(escaped); err == nil && isSignedPart(a.servers, name, value) {
				parts = append(parts, lex.Span{Start: start, End: start + len(parameter)})
			}
			start += len(parameter) + 1
		}
	}
	return parts
}

func isSignedPart(host, name, value string) bool {
	const hmacInBase64, rsaInBase64, rsaInHex = 44, 344, 512
	under := func(domains ...string) bool {
		return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) })
	}
	switch name {
	case "sig":
		return len(value) == hmacInBase64 && under("core.windows.net")
	case "Signature":
		return len(value) == rsaInBase64 && under("cloudfront.net", "storage.googleapis.com")
	case "X-Goog-Signature", "x-goog-signature":
		return len(value) == rsaInHex && under("storage.googleapis.com")
	case "X-Amz-Security-Token", "x-amz-security-token":
		return isSessionToken(value) && under("amazonaws.com")
	}
	return false
}
