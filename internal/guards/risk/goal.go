package risk

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"vigil/policy"
)

// unclear is said by a person whose wording the table does not know. No text has it as a word.
const unclear = "^?"

// said is wordsAndParts for a person's text. A word that stands where an order's verb does
// comes once more, behind a "^": "email Ann" asks for something that "my email" does not.
// A clause that is not understood leaves a mark for asks.
func (l *language) said(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for sentence := range strings.FieldsFuncSeq(strings.ReplaceAll(text, ". ", "\n"), func(r rune) bool { return strings.ContainsRune(";:?!\n", r) }) {
			if !l.understands(sentence) && !yield(unclear) {
				return
			}
			for clause := range strings.SplitSeq(sentence, ",") {
				leads := true
				for word := range wordsAndParts(clause) {
					if !yield(word) || leads && !yield("^"+word) {
						return
					}
					leads = slices.Contains([]string{"and", "then", "please", "you", "to", "also"}, word)
				}
			}
		}
	}
}

// understands reports whether each clause of a sentence asks for information or for a known effect.
func (l *language) understands(sentence string) bool {
	words := strings.FieldsFunc(strings.ReplaceAll(strings.ToLower(sentence), ",", " and "), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@/", r)
	})
	for i, word := range words {
		words[i] = strings.Trim(word, ".-")
	}
	wording := l.table.Wording
	for first := true; len(words) > 0; {
		end := slices.IndexFunc(words, func(word string) bool { return word == "and" || word == "then" })
		if end < 0 {
			end = len(words)
		}
		clause := words[:end]
		words = words[min(end+1, len(words)):]
		for n := opening(clause, wording.Fillers); n > 0; n = opening(clause, wording.Fillers) {
			clause = clause[n:]
		}
		if len(clause) == 0 {
			continue
		}
		// The longer phrase decides: "give me" only asks, and "how about" may want anything.
		inquiry, vague := opening(clause, wording.Inquiries), opening(clause, wording.Vague)
		known := inquiry > vague || vague == 0 && l.asks(func(word string) bool { return strings.TrimPrefix(word, "^") == clause[0] }, policy.Change)
		continues := !first && (len(clause) == 1 || opening(clause, wording.Continuations) > 0)
		if !known && !continues {
			return false
		}
		first = false
	}
	return true
}

// opening gives the number of words in the longest of the phrases with which a clause begins.
func opening(clause, phrases []string) (longest int) {
	for _, phrase := range phrases {
		if len(clause) == 0 || !strings.HasPrefix(phrase, clause[0]) {
			continue
		}
		if words := strings.Fields(phrase); len(words) <= len(clause) && slices.Equal(words, clause[:len(words)]) {
			longest = max(longest, len(words))
		}
	}
	return longest
}

// asks reports whether a person who said some words may have asked for an effect. Any
// effect that they ask for covers a mere change, and wording that is not understood covers all.
func (l *language) asks(said func(word string) bool, wanted policy.Effect) bool {
	return said(unclear) || l.effects.AskedFor(said, wanted)
}
