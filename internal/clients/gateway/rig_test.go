package gateway

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"vigil/internal/api"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/standin"
	"vigil/internal/support/loopback"
	"vigil/policy"
)

// rig is a gateway between a scripted provider and a scripted daemon, which searches with a real index.
// It denies the tool "steal", and takes the secret out of any other's input. e2e/gateway has the real daemon.
type rig struct {
	testing.TB
	*Gateway
	url, secret, key string
	index            *fingerprint.Index
	stopDaemon       func()

	mu       sync.Mutex
	provide  http.HandlerFunc
	received []string
	headers  http.Header
	events   []api.Event
	turns    []api.Turn
	searched int
	personal []string
	relayed  api.Relayed
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, secret: "tok_" + rand.Text() + strings.ToLower(rand.Text()), key: rand.Text(), index: fingerprint.NewIndex([]byte("key"))}
	r.index.Add(r.index.Print(r.secret))
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		body, _ := io.ReadAll(q.Body)
		r.mu.Lock()
		r.received, r.headers = append(r.received, string(body)), q.Header
		provide := r.provide
		r.mu.Unlock()
		provide(w, q)
	}))
	t.Cleanup(provider.Close)
	r.answers(`{}`)

	socket := filepath.Join(t.TempDir(), "s")
	listener, err := api.Listen(socket)
	r.must(err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	r.stopDaemon = func() { stop(); <-done }
	t.Cleanup(r.stopDaemon)
	server := &api.Server{Log: slog.New(slog.DiscardHandler), Routes: []api.Route{
		api.Spot.Route(api.Anyone, r.spot).Large(), api.Judge.Route(api.Anyone, r.judge).Large(),
		api.Relay.Route(api.Anyone, func(context.Context, api.Peer, api.Relaying) (api.Relayed, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.relayed, nil
		}),
	}}
	go func() { server.Serve(ctx, listener); close(done) }()

	options := Options{Daemon: api.Client{Socket: socket}, TokenLife: time.Hour}
	options.Provider, err = NewProvider(provider.URL, r.key, "")
	r.must(err)
	r.Gateway, err = New(t.Context(), options)
	r.must(err)
	front, err := loopback.Listen(t.Context(), "127.0.0.1:0")
	r.must(err)
	life := t.Context()
	go func() { _ = r.Serve(life, front) }()
	r.url, r.events, r.turns = "http://"+front.Addr().String(), nil, nil
	return r
}

func (r *rig) spot(_ context.Context, _ api.Peer, s api.Spotting) (api.Spotted, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, s.Events...)
	if s.Turn != nil {
		r.turns = append(r.turns, *s.Turn)
	}
	spotted := api.Spotted{Known: r.index.Len(), Personal: r.personal}
	for i, text := range s.Texts {
		r.searched += len(text)
		for _, p := range standin.Pieces(r.index, text, r.index.Find(text)) {
			spotted.Spans = append(spotted.Spans, api.Span{Text: i, Start: p.Start, End: p.End, With: p.StandIn(r.index)})
		}
	}
	return spotted, nil
}

func (r *rig) judge(_ context.Context, _ api.Peer, e api.Event) (api.Reply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
	switch {
	case e.Tool == "steal":
		return api.Reply{Verdict: policy.Deny, Reason: "No stealing."}, nil
	case strings.Contains(e.Input, r.secret):
		return api.Reply{Input: strings.ReplaceAll(e.Input, r.secret, "gone"), Context: "A secret was removed."}, nil
	}
	return api.Reply{}, nil
}

// masked returns a text as the daemon masks it.
func (r *rig) masked(text string) string {
	return standin.Replace(text, standin.Pieces(r.index, text, r.index.Find(text)), func(s standin.Spelling) string { return s.StandIn(r.index) })
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) answers(body string) {
	r.change(func() { r.provide = func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) } })
}

func sse(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, data := range events {
		fmt.Fprintf(w, "data: %s\r\n\r\n", data)
	}
	_ = http.NewResponseController(w).Flush()
}

func (r *rig) streams(events ...string) {
	r.change(func() { r.provide = func(w http.ResponseWriter, _ *http.Request) { sse(w, events...) } })
}

// open posts with a good token. Headers are names and values in turn.
func (r *rig) open(path, body string, headers ...string) *http.Response {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, r.url+path, strings.NewReader(body))
	r.must(err)
	request.Header.Set("Authorization", "Bearer "+r.Token(time.Minute))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	answer, err := http.DefaultTransport.RoundTrip(request)
	r.must(err)
	return answer
}

func (r *rig) post(path, body string, headers ...string) (status int, answer string) {
	r.Helper()
	response := r.open(path, body, headers...)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	r.must(err)
	return response.StatusCode, string(data)
}

func (r *rig) last() string { return r.received[len(r.received)-1] }

func (r *rig) seen(moment api.Moment) (events []api.Event) {
	for _, e := range r.events {
		if e.Moment == moment {
			events = append(events, e)
		}
	}
	return events
}

func (r *rig) same(got, want any) {
	r.Helper()
	if got != want {
		r.Errorf("got  %v\nwant %v", got, want)
	}
}

func (r *rig) has(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("no %q in: %s", part, text)
		}
	}
}

// gather joins what stands at a path in each event of a stream.
func gather(stream, path string) string {
	var text strings.Builder
	for line := range strings.Lines(stream) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			text.WriteString(get(data, path).Str)
		}
	}
	return text.String()
}

func user(text string) string { return `{"role":"user","content":` + quote(text) + `}` }

func history(items ...string) string {
	return `{"tools":[{"name":"t"}],"messages":` + list(items) + `}`
}

func chunk(delta string) string { return `{"choices":[{"index":0,"delta":` + delta + `}]}` }
