// Package web serves the page that `vigil ui` gives the address of. It listens on
// loopback, and only while someone holds an address.
package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/secrets/detect"
	"vigil/internal/store"
	"vigil/internal/support/loopback"
	"vigil/internal/views/backend"
	"vigil/sensor"
)

// static lacks the script unless `make page` has bundled it.
//
//go:embed page/static
var static embed.FS

const staticDir = "page/static"

// Daemon is what the page shows and acts on.
type Daemon struct {
	Memory *store.Store
	Graph  *graph.Graph
	Finder *detect.Finder
	Log    *slog.Logger

	Status    *backend.Status
	Decisions *backend.Decisions
	Secrets   *backend.Secrets
	Questions *backend.Questions
	// Dialer says who made a loopback connection.
	Dialer func(from, to netip.AddrPort) (sensor.Dialed, error)
	// UnderAgent reports whether a process is an agent or was started by one.
	UnderAgent func(pid int) bool
}

// Server hands out addresses, and answers at them.
type Server struct {
	daemon  Daemon
	peers   peers
	playing chan struct{} // holds a token while the playground runs

	mu      sync.Mutex
	tickets []*ticket
	http    *http.Server // nil while there is no ticket
	host    string
}

// ticket is one address.
type ticket struct {
	token string
	// viewer is whose rights it carries, and browser who may connect with it.
	viewer, browser uint32
	valid           context.Context
	withdraw        context.CancelFunc
}

// New returns a server that does not listen yet.
func New(d Daemon) *Server {
	return &Server{daemon: d, peers: peers{dialer: d.Dialer, underAgent: d.UnderAgent}, playing: make(chan struct{}, 1)}
}

// Routes returns the routes of `vigil ui`.
func (s *Server) Routes() []api.Route {
	return []api.Route{api.OpenPage.Route(api.Person, s.open), api.ClosePage.Route(api.Person, s.close)}
}

// open returns the person's address, which stays the same until it is withdrawn.
func (s *Server) open(_ context.Context, person api.Peer, visit api.Visit) (string, error) {
	if !person.Owns(visit.Browser) {
		return "", errors.New("only root can open the page for another user's browser")
	}
	if _, err := fs.Stat(static, staticDir+"/app.js"); err != nil {
		return "", errors.New("this vigild was built without its page; build it with `make install`")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.http == nil {
		if err := s.listen(); err != nil {
			return "", fmt.Errorf("opening a port on loopback: %w", err)
		}
	}
	i := slices.IndexFunc(s.tickets, func(t *ticket) bool { return t.viewer == person.UID && t.browser == visit.Browser })
	if i < 0 {
		t := &ticket{token: rand.Text(), viewer: person.UID, browser: visit.Browser}
		t.valid, t.withdraw = context.WithCancel(context.Background())
		i, s.tickets = len(s.tickets), append(s.tickets, t)
	}
	return "http://" + s.host + "/" + s.tickets[i].token + "/", nil
}

// close withdraws the person's addresses.
func (s *Server) close(_ context.Context, person api.Peer, _ api.None) (api.None, error) {
	s.withdraw(func(t *ticket) bool { return t.viewer == person.UID })
	return api.None{}, nil
}

// Run withdraws every address when ctx ends.
func (s *Server) Run(ctx context.Context) error {
	<-ctx.Done()
	s.withdraw(func(*ticket) bool { return true })
	s.playing <- struct{}{} // waits until a scratch graph is cleared away
	return nil
}

func (s *Server) listen() error {
	listener, err := loopback.Listen(context.Background(), "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := loopback.NewServer(s.guard(s.routes()), func(w http.ResponseWriter, _ *http.Request) { refuse(w, errHost) })
	server.ConnContext, server.ReadTimeout, server.IdleTimeout = withConn, 30*time.Second, time.Minute
	server.ErrorLog = slog.NewLogLogger(s.daemon.Log.Handler(), slog.LevelWarn)
	s.http, s.host = server, listener.Addr().String()
	go func() {
		if err := server.Serve(limit(listener)); !errors.Is(err, http.ErrServerClosed) {
			s.daemon.Log.Warn("the page's port has closed", "error", err)
		}
	}()
	return nil
}

func (s *Server) withdraw(chosen func(*ticket) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tickets {
		if chosen(t) {
			t.withdraw()
		}
	}
	if s.tickets = slices.DeleteFunc(s.tickets, chosen); len(s.tickets) == 0 && s.http != nil {
		_ = s.http.Close() // the port is given up whatever it says
		s.http = nil
	}
}

func (s *Server) ticketFor(token string) *ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tickets {
		if subtle.ConstantTimeCompare([]byte(t.token), []byte(token)) == 1 {
			return t
		}
	}
	return nil
}
