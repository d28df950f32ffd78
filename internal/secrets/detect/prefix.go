package detect

// HasIssuersPrefix reports whether a value starts as the tokens of an embedded issuer do.
func HasIssuersPrefix(value string) bool {
	issuer, _ := builtin().issuers.issuerOf(value)
	return issuer != nil
}
