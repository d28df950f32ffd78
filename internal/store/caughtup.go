package store

import (
	"context"
	"time"
)

// CaughtUp gives the latest history a moment to reach the graph, and returns a context that bounds the read that follows.
func (m *Store) CaughtUp(ctx context.Context) (context.Context, context.CancelFunc) {
	const flushTime, readTime = 2 * time.Second, 5 * time.Second
	flushing, cancel := context.WithTimeout(ctx, flushTime)
	defer cancel()
	_ = m.Flush(flushing) // the read reports a graph that is down
	return context.WithTimeout(ctx, readTime)
}
