package detect

import "encoding/base64"

// HasIssuersPrefix reports whether a value starts as the tokens of an embedded issuer do.
func HasIssuersPrefix(value string) bool {
	issuer, _ := builtin().issuers.issuerOf(value)
	return issuer != nil
}

// IsPrivateKey reports whether a value is the base64 of a private key that is not encrypted whole.
func IsPrivateKey(value string) bool {
	data, _ := base64.StdEncoding.DecodeString(value[:min(len(value), minKeyLength)]) // what is no base64 opens no key
	return opensKey(data)
}
