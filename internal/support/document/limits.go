// Package document reads JSON, YAML, TOML and XML that an agent or a cloned repository may have written.
//
// The parsers that it wraps trust their input: a megabyte can overflow the stack of one, which no
// recover catches, and cost another gigabytes. So each text is measured in one pass before it is
// parsed. Whoever gets [ErrLimit] must fail shut, since the program that the text is meant for may
// well read it.
package document

import (
	"bytes"
	"errors"
	"fmt"

	"vigil/internal/support/lazy"
)

const (
	// MaxDepth is how deep lists and mappings may nest.
	MaxDepth = 200
	// MaxValues is how many values a document may hold.
	MaxValues = 1 << 18
	// maxCommentedValues is MaxValues for JSON with comments, whose parser takes a kilobyte for each.
	maxCommentedValues = 1 << 14

	// YAML and TOML are measured by their punctuation, wherever it stands. No value can do
	// without some, so the count bounds the parser's work and needs no second parser to agree with it.
	yamlPunctuation    = ",:?-[{#"
	maxYAMLPunctuation = 1 << 16
	maxYAMLSize        = 4 << 20
	tomlPunctuation    = ",.=[{"
	maxTOMLPunctuation = 10_000 // the decoder compares each key with all before it
	maxTOMLSize        = 1 << 20
)

// ErrLimit is wrapped by the error for a text that is past a limit, whether or not it is well formed.
var ErrLimit = errors.New("too large or too deeply nested to read")

var errTooDeep = fmt.Errorf("%w: more than %d levels", ErrLimit, MaxDepth)

// CheckJSON reports whether JSON, which may have comments, is within the limits. It does not check the syntax.
func CheckJSON(data []byte) error { return checkJSON(data, MaxValues) }

func checkJSON(data []byte, maxValues int) error {
	depth, values := 0, 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '/':
			i += max(commentLength(data[i:])-1, 0)
		case '[', '{':
			if depth++; depth > MaxDepth {
				return errTooDeep
			}
			fallthrough
		case ',':
			if values++; values > maxValues {
				return fmt.Errorf("%w: more than %d values", ErrLimit, maxValues)
			}
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return nil
}

// commentLength measures the comment at the start of data, if there is one.
func commentLength(data []byte) int {
	var end []byte
	switch {
	case bytes.HasPrefix(data, []byte("//")):
		end = []byte("\n")
	case bytes.HasPrefix(data, []byte("/*")):
		end = []byte("*/")
	default:
		return 0
	}
	_, after, _ := bytes.Cut(data[2:], end)
	return len(data) - len(after)
}

// tagDirective defines a prefix, which the YAML parser copies into every value that uses it.
var tagDirective = lazy.Regexp(`%TAG[ \t]+!`)

func checkYAML(data []byte) error {
	if err := checkPunctuation(data, maxYAMLSize, yamlPunctuation, maxYAMLPunctuation); err != nil {
		return err
	}
	if tagDirective().Match(data) {
		return fmt.Errorf("%w: it has a %%TAG directive", ErrLimit)
	}
	return nil
}

func checkPunctuation(data []byte, maxSize int, punctuation string, limit int) error {
	if len(data) > maxSize {
		return fmt.Errorf("%w: more than %d MiB", ErrLimit, maxSize>>20)
	}
	count := 0
	for _, mark := range []byte(punctuation) {
		count += bytes.Count(data, []byte{mark})
	}
	if count > limit {
		return fmt.Errorf("%w: more than %d of the characters %s", ErrLimit, limit, punctuation)
	}
	return nil
}
