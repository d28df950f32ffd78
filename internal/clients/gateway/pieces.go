package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"

	"vigil/internal/support/document"
)

// maxPieces is how many pieces are remembered.
const maxPieces = 1 << 16

// piece is a name or a value at the top of a request, or one item of its history. A client sends
// them all again at each turn, and one that has been seen costs only its hash.
type piece struct {
	extent
	start int
	// field is the name that it stands under, and empty for a name.
	field string
	raw   []byte
	// scanned is nil until it has been searched.
	*scanned
}

type extent struct {
	size int
	hash uint64
}

// scanned is what a search of a piece found. It holds no secret.
type scanned struct {
	known searchScope
	// masked is nil if nothing was.
	masked []byte
	// hasMarker is set if something with no stand-in was.
	hasMarker bool
}

// isHistory reports whether a field of a request holds the conversation so far.
func isHistory(field string) bool { return field == "messages" || field == "input" }

// splitter cuts a request into pieces, and checks that it is JSON. It reads the top two levels itself, so that it can skip a
// known piece by its hash: a jsontext.Decoder over the whole body makes BenchmarkTurn slower.
type splitter struct {
	*Gateway
	body   []byte
	at     int
	pieces []piece
}

var errSyntax = errors.New("the body is no JSON object")

func (g *Gateway) split(body []byte) ([]piece, error) {
	s := &splitter{Gateway: g, body: body}
	if len(body) == 0 {
		return nil, nil
	}
	if !s.take('{') {
		return nil, errSyntax
	}
	seen := map[string]bool{}
	err := s.each('}', func() error {
		if err := s.value("", 0); err != nil {
			return err
		}
		name := s.pieces[len(s.pieces)-1]
		field := get(string(name.raw), "@this").Str
		if name.raw[0] != '"' || seen[field] || !s.take(':') {
			return errors.New("the body is no JSON object with each name once")
		}
		seen[field] = true
		if !isHistory(field) || !s.take('[') {
			return s.value(field, name.hash)
		}
		return s.each(']', func() error { return s.value(field, s.pieces[len(s.pieces)-1].hash) })
	})
	if s.skipSpace(); err == nil && s.at < len(body) {
		err = errSyntax
	}
	return s.pieces, err
}

// each reads the members of a list or an object, up to its end.
func (s *splitter) each(end byte, member func() error) error {
	for first := true; !s.take(end); first = false {
		if !first && !s.take(',') {
			return errSyntax
		}
		if err := member(); err != nil {
			return err
		}
	}
	return nil
}

func (s *splitter) skipSpace() { s.at = len(s.body) - len(bytes.TrimLeft(s.body[s.at:], " \t\r\n")) }

func (s *splitter) take(c byte) bool {
	if s.skipSpace(); s.at == len(s.body) || s.body[s.at] != c {
		return false
	}
	s.at++
	return true
}

// value reads one piece. If it is the one that followed `after` last time, it is not parsed again.
func (s *splitter) value(field string, after uint64) error {
	if len(s.pieces) == document.MaxValues {
		return fmt.Errorf("the body is %w: more than %d items", document.ErrLimit, document.MaxValues)
	}
	s.skipSpace()
	rest := s.body[s.at:]
	next, ok := s.successors.Get(after)
	if !ok || next.size > len(rest) || maphash.Bytes(s.seed, rest[:next.size]) != next.hash {
		raw, err := decoder(rest).ReadValue()
		if err != nil {
			return errSyntax // its own words could quote a secret
		}
		if err := document.CheckJSON(raw); err != nil {
			return fmt.Errorf("a part of the body is %w", err)
		}
		next = extent{len(raw), maphash.Bytes(s.seed, raw)}
		if field != "" && bytes.IndexByte([]byte(`{["`), raw[0]) >= 0 { // a number does not show where it ends
			s.successors.Add(after, next)
		}
	}
	found, _ := s.Gateway.pieces.Get(next.hash)
	s.pieces = append(s.pieces, piece{extent: next, start: s.at, field: field, raw: rest[:next.size], scanned: found})
	s.at += next.size
	return nil
}

// join returns the body with its pieces as they were masked.
func join(body []byte, pieces []piece) []byte {
	var out []byte
	done := 0
	for _, p := range pieces {
		if p.masked == nil {
			continue
		}
		if out == nil {
			out = make([]byte, 0, len(body)+len(p.masked))
		}
		out, done = append(append(out, body[done:p.start]...), p.masked...), p.start+p.size
	}
	if out == nil {
		return body
	}
	return append(out, body[done:]...)
}
