package graph

import (
	"cmp"
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// Raw is a scratch graph's own server, for the check of the queries.
type Raw struct {
	graph  *Graph
	client hiddenClient
	// Key is what the graph is stored under.
	Key string
}

// Raw refuses any graph but a scratch one.
func (g *Graph) Raw() (Raw, error) {
	if !g.server.scratch() {
		return Raw{}, errors.New("queries are checked only on a scratch graph")
	}
	client, err := connectionOf(g.server)
	return Raw{g, client, g.server.name}, err
}

// ClientOf returns the connection to a scratch graph's server.
func ClientOf(r Raw) *redis.Client { return reveal(r.client) }

// Prepare checks the format and makes the indexes, of the graph and of a team's, as a start does.
func (r Raw) Prepare(ctx context.Context) error {
	return cmp.Or(prepare(ctx, ClientOf(r), r.Key), prepare(ctx, ClientOf(r), teamName))
}

// Sandbox makes the server a sandbox, whose limits then bind every query.
func (r Raw) Sandbox(memory int64) *Sandbox { return &Sandbox{graph: r.graph, memory: memory} }

// DecisionKey returns the key of a decision's node.
func (Raw) DecisionKey(d Decision) string { return d.ref().Key }

// ReadRaw runs a query from queries/ that changes nothing.
func ReadRaw[T any](ctx context.Context, r Raw, name string, params any) ([]T, error) {
	return read[T](ctx, r.graph, name, params)
}
