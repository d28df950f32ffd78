package policy

// minCut marks the edges of the minimum cut that lies nearest the origin. It returns the cut's capacity, which is
// the maximum flow from the origin to the sink, and which nodes are on the origin's side of it.
// It augments along shortest paths (Edmonds-Karp).
func (n *Network) minCut() (flow int64, _ []bool) {
	// Arc 2i runs along edge i, and arc 2i+1 against it.
	room := make([]int64, 2*len(n.Edges))
	head := make([]int, 2*len(n.Edges))
	leaving := make([][]int, len(n.Nodes))
	for i, e := range n.Edges {
		room[2*i], head[2*i], head[2*i+1] = e.Cap, e.To, e.From
		leaving[e.From] = append(leaving[e.From], 2*i)
		leaving[e.To] = append(leaving[e.To], 2*i+1)
	}
	for {
		reached, by := search(leaving, head, room)
		if !reached[sink] {
			for i, e := range n.Edges {
				n.Edges[i].Cut = e.Cap > 0 && reached[e.From] && !reached[e.To]
			}
			return flow, reached
		}
		push := room[by[sink]]
		for at := sink; at != origin; at = head[by[at]^1] {
			push = min(push, room[by[at]])
		}
		for at := sink; at != origin; at = head[by[at]^1] {
			room[by[at]] -= push
			room[by[at]^1] += push
		}
		flow += push
	}
}

// search walks breadth first from the origin over the arcs that have room. It
// returns which nodes it reached, and by which arc.
func search(leaving [][]int, head []int, room []int64) (reached []bool, by []int) {
	reached, by = make([]bool, len(leaving)), make([]int, len(leaving))
	reached[origin] = true
	for queue := []int{origin}; len(queue) > 0; queue = queue[1:] {
		for _, arc := range leaving[queue[0]] {
			if next := head[arc]; room[arc] > 0 && !reached[next] {
				reached[next], by[next] = true, arc
				queue = append(queue, next)
			}
		}
	}
	return reached, by
}
