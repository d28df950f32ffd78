// Package gateway is a reverse proxy between an agent and its model. It masks what
// the model is shown and what it says, and has the daemon rule on each tool call.
// It edits JSON in place, so whatever it does not know passes as it came.
package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"

	"vigil/internal/api"
	"vigil/internal/support/loopback"
)

// Client is the gateway's name in the graph.
const Client = "gateway"

// maxBody bounds a request, an answer that is not streamed, one event, and the calls that a stream holds.
const maxBody = 32 << 20

// Options configures a Gateway.
type Options struct {
	Daemon   api.Client
	Provider Provider
	// Contract is what each conversation starts under. Without one, the project's holds.
	Contract api.ContractFile
	// TokenLife is how long a token from [TokenPath] lasts.
	TokenLife time.Duration
}

// Gateway serves one user, in front of one provider.
type Gateway struct {
	Options
	tokens   tokens
	personal func() map[string]personalKind
	upstream http.RoundTripper
	buffers  copyBuffers

	seed          maphash.Seed
	pieces        *lru.Cache[uint64, *scanned]
	successors    *lru.Cache[uint64, extent]
	opening       sync.Mutex // of a conversation
	conversations *lru.Cache[uint64, *conversation]
	openings      *lru.Cache[uint64, uint64]
	responses     *lru.Cache[string, stored]
}

// New returns a gateway once the daemon has fingerprinted the sources around it.
func New(ctx context.Context, options Options) (*Gateway, error) {
	g := &Gateway{
		Options: options, tokens: newTokens(), personal: sync.OnceValue(personalKinds), seed: maphash.MakeSeed(),
		pieces: cache[uint64, *scanned](maxPieces), successors: cache[uint64, extent](maxPieces),
		openings:      cache[uint64, uint64](maxPieces),
		conversations: cache[uint64, *conversation](maxConversations), responses: cache[string, stored](maxPieces),
		// No timeout but the client's own. With no compression asked for, events arrive as they are sent.
		upstream: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DisableCompression: true,
			MaxIdleConnsPerHost: 32, IdleConnTimeout: 90 * time.Second,
		},
	}
	spotted, err := api.Spot.Do(ctx, g.Daemon, api.Spotting{
		Turn:   &api.Turn{Session: Client + "-" + rand.Text(), Contract: g.Contract, Began: time.Now()},
		Events: []api.Event{{Moment: api.SessionStart, Client: Client, Session: Client}},
	})
	if err == nil {
		_, err = g.kinds(spotted.Personal)
	}
	return g, err
}

func cache[K comparable, V any](size int) *lru.Cache[K, V] {
	c, _ := lru.New[K, V](size) // fails only for a size of 0
	return c
}

// Token returns a token that lasts so long, and no longer than the gateway.
func (g *Gateway) Token(life time.Duration) string { return g.tokens.issue(time.Now().Add(life)) }

// Serve answers on a listener from [loopback.Listen] until ctx ends.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	server := loopback.NewServer(http.HandlerFunc(g.serve), func(w http.ResponseWriter, _ *http.Request) { refuse(w, errWebPage) })
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	server.ConnContext, server.ReadHeaderTimeout, server.ErrorLog = g.withSender, 30*time.Second, silent()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// silent is the log of package http, whose lines could quote a request. The client is told of every failure.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	var err error
	if r.URL.Path == TokenPath {
		err = g.handOutToken(w, r)
	} else {
		err = g.forward(w, r)
	}
	if err != nil {
		refuse(w, err)
	}
}

// exchange is one request and its answer.
type exchange struct {
	*Gateway
	ctx     context.Context
	dialect dialect
	conv    *conversation
	// fromCall is set when the client is part of a tool call, so that no person speaks in the request.
	fromCall bool
	rulings  map[call]ruling
	// keptAs is the id under which the provider keeps the conversation, if it does.
	keptAs string
	// masks are the kinds of personal data that the conversation's contract names.
	masks []string
	// input and output count the tokens that the provider has reported.
	input, output int64
}

func (g *Gateway) forward(w http.ResponseWriter, r *http.Request) error {
	if err := g.checkToken(r); err != nil {
		return err
	}
	dialect, err := dialectOf(r)
	if err != nil {
		return err
	}
	body, err := readAll(r.Body, r.ContentLength)
	if err != nil {
		return err
	}
	x := &exchange{Gateway: g, ctx: r.Context(), dialect: dialect, rulings: map[call]ruling{}}
	// Only now has the sender read all that it can have put in the request.
	if x.fromCall, err = g.checkSender(r); err != nil {
		return err
	}
	if body, err = x.request(r, body); err != nil {
		return err
	}
	proxy := httputil.ReverseProxy{
		Rewrite:   func(p *httputil.ProxyRequest) { g.Provider.address(p.Out, body) },
		Transport: g.upstream, BufferPool: &g.buffers, ErrorLog: silent(), ModifyResponse: x.answer,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if _, ours := errors.AsType[*refusal](err); !ours {
				err = refused(http.StatusBadGateway, "no answer from %s: %v", g.Provider.URL.Host, err)
			}
			refuse(w, err)
		},
	}
	proxy.ServeHTTP(w, r)
	return nil
}

// answer guards what the provider sent.
func (x *exchange) answer(r *http.Response) error {
	switch {
	case r.StatusCode < http.StatusOK || r.StatusCode/100 == 3:
		// The client would follow a redirect, with all that was masked.
		return refused(http.StatusBadGateway, "the provider answered %q, which is not followed; give --provider its final address", r.Status)
	case r.StatusCode < http.StatusBadRequest && x.dialect == nil:
		return nil
	case r.StatusCode < http.StatusBadRequest && strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream"):
		r.Body, r.ContentLength = x.stream(r.Body), -1
		r.Header.Del("Content-Length")
		return nil
	}
	defer r.Body.Close()
	data, err := readAll(r.Body, r.ContentLength)
	if err != nil {
		return fmt.Errorf("%v", err) //nolint:errorlint // it is not the client's request that is at fault
	}
	body := string(data)
	if r.StatusCode >= http.StatusBadRequest {
		body = x.Provider.withoutKey(body)
	} else if body, err = x.whole(body); err != nil {
		return err
	}
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	r.Header.Set("Content-Length", fmt.Sprint(len(body)))
	return nil
}

// whole guards an answer that is not streamed.
func (x *exchange) whole(body string) (string, error) {
	x.count(get(body, "usage"))
	masked, err := x.maskJSON(body)
	if err != nil {
		return "", err
	}
	return x.dialect.answer(x, body, masked)
}

// count charges the conversation with what a provider reports, less what it read from its cache.
// Within one answer, the reports are running totals.
func (x *exchange) count(usage gjson.Result) {
	sum := func(paths ...string) (n int64) {
		for _, path := range paths {
			n += usage.Get(path).Int()
		}
		return n
	}
	if !usage.IsObject() {
		return
	}
	before := x.input + x.output
	x.input = max(x.input, sum("input_tokens", "prompt_tokens", "cache_creation_input_tokens")-
		sum("input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens"))
	x.output = max(x.output, sum("output_tokens", "completion_tokens"))
	x.conv.tokens.Add(x.input + x.output - before)
}

func readAll(body io.Reader, size int64) ([]byte, error) {
	tooLarge := refused(http.StatusRequestEntityTooLarge, "the body is larger than %d MiB", maxBody>>20)
	if size > maxBody {
		return nil, tooLarge
	}
	data := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(body, maxBody+1)); err != nil {
		return nil, refused(http.StatusBadRequest, "the body was cut short: %v", err)
	}
	if data.Len() > maxBody {
		return nil, tooLarge
	}
	return data.Bytes(), nil
}

type copyBuffers struct{ pool sync.Pool }

const copySize = 32 << 10

func (c *copyBuffers) Get() []byte {
	if buffer, ok := c.pool.Get().(*[copySize]byte); ok {
		return buffer[:]
	}
	return make([]byte, copySize)
}

func (c *copyBuffers) Put(buffer []byte) { c.pool.Put((*[copySize]byte)(buffer)) }
