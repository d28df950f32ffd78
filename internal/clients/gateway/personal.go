package gateway

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// personalKind is one kind of personal data.
type personalKind struct {
	pattern *regexp.Regexp
	// valid, if set, checks a candidate's letters and digits.
	valid func(symbols string) bool
}

func personalKinds() map[string]personalKind {
	return map[string]personalKind{
		"email": {regexp.MustCompile(`[\pL\d][\pL\d._%+-]*@[\pL\d-]+(?:\.[\pL\d-]+)*\.\pL{2,}`), nil},
		"phone": {regexp.MustCompile(`\+[1-9](?:[ .()-]{0,2}\d){7,14}\b|(?:\([2-9]\d\d\) ?|\b[2-9]\d\d[.-])\d{3}[.-]\d{4}\b`), nil},
		"card":  {regexp.MustCompile(`\b(?:[2-6]\d{13,18}|[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5})\b`), luhn},
		"iban":  {regexp.MustCompile(`\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b`), mod97},
		"ssn":   {regexp.MustCompile(`\b\d{3}-\d\d-\d{4}\b`), nil},
	}
}

func (g *Gateway) kinds(names []string) (kinds []personalKind, err error) {
	for _, name := range names {
		kind, ok := g.personal()[strings.ToLower(name)]
		if !ok {
			return nil, fmt.Errorf("the contract masks %q, which is none of %s", name, strings.Join(slices.Sorted(maps.Keys(g.personal())), ", "))
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

func (k personalKind) find(text string) (found []substitute) {
	for _, at := range k.pattern.FindAllStringIndex(text, -1) {
		start, end := at[0], at[1]
		if start > 0 && text[start-1] == '\\' && strings.ContainsRune("nrt", rune(text[start])) {
			start++ // an escape in a call's arguments, which must stay JSON
		}
		// The pattern may have taken in the next word too.
		for k.valid != nil && end > start && !k.valid(strings.NewReplacer(" ", "", "-", "").Replace(text[start:end])) {
			end = start + max(strings.LastIndexByte(text[start:end], ' '), 0)
		}
		if end > start {
			found = append(found, marked(start, end))
		}
	}
	return found
}

func luhn(digits string) bool {
	sum := 0
	for i, c := range slices.Backward([]byte(digits)) {
		n := int(c-'0') << ((len(digits) - 1 - i) % 2)
		sum += n/10 + n%10
	}
	return len(digits) >= 14 && sum%10 == 0
}

func mod97(iban string) bool {
	if len(iban) < 15 {
		return false
	}
	rest := 0
	for _, c := range iban[4:] + iban[:4] {
		if c >= 'A' {
			rest = (rest*100 + int(c-'A') + 10) % 97
		} else {
			rest = (rest*10 + int(c-'0')) % 97
		}
	}
	return rest == 1
}
