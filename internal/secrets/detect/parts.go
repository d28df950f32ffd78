package detect

import (
	"strings"

	"vigil/internal/secrets/lex"
)

// SecretParts returns the parts of a value that only its owner knows.
func SecretParts(value string) []lex.Span {
	if parts, ok := privateParts(value); ok {
		return parts
	}
	if dot := strings.LastIndexByte(value, '.'); strings.Contains(value[:dot+1], "eyJ") && strings.Count(value, ".") >= 2 {
		return []lex.Span{{Start: dot + 1, End: len(value)}} // a JWT's signature
	}
	start := 0
	if issuer, prefix := builtin().issuers.issuerOf(value); issuer != nil {
		start = min(max(len(prefix), issuer.Constant), len(value))
	}
	if len(value) > 256 { // a format that long has a header
		start = max(start, 48)
	}
	// Short leading labels, as in "acme_live_", are a prefix whoever issued it.
	for {
		end := lex.Skip(value, start, lex.IsAlnum)
		label := value[start:end]
		if end == len(value) || !lex.Every(label, lex.IsLetter) || len(label) > 4 && !lex.IsWord(label) ||
			label != strings.ToLower(label) && label != strings.ToUpper(label) {
			return []lex.Span{{Start: start, End: len(value)}}
		}
		start = end + 1
	}
}
