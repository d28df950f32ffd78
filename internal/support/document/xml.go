package document

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxXMLPunctuation bounds the elements and attributes of a document.
const maxXMLPunctuation = MaxValues

// ReadXML reads XML that is already UTF-8, whatever it declares, as a mapping that holds its root element.
// An element with nothing but text is a string. Any other is a mapping of its attributes and its elements, and of
// its text under the key "value".
func ReadXML(data []byte) (Node, error) {
	if count := bytes.Count(data, []byte("<")) + bytes.Count(data, []byte("=")); count > maxXMLPunctuation {
		return Node{}, fmt.Errorf("%w: more than %d tags and attributes", ErrLimit, maxXMLPunctuation)
	}
	dec := xml.NewDecoder(bytes.NewReader(data))
	dec.Strict, dec.Entity = false, xml.HTMLEntity // a bare "&" is common in passwords
	dec.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return xmlElement(dec, xml.StartElement{}, 0)
}

// xmlElement reads the rest of an element, or at depth 0 of the document.
func xmlElement(dec *xml.Decoder, start xml.StartElement, depth int) (Node, error) {
	if depth > MaxDepth {
		return Node{}, errTooDeep
	}
	node := Node{Kind: Mapping, Key: start.Name.Local}
	for _, attribute := range start.Attr {
		node.Children = append(node.Children, Node{Kind: String, Key: attribute.Name.Local, Text: attribute.Value})
	}
	var text []byte
	for {
		token, err := dec.Token()
		if depth == 0 && errors.Is(err, io.EOF) {
			return node, nil
		}
		switch token := token.(type) {
		case xml.StartElement:
			var child Node
			child, err = xmlElement(dec, token, depth+1)
			node.Children = append(node.Children, child)
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			return withText(node, strings.TrimSpace(string(text))), nil
		}
		if err != nil {
			return Node{}, err
		}
	}
}

func withText(element Node, text string) Node {
	if element.Children == nil {
		return Node{Kind: String, Key: element.Key, Text: text}
	}
	if text != "" {
		element.Children = append(element.Children, Node{Kind: String, Key: "value", Text: text})
	}
	return element
}
