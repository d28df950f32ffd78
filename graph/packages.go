package graph

import (
	"context"
	"errors"
	"slices"
	"time"
)

const packagesKey = "packages"

// PageRank gives each of count packages its share of the rank. An edge holds the positions
// of a package and of one that it depends on. g must be a scratch graph.
func (g *Graph) PageRank(ctx context.Context, count int, edges [][2]int) ([]float64, error) {
	const edgesPerQuery = 5000
	if !g.server.scratch() {
		return nil, errors.New("packages are ranked only on a scratch graph")
	}
	if len(edges) == 0 { // the procedure wants an edge of the type
		return slices.Repeat([]float64{1 / float64(count)}, count), nil
	}
	write := func(name string, params any) (any, error) {
		return g.server.send(ctx, packagesKey, "GRAPH.QUERY", name, params)
	}
	if _, err := write("clear_scratch", nil); err != nil {
		return nil, err
	}
	nodes, err := rows[struct{ Node int }](write("put_packages", struct{ Count int }{count}))
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(edges, edgesPerQuery) {
		var params struct{ Edges [][]int }
		for _, edge := range some {
			params.Edges = append(params.Edges, []int{nodes[edge[0]].Node, nodes[edge[1]].Node})
		}
		if _, err := write("link_depends", params); err != nil {
			return nil, err
		}
	}
	ranked, err := rows[struct{ Position, Trillionths int }](g.server.send(ctx, packagesKey, "GRAPH.RO_QUERY", "rank_packages", nil))
	ranks := make([]float64, count)
	for _, row := range ranked {
		ranks[row.Position] = float64(row.Trillionths) / 1e12
	}
	return ranks, err
}

// ScriptRun is one program of a package's install script.
type ScriptRun struct {
	Package, Event string
	Time           time.Time
	// Opened are the files that it read, of those that matter.
	Opened, Hosts []string
}

// ScriptRuns returns every program on record that ran in one of a user's install scripts.
func (g *Graph) ScriptRuns(ctx context.Context, uid uint32) ([]ScriptRun, error) {
	return read[ScriptRun](ctx, g, "install_scripts", struct{ UID uint32 }{uid})
}
