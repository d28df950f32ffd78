package document

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// lenient reads what JavaScript does, such as half a surrogate pair.
func lenient() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}
}

// StandardJSON returns a copy of JSON with spaces in place of its comments and trailing commas.
func StandardJSON(data []byte) ([]byte, error) {
	if err := CheckJSON(data); err != nil {
		return nil, err
	}
	if jsontext.Value(data).IsValid(lenient()...) {
		return bytes.Clone(data), nil
	}
	if err := checkJSON(data, maxCommentedValues); err != nil {
		return nil, err
	}
	return hujson.Standardize(append(bytes.Clone(data), '\n')) // a last comment needs its line's end
}

// ReadJSON reads one JSON value.
func ReadJSON(data []byte) (Node, error) {
	if err := CheckJSON(data); err != nil {
		return Node{}, err
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), lenient()...)
	root, err := jsonValue(dec)
	if err != nil {
		return Node{}, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return Node{}, errors.New("more follows the JSON value")
	}
	return root, nil
}

func jsonValue(dec *jsontext.Decoder) (Node, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return Node{}, err
	}
	switch token.Kind() {
	case 'n':
		return Node{}, nil
	case '"':
		return Node{Kind: String, Text: token.String()}, nil
	case '[':
		return jsonChildren(dec, List, ']')
	case '{':
		return jsonChildren(dec, Mapping, '}')
	default:
		return Node{Kind: Literal, Text: token.String()}, nil
	}
}

func jsonChildren(dec *jsontext.Decoder, kind Kind, end jsontext.Kind) (Node, error) {
	parent := Node{Kind: kind}
	for dec.PeekKind() != end {
		var key Node
		var err error
		if kind == Mapping {
			if key, err = jsonValue(dec); err != nil {
				return Node{}, err
			}
		}
		child, err := jsonValue(dec)
		if err != nil {
			return Node{}, err
		}
		child.Key = key.Text
		parent.Children = append(parent.Children, child)
	}
	_, err := dec.ReadToken()
	return parent, err
}
