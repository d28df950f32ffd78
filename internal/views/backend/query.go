package backend

import (
	"context"
	"encoding/json"
	"time"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/store"
)

// Queries runs root's own Cypher.
type Queries struct {
	Store *store.Store
	Graph *graph.Graph
}

// Routes returns the routes that it serves.
func (q *Queries) Routes() []api.Route {
	return []api.Route{api.Query.Route(api.Person, q.query).RootOnly()}
}

func (q *Queries) query(ctx context.Context, _ api.Peer, text string) (rows api.Rows, err error) {
	q.Store.CatchUp(ctx)
	answer, err := q.Graph.Ask(ctx, text, graph.Limits{Time: 5 * time.Second, Bytes: 4 << 20, Memory: 256 << 20})
	if err != nil {
		return rows, err
	}
	rows.Columns = answer.Columns
	data, err := json.Marshal(answer.Rows)
	if err != nil {
		return rows, err
	}
	err = json.Unmarshal(data, &rows.Rows)
	return rows, err
}
