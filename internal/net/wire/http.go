package wire

import (
	"bufio"
	"bytes"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"vigil/internal/support/lazy"
)

var (
	// requestStart matches every prefix of an HTTP request line, and requestLine a whole one.
	requestStart = lazy.Regexp(`\A[A-Za-z_-]{1,24}([ \t][^\x00-\x08\n]*)?\z`)
	requestLine  = lazy.Regexp(`(?i)\A[A-Z_-]{1,24}[ \t].*[ \t]HTTP/\d`)
	headEnd      = lazy.Regexp(`\n\r?\n`)
)

// request reads the head of one HTTP request, and skips its body.
func (s *Stream) request(data []byte) int {
	if blank := len(data) - len(bytes.TrimLeft(data, "\r\n")); blank > 0 {
		return blank
	}
	line, _, whole := bytes.Cut(data, []byte("\n"))
	if !whole && requestStart().Match(line) {
		return 0
	}
	if !requestLine().Match(line) {
		return s.notHTTP()
	}
	if bytes.HasPrefix(line, []byte("PRI * HTTP/2")) {
		return s.finish(Opaque)
	}
	end := headEnd().FindIndex(data)
	if end == nil {
		return 0
	}
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(data[:end[1]])))
	if err != nil {
		return s.fail()
	}
	if strings.EqualFold(request.Method, http.MethodConnect) {
		return s.tunnel(targetOf(&url.URL{Host: request.RequestURI}), end[1])
	}
	if request.URL.Host != "" {
		s.target(targetOf(request.URL))
	} else {
		s.name((&url.URL{Host: request.Host}).Hostname())
	}
	s.Protocol, s.step = HTTP, (*Stream).request
	switch {
	case request.Header.Get("Upgrade") != "":
		s.step = (*Stream).upgraded
	case request.ContentLength < 0:
		s.step = (*Stream).chunk
	case request.ContentLength > math.MaxInt32/2: // offsets wrap
		return s.finish(HTTP)
	}
	return end[1] + int(max(request.ContentLength, 0))
}

// notHTTP ends a stream that never was HTTP, and fails one that was: a lenient server might find a request in it.
func (s *Stream) notHTTP() int {
	if s.Protocol == HTTP {
		return s.fail()
	}
	return s.finish(Opaque)
}

// upgraded follows a request to change protocols, which the server may have refused.
func (s *Stream) upgraded(data []byte) int {
	s.Protocol, s.step = Undecided, (*Stream).request
	return s.request(data)
}

func (s *Stream) chunk(data []byte) int {
	line, _, whole := bytes.Cut(data, []byte("\n"))
	if !whole {
		return 0
	}
	digits, _, _ := bytes.Cut(bytes.TrimSpace(line), []byte(";"))
	size, err := strconv.ParseUint(string(digits), 16, 30)
	if err != nil {
		return s.fail()
	}
	if size > 0 {
		return len(line) + len("\n") + int(size) + len("\r\n")
	}
	end := headEnd().FindIndex(data) // of the trailers
	if end == nil {
		return 0
	}
	s.step = (*Stream).request
	return end[1]
}

func targetOf(u *url.URL) Target {
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil {
		port = 80
	}
	return Target{Host: u.Hostname(), Port: uint16(port)}
}
