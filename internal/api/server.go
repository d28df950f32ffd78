package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"vigil/internal/api/frame"
	"vigil/internal/support/admission"
)

// What one user may hold at once.
const (
	maxConnections = 256
	maxBytes       = 128 << 20
)

// handlerTimeout bounds the work on one request, streams aside.
const handlerTimeout = 30 * time.Second

var (
	errBusy    = errors.New("the daemon is busy with too many of your requests; try again")
	errAgent   = errors.New("only a person can do this, and an agent started this process; run it in a terminal of your own")
	errNotRoot = errors.New("this shows every user's data, so only root can ask; run it with sudo")
	errGone    = errors.New("the process that connected has ended or is not visible to the daemon; run the command again, outside any container")
)

// Server answers one request on each connection.
type Server struct {
	Routes []Route
	// UnderAgent reports whether a process is an agent or was started by one.
	UnderAgent func(pid int) bool
	Log        *slog.Logger

	conns admission.Pool
}

// Listen opens a socket that every local user can reach, in place of whatever a
// dead daemon left there. The caller must hold the lock on its folder.
func Listen(path string) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o666); err != nil { // Callers are told apart by their credentials.
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Serve answers until ctx ends. It then closes the listener, and waits for the
// handlers that are at work.
func (s *Server) Serve(ctx context.Context, listener *net.UnixListener) {
	s.conns.MaxConnections, s.conns.MaxBytes = maxConnections, maxBytes
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond) // out of descriptors or memory, which passes
			continue
		}
		peer, err := peerOf(conn)
		place := &admission.Conn{UID: peer.UID, Closer: conn}
		leave := func() {
			s.conns.Leave(place)
			_ = conn.Close()
		}
		if err != nil || !s.conns.Enter(place) {
			_ = writeFrame(conn, frame.Error, []byte(errBusy.Error())) // the buffer is empty, so this cannot block
			leave()
			continue
		}
		handlers.Go(func() {
			defer leave()
			s.converse(ctx, peer, place)
		})
	}
}

func (s *Server) converse(ctx context.Context, peer Peer, place *admission.Conn) {
	// At shutdown a client that stalls is not waited for.
	defer context.AfterFunc(ctx, func() {
		_ = peer.conn.CloseRead()
		time.AfterFunc(time.Second, func() { _ = peer.conn.Close() })
	})()

	name := frame.Done
	answer, err := s.answer(ctx, peer, place)
	if err != nil {
		name, answer = frame.Error, []byte(err.Error())
	}
	_ = writeFrame(peer.conn, name, answer) // a client that left needs no answer
}

func (s *Server) answer(ctx context.Context, peer Peer, place *admission.Conn) (answer []byte, err error) {
	route, body, err := s.receive(peer.conn, place)
	if err != nil {
		return nil, err
	}
	defer s.survive(route, &err)
	if err := s.permit(route, peer); err != nil {
		return nil, err
	}
	if route.admit != nil {
		return nil, s.serveMod(ctx, peer, place, route.admit)
	}

	var cancel context.CancelFunc
	if route.stream {
		ctx, cancel = context.WithCancel(ctx)
		go func() {
			_, _ = peer.conn.Read(make([]byte, 1)) // a client sends nothing more, so this waits until it leaves
			cancel()
		}()
	} else {
		// A request that has begun is finished, also at shutdown.
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), handlerTimeout+route.waits)
		s.conns.SetBusy(place, true)
		defer s.conns.SetBusy(place, false)
	}
	defer cancel()
	return route.serve(ctx, peer, body, func(item []byte) error { return writeFrame(peer.conn, frame.Item, item) })
}

// survive, when deferred, turns a handler's panic into an error.
func (s *Server) survive(route Route, err *error) {
	if recover() != nil {
		// The panic's value may quote the request, and so a secret.
		s.Log.Error("a request panicked", "route", route.name, "stack", string(debug.Stack()))
		*err = errors.New("the daemon failed on this request; its log says where")
	}
}

func (s *Server) receive(conn net.Conn, place *admission.Conn) (Route, []byte, error) {
	if err := conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return Route{}, nil, err
	}
	name, size, err := readHeader(conn)
	if err != nil {
		return Route{}, nil, err
	}
	i := slices.IndexFunc(s.Routes, func(r Route) bool { return r.name == name })
	switch {
	case i < 0:
		return Route{}, nil, fmt.Errorf("the daemon knows no request %q; restart vigild if you have upgraded", name)
	case size > s.Routes[i].maxBody:
		return Route{}, nil, fmt.Errorf("the request has %d bytes, and the limit is %d", size, s.Routes[i].maxBody)
	case !s.conns.Reserve(place, size):
		return Route{}, nil, errBusy
	}
	body, err := readBody(conn, size)
	if err != nil {
		return Route{}, nil, err
	}
	return s.Routes[i], body, conn.SetReadDeadline(time.Time{})
}

func (s *Server) permit(route Route, peer Peer) error {
	switch {
	case route.permission == Person && s.UnderAgent(peer.PID):
		return errAgent
	case route.permission != Anyone && !peer.Alive(): // checked after, so the answer above was about the right process
		return errGone
	case route.rootOnly && peer.UID != 0:
		return errNotRoot
	}
	return nil
}
