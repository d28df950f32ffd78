package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"vigil/internal/support/document"
)

// event is a server-sent event.
type event struct {
	// head holds its lines but for the data.
	head, data string
}

// named returns an event that its data's type names.
func named(data string) event { return event{"event: " + get(data, "type").Str + "\n", data} }

func (e event) with(path, raw string) event { return event{e.head, set(e.data, path, raw)} }

// follower guards the events of one answer.
type follower interface {
	// take is given each event whose data is JSON.
	take(e event) error
	// end is called when no more will come. A call that is not complete by then is dropped.
	end(orderly bool) error
}

// stream is the body of a streamed answer, as the client reads it.
type stream struct {
	*exchange
	io.Closer
	lines    *bufio.Scanner
	follower follower
	out      bytes.Buffer
	wrote    time.Time
	held     int // bytes of calls
	texts    []*text
	err      error
}

// text is one text of an answer, with the last event that brought a part of it.
type text struct {
	flow
	// block is the part of the answer that it belongs to, and key tells it from others there.
	block, key string
	last       event
	path       string
}

func (x *exchange) stream(body io.ReadCloser) io.ReadCloser {
	s := &stream{exchange: x, Closer: body, lines: bufio.NewScanner(body), wrote: time.Now()}
	s.lines.Buffer(nil, maxBody)
	s.lines.Split(eventLines())
	s.follower = x.dialect.follow(s)
	return s
}

// eventLines splits at CR, LF or both, without waiting for what follows a CR.
func eventLines() bufio.SplitFunc {
	afterCR := false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		if i := bytes.IndexAny(data[start:], "\r\n"); i >= 0 {
			afterCR = data[start+i] == '\r'
			return start + i + 1, data[start : start+i], nil
		} else if atEOF && len(data) > start {
			return len(data), data[start:], nil
		}
		return 0, nil, nil
	}
}

func (s *stream) Read(p []byte) (int, error) {
	// While a long call is held, the client is shown that the stream is alive.
	const quiet = 2 * time.Second
	for s.out.Len() == 0 && s.err == nil {
		s.err = s.next()
		if _, ours := errors.AsType[*refusal](s.err); ours {
			_, body := errorBody(s.err)
			s.send(named(body))
			s.err = io.EOF
		}
		if s.out.Len() == 0 && s.err == nil && time.Since(s.wrote) > quiet {
			s.send(event{head: ": held\n"})
		}
	}
	if s.out.Len() == 0 {
		return 0, s.err
	}
	s.wrote = time.Now()
	return s.out.Read(p)
}

// next handles one event of the provider's.
func (s *stream) next() error {
	var head strings.Builder
	var data []string
	more := s.lines.Scan()
	for size := 0; more && len(s.lines.Bytes()) > 0; more = s.lines.Scan() {
		line := strings.TrimPrefix(s.lines.Text(), "\ufeff")
		if size += len(line); size > maxBody {
			return unreadableAnswer("an event is too large")
		}
		if value, ok := strings.CutPrefix(line, "data:"); ok {
			data = append(data, strings.TrimPrefix(value, " "))
		} else {
			head.WriteString(line + "\n")
		}
	}
	if err := s.lines.Err(); err != nil {
		return err // the client's connection is broken off, as the provider's was
	}
	if err := s.handle(event{head.String(), strings.Join(data, "\n")}); err != nil || more {
		return err
	}
	if err := s.follower.end(false); err != nil {
		return err
	}
	return io.EOF
}

func (s *stream) handle(e event) error {
	switch {
	case e == event{}:
		return nil
	case e.data == "":
	case strings.HasPrefix(e.data, "[DONE]"):
		if err := s.follower.end(true); err != nil {
			return err
		}
	case document.CheckJSON([]byte(e.data)) != nil: // the next check recurses
		return unreadableAnswer("an event is " + document.ErrLimit.Error())
	case !gjson.Valid(e.data):
		return unreadableAnswer("an event is no JSON")
	case get(e.data, "error").IsObject() || get(e.data, "type").Str == "error":
		if err := s.follower.end(false); err != nil {
			return err
		}
		e.data = s.Provider.withoutKey(e.data)
	default:
		for _, path := range []string{"usage", "message.usage", "response.usage"} {
			s.count(get(e.data, path))
		}
		return s.follower.take(e)
	}
	s.send(e)
	return nil
}

func (s *stream) send(e event) {
	s.out.WriteString(e.head)
	for line := range strings.Lines(e.data) {
		s.out.WriteString("data: " + strings.TrimSuffix(line, "\n") + "\n")
	}
	s.out.WriteByte('\n')
}

// masked returns an event with all its strings masked.
func (s *stream) masked(e event) (_ event, err error) {
	e.data, err = s.maskJSON(e.data)
	return e, err
}

// hold counts an event that is kept back until its call is complete.
func (s *stream) hold(e event) error {
	if s.held += len(e.data); s.held > maxBody {
		return unreadableAnswer("its tool calls are too large")
	}
	return nil
}

func (s *stream) text(block, key string) *text {
	i := slices.IndexFunc(s.texts, func(t *text) bool { return t.block == block && t.key == key })
	if i < 0 {
		i, s.texts = len(s.texts), append(s.texts, &text{block: block, key: key})
	}
	return s.texts[i]
}

// say takes an event with a part of a text at that path, and emits as much as may be shown.
func (s *stream) say(t *text, e event, path string, emit func(event)) error {
	t.last, t.path = e, path
	part, err := t.push(s.exchange, get(e.data, path).Str, false)
	if part != "" {
		emit(e.with(path, quote(part)))
	}
	return err
}

// finish emits the rest of a block's texts, or with no block of all.
func (s *stream) finish(block string, emit func(event)) error {
	ends := func(t *text) bool { return block == "" || t.block == block }
	for _, t := range s.texts {
		if !ends(t) {
			continue
		}
		rest, err := t.push(s.exchange, "", true)
		if err != nil {
			return err
		}
		if rest != "" {
			emit(t.last.with(t.path, quote(rest)))
		}
	}
	s.texts = slices.DeleteFunc(s.texts, ends)
	return nil
}
