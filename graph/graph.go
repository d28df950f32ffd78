// Package graph is VIGIL's long-term memory: a private or shared FalkorDB, the
// schema in it, and typed reads and batched writes.
package graph

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// graphName is the key that the graph is stored under.
const graphName = "vigil"

// LibVariable names the environment variable that overrides where FalkorDB's
// programs are looked for.
const LibVariable = "VIGIL_FALKORDB"

// ErrDown is wrapped by every error that comes from FalkorDB not answering.
// The same request may succeed later.
var ErrDown = errors.New("FalkorDB is not answering")

// Options says where the server is, and where it keeps its data.
type Options struct {
	// Dir is the state folder. It is made private to its owner, and the data and
	// the server's socket go in Dir/graph. If empty, nothing outlives Close.
	Dir string
	// Lib holds redis-server and falkordb.so. The default is $VIGIL_FALKORDB, or
	// else lib/vigil beside this program's bin folder.
	Lib string
	// Shared, if set, is used in place of a private server. Dir and Lib are then unused.
	Shared *Shared
	// Expendable says that the caller has a copy of the facts. Data that the server
	// cannot load is then set aside, and it starts empty.
	Expendable bool
	// Log is told when the server dies or is repaired. It may be nil.
	Log *slog.Logger
}

// Graph owns one private server, or one box's part of a shared one. It is safe
// for concurrent use.
type Graph struct {
	server *server
	closed sync.Once
	// began is when Start was called.
	began time.Time

	reads, writes atomic.Int64
}

// Start starts a private server, or connects to a shared one, without waiting.
// It does so again whenever the server dies or hangs. A private server ends with
// Close or with this process.
func Start(o Options) (*Graph, error) {
	s, err := startServer(o)
	if err != nil {
		return nil, err
	}
	return &Graph{server: s, began: time.Now()}, nil
}

// Started waits until the data can be read for the first time, or the first try
// has failed.
func (g *Graph) Started(ctx context.Context) error {
	select {
	case <-g.server.started:
		return g.server.failure
	case <-ctx.Done():
		return fmt.Errorf("starting FalkorDB: %w", ctx.Err())
	}
}

// Open is Start, and then Started.
func Open(ctx context.Context, o Options) (*Graph, error) {
	g, err := Start(o)
	if err != nil {
		return nil, err
	}
	if err := g.Started(ctx); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Epoch returns a channel that is closed when a server next comes up. That one
// may lack writes which its predecessor acknowledged.
func (g *Graph) Epoch() <-chan struct{} {
	g.server.mu.Lock()
	defer g.server.mu.Unlock()
	return g.server.epoch
}

// Scratch opens an empty graph that is gone after Close. It needs no root.
func Scratch(ctx context.Context) (*Graph, error) { return Open(ctx, Options{}) }

// Close ends the server. Every write that returned is already on disk.
func (g *Graph) Close() (err error) {
	g.closed.Do(func() {
		g.server.stop()
		<-g.server.ended
		if g.server.dir != nil {
			err = g.server.dir.close()
		}
	})
	return err
}

// Status is the state of the server, and the work asked of it.
type Status struct {
	// Err says why queries would fail or wait just now, and is otherwise nil.
	Err error
	// PID is the server's process id, or 0 while there is none.
	PID int
	// SetAside is where data that the server could not load was moved, if any was.
	SetAside string
	// Reads and Writes count queries.
	Reads, Writes int64
}

// Status returns at once, without asking the server.
func (g *Graph) Status() Status {
	status := g.server.status()
	status.Reads, status.Writes = g.reads.Load(), g.writes.Load()
	return status
}

// do sends a query from queries/ to this graph.
func (g *Graph) do(ctx context.Context, command, name string, params any) (any, error) {
	return g.server.send(ctx, g.server.name, command, name, params)
}
