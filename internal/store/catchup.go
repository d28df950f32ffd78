package store

import (
	"context"
	"time"
)

// CatchUp gives the latest history a moment to reach the graph, before a read of it.
func (m *Store) CatchUp(ctx context.Context) { m.flushWithin(ctx, catchUpLimit) }

// CaughtUp waits longer than CatchUp, for a report that should be whole. It returns a context that bounds the read.
func (m *Store) CaughtUp(ctx context.Context) (context.Context, context.CancelFunc) {
	m.flushWithin(ctx, 2*catchUpLimit)
	return context.WithTimeout(ctx, readLimit)
}

func (m *Store) flushWithin(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = m.Flush(ctx) // the read that follows reports a graph that is down
}
