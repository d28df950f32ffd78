package keepers

import (
	"slices"
	"strings"
)

// Keys is a list of patterns in which "*" stands for any text.
type Keys []string

// Has reports whether any pattern matches.
func (k Keys) Has(text string) bool {
	return slices.ContainsFunc(k, func(pattern string) bool { return wildcard(pattern, text) })
}

// wildcard is no match of paths, as userfs.Matches is: a key may hold a URL, so a star crosses slashes, and
// every other character stands for itself.
func wildcard(pattern, text string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return head == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		if head, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, head)
		}
		_, text, ok = strings.Cut(text, head)
	}
	return false
}
