package lex

import "strings"

// A stand-in's core is a mark and then a tag, which says whose secret it stands for.
const (
	// LetterMark opens a core of letters and digits. It may also be in lower case.
	LetterMark = "VIGIL0"
	// LetterTag is the length of the tag that follows it.
	LetterTag = 10
	// DigitMark opens a core of digits, for a secret in hexadecimal or decimal. It is VIGIL on a telephone's keys.
	DigitMark = "8444500"
	// DigitTag is the length of the tag that follows it.
	DigitTag = 13
)

// StandInCores yields each place in a text that has the form of a stand-in's core, whoever made it.
func StandInCores(text string) func(yield func(Span) bool) {
	isInNumber := func(c byte) bool { return IsDigit(c) || c == '-' } // a UUID keeps its dashes
	forms := [...]struct {
		mark  string
		tag   int
		inTag func(byte) bool
	}{{LetterMark, LetterTag, IsAlnum}, {"vigil0", LetterTag, IsAlnum}, {DigitMark, DigitTag, isInNumber}}
	return func(yield func(Span) bool) {
		for _, form := range forms {
			for at := 0; ; {
				i := strings.Index(text[at:], form.mark)
				if i < 0 {
					break
				}
				at += i + len(form.mark)
				end := at + form.tag
				if end <= len(text) && Every(text[at:end], form.inTag) && !yield(Span{Start: at - len(form.mark), End: end}) {
					return
				}
			}
		}
	}
}

// HasStandIn reports whether a text holds something with the form of a stand-in.
func HasStandIn(text string) bool {
	for range StandInCores(text) {
		return true
	}
	return false
}
