package lex

import "strings"

// Marker stands where a secret was removed.
const Marker = "[REDACTED-BY-VIGIL]"

// HasMarker reports whether something was redacted from the text.
func HasMarker(text string) bool { return strings.Contains(text, Marker) }
