package relay

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxJSONToken bounds one string of a JSON body, which is held whole.
const maxJSONToken = 64 << 20

var errLongToken = errors.New("a string in it is over 64 MiB")

// field is a named value in a body.
type field struct {
	// names lead to it from the top, without the places in lists.
	names []string
	value string
}

func (f field) name() string { return f.names[len(f.names)-1] }

// format is how a body's fields are spelled. A server may go by the content type or by the content, so both count.
type format struct {
	isJSON, isForm bool
	boundary       string
}

// formatOf looks at the start of a body.
func formatOf(contentType string, body *bufio.Reader) (f format) {
	kind, parameters, _ := mime.ParseMediaType(contentType) // a broken one has the kind at most
	if strings.HasPrefix(kind, "application/grpc") {
		return f // and its first message may be long in coming
	}
	_, _ = body.Peek(1) // an error comes again with the next read
	start, _ := body.Peek(body.Buffered())
	start = bytes.TrimLeft(bytes.TrimPrefix(start, []byte("\ufeff")), " \t\r\n")
	f.isJSON = strings.Contains(kind, "json") || len(start) > 0 && (start[0] == '{' || start[0] == '[')
	f.isForm = kind == "application/x-www-form-urlencoded" || kind == ""
	if strings.HasPrefix(kind, "multipart/") {
		f = format{boundary: parameters["boundary"]}
	}
	return f
}

// readFields reads a body to its end, and shows see each field. The error is the reader's, or errLongToken. Where the
// body is malformed there are no more fields, since no server finds any there.
func readFields(body io.Reader, f format, see func(field)) error {
	if f.isForm {
		form := &formFields{see: see}
		body = io.TeeReader(body, form)
		defer form.end()
	}
	switch {
	case f.boundary != "":
		readParts(multipart.NewReader(body, f.boundary), see)
	case f.isJSON:
		if err := readJSON(body, see); errors.Is(err, errLongToken) {
			return err
		}
	}
	_, err := io.Copy(io.Discard, body)
	return err
}

func readParts(parts *multipart.Reader, see func(field)) {
	for {
		part, err := parts.NextPart()
		if err != nil {
			return
		}
		if part.FileName() == "" {
			value, _ := io.ReadAll(io.LimitReader(part, maxCredential)) // the next part fails too
			see(field{[]string{part.FormName()}, string(value)})
		}
	}
}

// readJSON reads one JSON value or several.
func readJSON(body io.Reader, see func(field)) error {
	buffered := bufio.NewReader(body)
	if start, _ := buffered.Peek(len("\ufeff")); string(start) == "\ufeff" {
		_, _ = buffered.Discard(len(start)) // it is there
	}
	limited := &io.LimitedReader{R: buffered}
	decoder := jsontext.NewDecoder(limited, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var names []string // one for each open object
	for {
		limited.N = maxJSONToken
		token, err := decoder.ReadToken()
		if limited.N == 0 {
			return errLongToken
		} else if err != nil {
			return err
		}
		switch inside, count := decoder.StackIndex(decoder.StackDepth()); token.Kind() {
		case '{':
			names = append(names, "")
		case '}':
			names = names[:len(names)-1]
		case '"', '0':
			if inside == '{' && count%2 == 1 {
				names[len(names)-1] = label(token.String())
			} else if len(names) > 0 {
				see(field{names, token.String()})
			}
		}
	}
}

// formFields reads a form as it is written to it, and keeps only the start of a long field.
type formFields struct {
	see  func(field)
	pair []byte
}

func (f *formFields) Write(p []byte) (int, error) {
	const maxPair = 4 * maxCredential // each byte may be escaped
	for rest := p; len(rest) > 0; {
		end := bytes.IndexAny(rest, "&;")
		piece := rest
		if end >= 0 {
			piece = rest[:end]
		}
		f.pair = append(f.pair, piece[:min(len(piece), maxPair-len(f.pair))]...)
		if end < 0 {
			break
		}
		f.end()
		rest = rest[end+1:]
	}
	return len(p), nil
}

func (f *formFields) end() {
	if name, value, ok := bytes.Cut(f.pair, []byte("=")); ok {
		f.see(field{[]string{unescape(string(name))}, unescape(string(value))})
	}
	f.pair = f.pair[:0]
}
