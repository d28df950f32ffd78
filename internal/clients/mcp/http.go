package mcp

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http/httpguts"

	"vigil/internal/support/wake"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	// relisten is the pause before the server's own stream is opened again.
	relisten = time.Second
)

var errNoStream = errors.New("the server has no stream of its own")

// The keys of what a request's context tells the round trip.
type (
	listenKey  struct{} // it opens the server's own stream
	headersKey struct{} // it has these headers too
)

// remote is a server behind a URL. The SDK's connection does the HTTP, and remote adds
// what the SDK leaves to a session, which a relay does not have.
type remote struct {
	sdk.Connection
	origin  *url.URL
	headers http.Header
	// failed takes the answer to a request that could not be made.
	failed func(*jsonrpc.Response)

	life       context.Context
	stop       context.CancelFunc
	listenID   jsonrpc.ID
	streamOver chan struct{}
	initialize atomic.Pointer[jsonrpc.ID]
	version    atomic.Pointer[string]
}

func (r *relay) dial(ctx context.Context) (link, error) {
	address, err := r.Held.expand(r.Server.Command[0])
	if err != nil {
		return nil, err
	}
	s := &remote{
		headers: http.Header{}, listenID: ownID(), streamOver: make(chan struct{}, 1),
		failed: func(response *jsonrpc.Response) { r.serverAnswered(ctx, response) },
	}
	if s.origin, err = url.Parse(address); err != nil {
		return nil, err
	}
	for _, header := range r.Server.Headers {
		name, template, ok := strings.Cut(header, ":")
		value, err := r.Held.expand(strings.TrimSpace(template))
		if err != nil {
			return nil, err
		}
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("a header is not of the form 'Name: value'")
		}
		s.headers.Add(name, value)
	}

	client := &http.Client{Transport: s}
	if path.Base(s.origin.Path) == "sse" { // the transport of 2024, where one stream brings everything
		return (&sdk.SSEClientTransport{Endpoint: address, HTTPClient: client}).Connect(ctx)
	}
	if s.Connection, err = (&sdk.StreamableClientTransport{Endpoint: address, HTTPClient: client}).Connect(ctx); err != nil {
		return nil, err
	}
	s.life, s.stop = context.WithCancel(ctx)
	return s, nil
}

func (s *remote) Write(ctx context.Context, msg jsonrpc.Message) error {
	request, ok := msg.(*jsonrpc.Request)
	switch {
	case !ok:
	case request.Method == methodInitialize:
		s.initialize.Store(&request.ID)
	case request.Method == methodInitialized: // from here on the server may speak first
		opened := make(chan struct{}, 1)
		go s.listen(opened)
		select {
		case <-opened:
		case <-time.After(relisten):
		}
	case request.IsCall(): // the answer's headers can take as long as the work
		go func() {
			if err := s.Connection.Write(ctx, msg); err != nil && ctx.Err() == nil {
				s.failed(failure(request.ID, jsonrpc.CodeInternalError, err))
			}
		}()
		return nil
	}
	return s.Connection.Write(ctx, msg)
}

// listen keeps the server's own stream open. To the SDK it is the answer to a
// request, which it resumes where it broke off, and fails when it is over.
func (s *remote) listen(opened chan<- struct{}) {
	ctx := context.WithValue(s.life, listenKey{}, true)
	for pause := relisten; ctx.Err() == nil; pause = min(2*pause, time.Minute) {
		err := s.Connection.Write(ctx, &jsonrpc.Request{ID: s.listenID, Method: "listen"})
		wake.Up(opened)
		if errors.Is(err, errNoStream) {
			return
		}
		if err == nil {
			pause = relisten
			select {
			case <-s.streamOver:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (s *remote) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		msg, err := s.Connection.Read(ctx)
		response, ok := msg.(*jsonrpc.Response)
		if ok && response.ID == s.listenID {
			wake.Up(s.streamOver)
			continue
		}
		if id := s.initialize.Load(); ok && id != nil && response.ID == *id && response.Error == nil {
			s.initialize.Store(nil)
			s.version.Store(new(objectOf(response.Result).text("protocolVersion")))
		}
		return msg, err
	}
}

func (s *remote) Close() error {
	s.stop()
	return s.Connection.Close()
}

// RoundTrip adds the credentials, and so goes nowhere but to the server.
func (s *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != s.origin.Scheme || request.URL.Host != s.origin.Host {
		return nil, fmt.Errorf("the server points to %s://%s; if that is right, give the proxy that URL", request.URL.Scheme, request.URL.Host)
	}
	ctx := request.Context()
	request = request.Clone(ctx)
	extra, _ := ctx.Value(headersKey{}).(http.Header)
	for _, headers := range []http.Header{extra, s.headers} {
		for name, values := range headers {
			request.Header[name] = values
		}
	}
	if version := s.version.Load(); version != nil && request.Header.Get(versionHeader) == "" {
		request.Header.Set(versionHeader, *version)
	}
	listens := ctx.Value(listenKey{}) != nil && request.Method == http.MethodPost
	if listens {
		request.Method, request.Body, request.GetBody, request.ContentLength = http.MethodGet, nil, nil, 0
		request.Header.Del("Content-Type")
		request.Header.Set("Accept", "text/event-stream")
	}

	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	streams := strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	// The SDK would end the connection over these, and they are about one request.
	switch status := response.StatusCode; {
	case listens && status >= http.StatusInternalServerError, status == http.StatusRequestEntityTooLarge:
		err = errors.New(response.Status)
	case listens && !streams && status/100 != 3:
		err = errNoStream
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("%s; check the proxy's --header and --credentials", response.Status)
	case !streams:
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	}
	if err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return response, nil
}

// mirror adds a header for each argument that its schema wants repeated in one.
func mirror(headers http.Header, schema, arguments json.RawMessage) {
	values := objectOf(arguments)
	for name, property := range objectOf(objectOf(schema)["properties"]) {
		raw := values[name]
		if len(raw) == 0 || string(raw) == "null" {
			continue
		}
		header := objectOf(property).text("x-mcp-header")
		if !httpguts.ValidHeaderFieldName(header) {
			mirror(headers, property, raw)
			continue
		}
		value := string(raw)
		if raw[0] == '"' {
			value = values.text(name)
		}
		printableASCII := !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
		if !printableASCII || value != strings.TrimSpace(value) || strings.HasPrefix(value, "=?base64?") {
			value = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(value)) + "?="
		}
		headers.Set("Mcp-Param-"+header, value)
	}
}
