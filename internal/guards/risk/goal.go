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

// Said is WordsAndParts for a person's text. A word that stands where an order's verb does
// comes once more, behind a "^": "email Ann" asks for something that "my email" does not.
// A clause that is not understood leaves a mark for Asks.
func Said(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		signs, err := NewSigns()
		for sentence := range strings.FieldsFuncSeq(strings.ReplaceAll(text, ". ", "\n"), func(r rune) bool { return strings.ContainsRune(";:?!\n", r) }) {
			if err == nil && !signs.understands(sentence) && !yield(unclear) {
				return
			}
			for clause := range strings.SplitSeq(sentence, ",") {
				leads := true
				for word := range WordsAndParts(clause) {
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
func (s *Signs) understands(sentence string) bool {
	words := strings.FieldsFunc(strings.ReplaceAll(strings.ToLower(sentence), ",", " and "), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@/", r)
	})
	for i, word := range words {
		words[i] = strings.Trim(word, ".-")
	}
	wording := s.table.Wording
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
		known := inquiry > vague || vague == 0 && s.Asks(func(word string) bool { return strings.TrimPrefix(word, "^") == clause[0] }, policy.Change)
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

// Asks reports whether a person who said some words may have asked for an effect. Any
// effect that they ask for covers a mere change, and wording that is not understood covers all.
func (s *Signs) Asks(said func(word string) bool, wanted policy.Effect) bool {
	return said(unclear) || slices.ContainsFunc(s.table.Effect, func(e effect) bool {
		return (e.Name == wanted || wanted == policy.Change) && (slices.ContainsFunc(e.Verbs, said) || slices.ContainsFunc(e.Asks, said))
	})
}
