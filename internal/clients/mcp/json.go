package mcp

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
)

// object is a JSON object whose members stay as they came, known to this version or not.
type object map[string]json.RawMessage

// objectOf reads an object. Anything else has no members.
func objectOf(raw json.RawMessage) object {
	var o object
	if json.Unmarshal(raw, &o) != nil || o == nil {
		return object{}
	}
	return o
}

// text returns a member that is a string, or "".
func (o object) text(name string) (text string) {
	_ = json.Unmarshal(o[name], &text)
	return text
}

// encode marshals a value that is built from valid JSON and plain types, which cannot fail.
func encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(out.Bytes())
}

// canonical spells a value the same way whatever the order of its members.
func canonical(raw json.RawMessage) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it was read once already, or is absent
	return string(encode(value))
}

// wrapper makes any JSON value the one argument of an input.
const wrapper = `{"":`

// leavesOf lays out the text in a JSON value.
func leavesOf(raw json.RawMessage) (toolcall.Input, error) {
	return toolcall.ParseInput(slices.Concat([]byte(wrapper), raw, []byte("}")))
}

// replaced returns a JSON value, which leavesOf has laid out, with new text for some of its leaves.
func replaced(value toolcall.Input, raw json.RawMessage, texts map[int]string) json.RawMessage {
	if len(texts) == 0 {
		return raw
	}
	wrapped := value.Replace(texts)
	return wrapped[len(wrapper) : len(wrapped)-1]
}

// isMedia reports whether a leaf is a picture or another file, in base64.
func isMedia(leaf toolcall.Leaf) bool {
	const shortest = 512
	return (leaf.Field == "data" || leaf.Field == "blob") && len(leaf.Text) > shortest && !strings.ContainsAny(leaf.Text, " \n\"")
}

// textOf gives the text in an answer, a line for each string. A member of structured
// content keeps its key, which is often what says that it is a secret.
func textOf(answer json.RawMessage) string {
	value, err := leavesOf(answer)
	if err != nil { // too many to lay out
		return string(answer)
	}
	var text strings.Builder
	for _, leaf := range value.Leaves {
		const longestField = 64
		if leaf.Kind != toolcall.String || leaf.Field == "type" || isMedia(leaf) {
			continue
		}
		if leaf.Field != "text" && len(leaf.Field) <= longestField {
			text.WriteString(leaf.Field + ": ")
		}
		text.WriteString(leaf.Text + "\n")
	}
	return text.String()
}
