// Package mcp is VIGIL's two faces toward the Model Context Protocol: a server that
// answers an agent's questions, and a proxy that guards any other server.
//
// The proxy relays messages rather than sessions. Client and server agree on the
// protocol's version and capabilities between themselves, and whatever the proxy has
// no rule for passes through with only the server's credentials masked.
package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"vigil/internal/api"
	"vigil/internal/support/terminal"
)

// The methods that the proxy has a rule for.
const (
	methodInitialize   = "initialize"
	methodInitialized  = "notifications/initialized"
	methodCancelled    = "notifications/cancelled"
	methodListTools    = "tools/list"
	methodToolsChanged = "notifications/tools/list_changed"
	methodCallTool     = "tools/call"
	methodGetPrompt    = "prompts/get"
	methodRead         = "resources/read"
	methodSubscribe    = "resources/subscribe"
	methodComplete     = "completion/complete"
	methodTask         = "tasks/get"
	methodTaskResult   = "tasks/result"
	methodSample       = "sampling/createMessage"
	methodElicit       = "elicitation/create"
)

const (
	// maxInFlight bounds the requests that wait for an answer, in each direction.
	maxInFlight = 4096
	// grace is how long answers are still awaited from a server whose client has left,
	// and how long the server then has to end.
	grace = 2 * time.Second
)

// Proxy guards one server for one client.
type Proxy struct {
	Daemon api.Client
	Server Target
	Held   *Held
	// Stderr gets the server's own, masked, and the proxy's notes.
	Stderr io.Writer
}

// relay is a running Proxy.
type relay struct {
	Proxy
	client, server link
	session        string
	tools          catalog
	// rounds holds the requests that the client is to repeat with more input.
	rounds *lru.Cache[string, round]
	// outbound are the requests that the server has yet to answer, and inbound those that the client has.
	outbound, inbound flights

	mu      sync.Mutex
	elicits bool // the client said so when it initialised
}

// Run relays between a client's streams and the server, until one of them ends.
func (p Proxy) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	r := &relay{Proxy: p, session: "mcp-" + rand.Text()}
	r.rounds, _ = lru.New[string, round](maxRounds) // fails only for a size of 0
	r.Stderr = &lockedWriter{w: p.Stderr}
	r.client = newLines(stdin, stdout, func(_ []byte, cause error) {
		// No id could be read, so there is no request to answer.
		r.notef("the client sent something that is not one JSON-RPC message: %v", cause)
	})
	var err error
	if r.server, err = r.connect(ctx); err != nil {
		return r.Held.maskError(err)
	}

	left, ended := make(chan error, 1), make(chan error, 1)
	go func() { left <- pump(ctx, r.client, r.fromClient) }()
	go func() { ended <- pump(ctx, r.server, r.fromServer) }()
	select {
	case <-ctx.Done():
	case err = <-left:
		select {
		case <-r.outbound.idle():
		case lost := <-ended:
			err = errors.Join(err, lost)
		case <-time.After(grace):
		}
	case err = <-ended:
		if err = errors.Join(err, r.server.Close()); err == nil {
			err = errors.New("it closed the connection")
		}
		err = r.Held.maskError(fmt.Errorf("the server %s has ended: %w", r.Server.Name, err))
		for id, f := range r.outbound.takeAll() {
			if f.own == nil {
				r.fail(ctx, id, jsonrpc.CodeInternalError, err)
			}
		}
		return err
	}
	_ = r.server.Close() // how a server takes being sent away is no news
	if err != nil {
		return r.Held.maskError(err)
	}
	return nil
}

// pump hands on each message in order. The stream's end is no error.
func pump(ctx context.Context, from link, handle func(context.Context, jsonrpc.Message)) error {
	for {
		msg, err := from.Read(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		handle(ctx, msg)
	}
}

func (r *relay) fromClient(ctx context.Context, msg jsonrpc.Message) {
	switch msg := msg.(type) {
	case *jsonrpc.Response:
		r.clientAnswered(ctx, msg)
	case *jsonrpc.Request:
		if msg.IsCall() {
			r.clientAsked(ctx, msg)
			return
		}
		if isJudged(msg.Method) {
			r.notef("dropped a %s with no id", msg.Method) // a lax server would run it
			return
		}
		if f := r.outbound.take(cancelled(msg)); f != nil {
			f.cancel()
		}
		r.toServer(ctx, msg)
	}
}

func (r *relay) clientAsked(ctx context.Context, request *jsonrpc.Request) {
	f := &flight{method: request.Method}
	// It is cancelled only with the request: an answered one may still be draining a connection that can be used again.
	ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := r.outbound.add(request.ID, f); err != nil {
		r.fail(ctx, request.ID, jsonrpc.CodeInvalidRequest, err)
		return
	}
	if request.Method == methodInitialize {
		r.mu.Lock()
		r.elicits = canElicit(objectOf(request.Params)["capabilities"])
		r.mu.Unlock()
	}
	if isJudged(request.Method) {
		go r.guard(ctx, request, f) // it may wait for the client
		return
	}
	r.toServer(ctx, request)
}

func (r *relay) clientAnswered(ctx context.Context, response *jsonrpc.Response) {
	switch f := r.inbound.take(response.ID); {
	case f == nil:
	case f.own != nil:
		f.own <- response
	case f.method == methodSample && response.Error == nil:
		go func() {
			if response.Result, response.Error = r.judgeSample(ctx, response.Result); response.Error != nil {
				response.Error = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "VIGIL withheld the model's answer."}
			}
			r.toServer(ctx, response)
		}()
	default:
		r.toServer(ctx, response)
	}
}

func (r *relay) fromServer(ctx context.Context, msg jsonrpc.Message) {
	switch msg := msg.(type) {
	case *jsonrpc.Response:
		r.serverAnswered(ctx, msg)
	case *jsonrpc.Request:
		var err error
		if msg.Method == methodSample { // the client's model reads it
			msg.Params, _, err = r.withStandIns(ctx, msg.Params, false)
		}
		if err == nil {
			msg.Params, err = r.Held.maskJSON(msg.Params)
		}
		if err == nil && msg.IsCall() {
			err = r.inbound.add(msg.ID, &flight{method: msg.Method})
		}
		if err != nil {
			r.notef("dropped the server's %s: %v", msg.Method, err)
			if msg.IsCall() {
				r.toServer(ctx, failure(msg.ID, jsonrpc.CodeInvalidRequest, err))
			}
			return
		}
		if msg.Method == methodToolsChanged {
			r.tools.forget()
		}
		r.inbound.take(cancelled(msg))
		r.toClient(ctx, msg)
	}
}

// serverAnswered passes on an answer, unless nobody waits for it: a client that is lax
// about ids could take that for one which the proxy has checked.
func (r *relay) serverAnswered(ctx context.Context, response *jsonrpc.Response) {
	f := r.outbound.get(response.ID)
	if f == nil || isJudged(f.method) && f.call.Load() == nil {
		return
	}
	defer r.outbound.take(response.ID)
	var err error
	if isShown := isJudged(f.method) || f.method == methodTask || f.method == methodTaskResult; isShown && f.own == nil {
		err = r.show(ctx, f, response)
	} else if err = r.Held.maskResponse(response); err == nil && f.own == nil && f.method == methodListTools && response.Error == nil {
		response.Result, err = r.listed(ctx, response.Result)
	}
	if err != nil {
		response = failure(response.ID, jsonrpc.CodeInternalError, fmt.Errorf("VIGIL withheld an answer that it could not check: %w", err))
	}
	if f.own != nil {
		f.own <- response
		return
	}
	r.toClient(ctx, response)
}

// toServer sends a message. A request that cannot be sent is answered with the cause.
func (r *relay) toServer(ctx context.Context, msg jsonrpc.Message) {
	err := r.server.Write(ctx, msg)
	if err == nil || ctx.Err() != nil {
		return
	}
	if request, ok := msg.(*jsonrpc.Request); ok && request.IsCall() {
		r.serverAnswered(ctx, failure(request.ID, jsonrpc.CodeInternalError, err))
		return
	}
	r.notef("could not reach the server: %v", err)
}

func (r *relay) toClient(ctx context.Context, msg jsonrpc.Message) {
	_ = r.client.Write(ctx, msg) // a client that has left is noticed by its input's end
}

func (r *relay) fail(ctx context.Context, id jsonrpc.ID, code int64, cause error) {
	r.toClient(ctx, failure(id, code, cause))
}

// failure is an answer that gives the cause, or the server's own error if that is among it.
func failure(id jsonrpc.ID, code int64, cause error) *jsonrpc.Response {
	wire, ok := errors.AsType[*jsonrpc.Error](cause)
	const rejectedByTransport = -32005 // the SDK's own, which says nothing of the cause
	if !ok || wire.Code == rejectedByTransport {
		wire = &jsonrpc.Error{Code: code, Message: cause.Error()}
	}
	return &jsonrpc.Response{ID: id, Error: wire}
}

// request asks a peer something on the proxy's own behalf.
func request(ctx context.Context, to link, waiting *flights, method string, params json.RawMessage) (json.RawMessage, error) {
	id := ownID()
	f := &flight{method: method, own: make(chan *jsonrpc.Response, 1), cancel: func() {}}
	if err := waiting.add(id, f); err != nil {
		return nil, err
	}
	defer waiting.take(id)
	if err := to.Write(ctx, &jsonrpc.Request{ID: id, Method: method, Params: params}); err != nil {
		return nil, err
	}
	select {
	case response := <-f.own:
		return response.Result, response.Error
	case <-ctx.Done():
		// So that a question does not stay on a person's screen.
		_ = to.Write(context.WithoutCancel(ctx), &jsonrpc.Request{Method: methodCancelled, Params: encode(object{"requestId": encode(id.Raw())})})
		return nil, ctx.Err()
	}
}

// ownID makes an id that neither peer can have chosen.
func ownID() jsonrpc.ID {
	id, _ := jsonrpc.MakeID("vigil-" + rand.Text()) // any string is one
	return id
}

// cancelled returns the request that a notification cancels, or else an id that none has.
func cancelled(notification *jsonrpc.Request) (id jsonrpc.ID) {
	var raw any
	if notification.Method == methodCancelled && json.Unmarshal(objectOf(notification.Params)["requestId"], &raw) == nil {
		id, _ = jsonrpc.MakeID(raw) // nor is there a request whose id is invalid
	}
	return id
}

func (r *relay) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(r.Stderr, "vigil: %s\n", terminal.Escape(r.Held.mask(fmt.Sprintf(format, args...)))) // there is nowhere else to say it
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
