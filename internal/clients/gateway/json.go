package gateway

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

func get(document, path string) gjson.Result { return gjson.Get(document, path) }

// set and remove take paths made here, into documents that have been checked, and so cannot fail.
func set(document, path, raw string) string {
	document, _ = sjson.SetRaw(document, path, raw)
	return document
}

func remove(document, path string) string {
	document, _ = sjson.Delete(document, path)
	return document
}

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces what is no UTF-8, and says so
	return string(quoted)
}

func list(raws []string) string { return "[" + strings.Join(raws, ",") + "]" }

// decoder refuses a name that stands twice in an object, since two readers could take it differently.
func decoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))
}

// leaf is a string in a document.
type leaf struct {
	start, end int
	text       string
}

// shortest is the shortest string that can hold anything to mask.
const shortest = 5

// leaves returns the strings of a document that may be masked, names included.
func leaves(document []byte) (all []leaf, err error) {
	// A provider signs a model's thinking, and takes it back only unchanged. It stands at content[i].thinking.
	const thinkingDepth = 3
	dec, signed := decoder(document), false
	for {
		before := int(dec.InputOffset())
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		text, end := "", int(dec.InputOffset())
		if token.Kind() == '"' {
			text = token.String()
		}
		if len(text) >= shortest && !signed && !isMedia(text) {
			all = append(all, leaf{before + bytes.IndexByte(document[before:], '"'), end, text})
		}
		if dec.StackDepth() == 0 {
			break
		}
		kind, count := dec.StackIndex(dec.StackDepth())
		signed = text == "thinking" && kind == '{' && count%2 == 1 && dec.StackDepth() == thinkingDepth
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the JSON value")
	}
	return all, nil
}

// isMedia reports whether a text is a PNG, JPEG, GIF, WebP or WAV file in base64, bare or as a data URL.
func isMedia(text string) bool {
	if len(text) < 4<<10 {
		return false
	}
	if _, data, ok := strings.Cut(text[:64], ";base64,"); ok && strings.HasPrefix(text, "data:") {
		text = text[64-len(data):]
	}
	startsWith := func(magic string) bool { return strings.HasPrefix(text, magic) }
	return slices.ContainsFunc([]string{"iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR"}, startsWith) && !strings.ContainsAny(text, " \n")
}

// maskLeaves returns the document with the matches in its leaves replaced, or nil if there are none.
func maskLeaves(document []byte, all []leaf, matches [][]substitute) (out []byte) {
	done := 0
	for i, l := range all {
		if len(matches[i]) > 0 {
			out = append(append(out, document[done:l.start]...), quote(substituted(l.text, matches[i]))...)
			done = l.end
		}
	}
	if out == nil {
		return nil
	}
	return append(out, document[done:]...)
}

func textsOf(all []leaf) []string {
	texts := make([]string, len(all))
	for i, l := range all {
		texts[i] = l.text
	}
	return texts
}
