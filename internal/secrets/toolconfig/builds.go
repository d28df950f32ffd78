package toolconfig

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"golang.org/x/net/html/charset"

	"vigil/internal/support/document"
	"vigil/internal/support/lazy"
)

// xml reads the format XML.
func (p *parser) xml(data []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader, decoder.Entity = charset.NewReaderLabel, xml.HTMLEntity
	var keys []string // one for each open element
	for {
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			if len(keys) >= document.MaxDepth {
				return document.ErrLimit
			}
			key := ""
			if len(keys) > 0 {
				key = join(keys[len(keys)-1], token.Name.Local)
			}
			keys, err = append(keys, key), p.spend(key)
		case xml.EndElement:
			keys = keys[:len(keys)-1]
		case xml.CharData:
			if text := strings.TrimSpace(string(token)); text != "" && len(keys) > 0 {
				err = p.add(Setting{Key: keys[len(keys)-1], Value: text})
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

var (
	scriptComment = lazy.Regexp(`(?ms)^\s*/\*.*?\*/|(?:^|\s)//[^\n]*`)
	scriptURL     = lazy.Regexp(`(?:[uU]rl|URL|uri|maven)\W{0,8}(https?://[^\s"']+)`)
)

// script reads the format Script.
func (p *parser) script(data []byte) error {
	for _, match := range scriptURL().FindAllSubmatch(scriptComment().ReplaceAll(data, nil), maxSettings+1) {
		if err := p.add(Setting{Key: "url", Value: string(match[1])}); err != nil {
			return err
		}
	}
	return nil
}
