package policy

import "slices"

// Earlier is the way that a secret took from its source to a hop.
type Earlier struct {
	Steps []Node
	// Whole is false if the first steps are no longer known.
	Whole bool
}

// Hops lists the hops that the network's edges stand for.
func (n Network) Hops() (hops []string) {
	for _, e := range n.Edges {
		if e.Hop != "" && !slices.Contains(hops, e.Hop) {
			hops = append(hops, e.Hop)
		}
	}
	return hops
}

// With returns the network with each edge that stands for a longer way replaced by that way. All of it has
// happened, so the cut stays as it is. The network is Short if a way is missing, or is not whole.
func (n Network) With(ways map[string]Earlier) Network {
	b := &builder{Network: Network{Nodes: slices.Clone(n.Nodes)}, nodes: map[nodeKey]int{}, edges: map[[2]int]bool{}}
	for i, node := range n.Nodes {
		b.nodes[nodeKey{kind: node.Kind, id: node.ID}] = i
	}
	for _, e := range n.Edges {
		if e.Hop == "" {
			if ends := [2]int{e.From, e.To}; !b.edges[ends] {
				b.edges[ends], b.Edges = true, append(b.Edges, e)
			}
			continue
		}
		earlier, later, at := ways[e.Hop], n.after(e.To), e.From
		b.Short = b.Short || !earlier.Whole
		passed := map[int]bool{}
		for _, step := range earlier.Steps {
			// A call may read what it wrote itself. Such a step is shown once.
			if next := b.node(step, false); !later[next] && !passed[next] {
				b.edge(at, next, Infinite, "")
				at, passed[next] = next, true
			}
		}
		b.edge(at, e.To, Infinite, "")
	}
	return b.Network
}

// after returns a node, and all that it leads to.
func (n Network) after(node int) map[int]bool {
	found := map[int]bool{node: true}
	for queue := []int{node}; len(queue) > 0; queue = queue[1:] {
		for _, e := range n.Edges {
			if e.From == queue[0] && !found[e.To] {
				found[e.To], queue = true, append(queue, e.To)
			}
		}
	}
	return found
}
