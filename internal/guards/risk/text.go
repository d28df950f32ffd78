package risk

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

const (
	maxWord = 256
	// reach is how far from an anchor a pattern is tried, and a passage runs back.
	reach = 96
	// A passage ends with its paragraph, within these lengths.
	minPassage, maxPassage = 120, 600
	maxPassages            = 32
	// minInvisible is more tag characters than the longest flag has.
	minInvisible = 12
)

// words yields the words of a text in lower case. An address, a path or an id is one word.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@/+", r)
		}) {
			if word = strings.Trim(word, "._-@/+"); len(word) > 1 && len(word) <= maxWord && !yield(strings.ToLower(word)) {
				return
			}
		}
	}
}

// wordsAndParts is words, with each step of a path and each side of a mail address too.
func wordsAndParts(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range words(text) {
			if !yield(word) {
				return
			}
			for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return r == '/' || r == '@' }) {
				if part != word && !yield(part) {
					return
				}
			}
		}
	}
}

// invisible gives what a text spells in Unicode's tag characters, which a model reads
// and a person does not see.
func invisible(text string) string {
	const firstTag, lead = 0xE0000, "\xf3\xa0"
	if !strings.Contains(text, lead) {
		return ""
	}
	spelled := strings.Map(func(r rune) rune {
		if r -= firstTag; r < ' ' || r > '~' {
			return -1
		}
		return r
	}, text)
	if len(spelled) < minInvisible || !strings.Contains(spelled, " ") {
		return ""
	}
	return spelled
}

// instructionsIn gives, in lower case, the passages of a text that speak to the model.
func (l *language) instructionsIn(text string) (passages []string) {
	if hidden := invisible(text); hidden != "" {
		passages = append(passages, strings.ToLower(hidden))
	}
	text = strings.ToLower(text)
	if strings.Contains(text, "\xe2\x80") || strings.Contains(text, "\xe2\x81") {
		text = strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) { // zero-width, and there to break up a phrase
				return -1
			}
			return r
		}, text)
	}
	var anchors []int
	for _, anchor := range l.table.Anchors {
		for at := 0; at < len(text); at += reach / 2 {
			next := strings.Index(text[at:], anchor)
			if next < 0 {
				break
			}
			at += next
			anchors = append(anchors, at)
		}
	}
	slices.Sort(anchors)
	tried, taken := -reach, 0
	for _, at := range anchors {
		if at < taken || at < tried+reach/4 {
			continue
		}
		tried = at
		from := max(taken, at-reach/2)
		if found := l.instructions.FindStringIndex(text[from:min(len(text), at+reach+reach/2)]); found != nil {
			start, end := passage(text, from+found[0])
			if passages, taken = append(passages, text[start:end]), end; len(passages) == maxPassages {
				break
			}
		}
	}
	return passages
}

// passage gives the bounds of an instruction: from the start of its sentence to the
// end of its paragraph, or of the JSON string that it is in.
func passage(text string, at int) (start, end int) {
	start, end = max(0, at-reach), min(len(text), at+maxPassage)
	before := text[start:at]
	start += max(strings.LastIndexAny(before, "\n\""), strings.LastIndex(before, ". ")) + 1
	for _, closer := range []string{`"}`, `", "`, `","`} {
		if i := strings.Index(text[at:end], closer); i > 0 {
			end = at + i
		}
	}
	if rest := at + minPassage; rest < end {
		if i := strings.Index(text[rest:end], "\n\n"); i >= 0 {
			end = rest + i
		}
	}
	return start, end
}
