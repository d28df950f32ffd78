package toolcall

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"vigil/internal/support/lenientjson"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxArguments = 1 << 10 // top-level arguments of one call
	maxLeaves    = 1 << 18 // its keys and values at any depth

)

// MaxField is the length of the longest key that can be a name. A longer one is data.
const MaxField = 64

// Input is a tool call's arguments: a JSON object, with every piece of text in
// it laid out in order.
type Input struct {
	// Arguments are the names of the top-level arguments.
	Arguments []string
	Leaves    []Leaf
	raw       []byte
}

// Leaf is one key, string or number at any depth of an input.
type Leaf struct {
	Text string
	// Argument is the index of the top-level argument that holds it.
	Argument int
	// Field is the nearest key above it; a key has none.
	Field string
	Kind  LeafKind
	// The leaf's place in the JSON, with the punctuation before it.
	start, end int
}

// LeafKind is the JSON type of a leaf.
type LeafKind uint8

// The kinds of leaf.
const (
	String LeafKind = iota
	Key
	Number
)

// ParseInput reads a call's arguments. No arguments at all is an empty Input.
func ParseInput(raw []byte) (Input, error) {
	raw = bytes.TrimSpace(raw)
	if len(raw) == 0 || string(raw) == "null" {
		return Input{}, nil
	}
	if raw[0] != '{' {
		return Input{}, errors.New("the tool's input is not a JSON object")
	}
	in := Input{raw: raw, Leaves: make([]Leaf, 0, 4)}
	err := Walk(raw, func(leaf Leaf, depth int) error {
		if len(in.Leaves) == maxLeaves {
			return fmt.Errorf("the tool's input has more than %d keys and values", maxLeaves)
		}
		if leaf.Kind == Key && depth == 1 {
			if len(in.Arguments) == maxArguments {
				return fmt.Errorf("the tool's input has more than %d arguments", maxArguments)
			}
			in.Arguments = append(in.Arguments, leaf.Text)
		}
		leaf.Argument = len(in.Arguments) - 1
		in.Leaves = append(in.Leaves, leaf)
		return nil
	})
	return in, err
}

// Walk visits the leaves of a JSON value in order.
func Walk(raw []byte, visit func(leaf Leaf, depth int) error) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), lenientjson.Options())
	fields := []string{""} // the latest key at each depth
	for {
		start := int(dec.InputOffset())
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading JSON: %w", err)
		}
		depth, kind := dec.StackDepth(), token.Kind()
		if kind == '{' || kind == '[' {
			fields = append(fields[:depth], fields[depth-1])
		}
		if kind != '"' && kind != '0' {
			continue
		}
		leaf := Leaf{Text: token.String(), Field: fields[depth], start: start, end: int(dec.InputOffset())}
		if parent, count := dec.StackIndex(depth); parent == '{' && count%2 == 1 {
			leaf.Kind, leaf.Field, fields[depth] = Key, "", leaf.Text
		} else if kind == '0' {
			leaf.Kind = Number
		}
		if err := visit(leaf, depth); err != nil {
			return err
		}
	}
}

// InputOf makes an input from a struct of a few arguments, which is within every limit.
func InputOf(arguments any) Input {
	in, _ := ParseInput(lenientjson.MustMarshal(arguments))
	return in
}

// JSON returns the input as it was given.
func (in Input) JSON() []byte { return in.raw }

// Values returns the strings that stand under any of these keys, at any depth.
func (in Input) Values(fields ...string) []string {
	var values []string
	for _, leaf := range in.Leaves {
		if leaf.Kind == String && slices.Contains(fields, leaf.Field) {
			values = append(values, leaf.Text)
		}
	}
	return values
}

// Value returns the first of Values, or "". A top-level argument comes before any key
// inside another, which could be a decoy.
func (in Input) Value(fields ...string) string {
	for _, leaf := range in.Leaves {
		if leaf.Kind == String && leaf.Field == in.Arguments[leaf.Argument] && slices.Contains(fields, leaf.Field) {
			return leaf.Text
		}
	}
	if values := in.Values(fields...); len(values) > 0 {
		return values[0]
	}
	return ""
}

// Has reports whether a top-level argument holds any text.
func (in Input) Has(argument string) bool {
	return slices.ContainsFunc(in.Leaves, func(leaf Leaf) bool {
		return leaf.Kind == String && leaf.Text != "" && in.Arguments[leaf.Argument] == argument
	})
}

// Replace returns the input's JSON with new text for the keys and strings at
// these indexes of Leaves. Every other byte stays as it was.
func (in Input) Replace(texts map[int]string) []byte {
	out := make([]byte, 0, len(in.raw))
	done := 0
	for i, leaf := range in.Leaves {
		text, ok := texts[i]
		if !ok || leaf.Kind == Number {
			continue
		}
		quote := leaf.start + bytes.IndexByte(in.raw[leaf.start:], '"')
		out = append(append(out, in.raw[done:quote]...), lenientjson.MustMarshal(text)...)
		done = leaf.end
	}
	return append(out, in.raw[done:]...)
}

// MapStrings returns a valid JSON value with f applied to each string that is no key, or nil if that changes nothing.
func MapStrings(raw []byte, f func(string) string) []byte {
	changed, texts := Input{raw: raw}, map[int]string{}
	_ = Walk(raw, func(leaf Leaf, _ int) error { // the value is valid
		if leaf.Kind != String {
			return nil
		}
		if text := f(leaf.Text); text != leaf.Text {
			texts[len(changed.Leaves)] = text
			changed.Leaves = append(changed.Leaves, leaf)
		}
		return nil
	})
	if len(texts) == 0 {
		return nil
	}
	return changed.Replace(texts)
}

// MaxWord is the length of the longest leaf that can be a name, an id or a link.
const MaxWord = 2048

// IsOneWord reports whether the leaf is a value that names something, rather than prose.
func (leaf Leaf) IsOneWord() bool {
	return leaf.Kind != Key && len(leaf.Text) <= MaxWord && !strings.ContainsAny(leaf.Text, " \n")
}
