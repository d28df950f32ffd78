package graph

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Scene is all that a user's rule can see.
type Scene struct {
	Client, Cwd string
	Call        Act
	Earlier     []Act
}

// Act is one call of a Scene. Its text is masked.
type Act struct {
	Tool, Text           string
	Programs             []Program
	Hosts, Reads, Writes []string

	// Only an earlier call has these. Ago is 1 for the latest, and Showed lists sources.
	Ago     int
	Stopped bool
	Showed  []string
}

// Program is one simple command.
type Program struct {
	Name string
	Args []string
}

// ErrSlow is wrapped by the error of a query that the server stopped for taking too long.
var ErrSlow = errors.New("the query took too long")

const (
	sceneKey = "scene"
	// sandboxData bounds the whole server, since one expression can overrun the limit on a query.
	sandboxData = 1 << 30
)

// Sandbox is a scratch server for Cypher that a user wrote. It holds one Scene and nothing
// else, so no query can reach another user's data, or hold up the daemon's own graph.
// It is not safe for concurrent use.
type Sandbox struct {
	graph   *Graph
	memory  int64
	limited int // the process that has been given its limits
}

// OpenSandbox starts a server on which a query may use so many bytes. lib is as in Options.
func OpenSandbox(ctx context.Context, lib string, memory int64) (*Sandbox, error) {
	g, err := Open(ctx, Options{Lib: lib})
	if err != nil {
		return nil, fmt.Errorf("starting a scratch graph: %w", err)
	}
	return &Sandbox{graph: g, memory: memory}, nil
}

// Close ends the server.
func (s *Sandbox) Close() error { return s.graph.Close() }

// Show replaces the scene.
func (s *Sandbox) Show(ctx context.Context, scene Scene) error {
	if err := s.limit(ctx); err != nil {
		return err
	}
	if _, err := s.graph.server.send(ctx, sceneKey, "GRAPH.QUERY", "clear_scratch", nil); err != nil {
		return err
	}
	_, err := s.graph.server.send(ctx, sceneKey, "GRAPH.QUERY", "put_scene", scene)
	return err
}

func (s *Sandbox) limit(ctx context.Context) error {
	pid := s.graph.Status().PID
	client, err := connectionOf(s.graph.server)
	if err != nil || pid == s.limited {
		return err
	}
	// Root may lack the capability for this. A server that overruns its deadline is ended all the same.
	_ = unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: sandboxData, Max: sandboxData}, nil)
	if err = client.Do(ctx, "GRAPH.CONFIG", "SET", "QUERY_MEM_CAPACITY", s.memory, "RESULTSET_SIZE", 1).Err(); err == nil {
		s.limited = pid
	}
	return err
}

// Vet checks that a query parses and reads only the graph. A scene must have been shown.
func (s *Sandbox) Vet(ctx context.Context, query string) error {
	defer s.watch(ctx)()
	client, err := connectionOf(s.graph.server)
	if err != nil {
		return err
	}
	if err := vet(ctx, client, sceneKey, query); err != nil {
		return s.explain(ctx, err) // planning works out constants, which may be huge
	}
	return nil
}

// Finds reports whether a query gives any row. The server stops it after limit, between two
// steps. If it is still running when ctx expires, the server is ended and starts afresh.
func (s *Sandbox) Finds(ctx context.Context, query string, limit time.Duration) (bool, error) {
	defer s.watch(ctx)()
	client, err := connectionOf(s.graph.server)
	if err != nil {
		return false, err
	}
	reply, err := client.Do(ctx, "GRAPH.RO_QUERY", sceneKey, query, "--compact", "TIMEOUT", strconv.FormatInt(limit.Milliseconds(), 10)).Slice()
	if err != nil {
		if err = s.explain(ctx, err); errors.Is(err, ErrSlow) {
			err = fmt.Errorf("%w: the limit is %s", err, limit)
		}
		return false, err
	}
	if len(reply) < 3 { // columns, rows and statistics
		return false, errors.New("the query returns nothing; end it with a RETURN")
	}
	rows, _ := reply[1].([]any)
	return len(rows) > 0, nil
}

func (s *Sandbox) explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) || strings.HasPrefix(err.Error(), "Query timed out"):
		return ErrSlow
	case errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET):
		return errors.New("the query ended its server, most likely for want of memory")
	}
	return Limits{Memory: s.memory}.explain(err)
}

// watch ends the server if ctx has expired by the time that the function returned is called.
func (s *Sandbox) watch(ctx context.Context) (done func()) {
	return func() {
		deadline, has := ctx.Deadline()
		if pid := s.graph.Status().PID; has && !time.Now().Before(deadline) && pid != 0 {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have died by itself
		}
	}
}
