// Package lenientjson reads and writes JSON as JavaScript does. A client can write half a surrogate pair or the same key twice.
package lenientjson

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Options returns the options that accept such JSON.
func Options() json.Options { return lenient }

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Unmarshal decodes data into v.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, Options()) }

// MustMarshal encodes a value whose type is known to be encodable. JSON inside it keeps its spelling.
func MustMarshal(v any) []byte {
	out, err := json.Marshal(v, Options(), jsontext.PreserveRawStrings(true))
	if err != nil {
		panic(err)
	}
	return out
}

// TrimBOM returns data without a leading byte order mark.
func TrimBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }
