package policy

import "slices"

// The fixed nodes of every network.
const (
	origin = 0
	sink   = 1
	outlet = 2 // the call or the socket
)

// The capacities that make the cheapest cut the mildest action that is enough.
// A proposed call with n arguments costs 2n-1: more than redacting all but one
// of them, less than redacting all, and odd, so that no two actions tie.
const (
	capArgument int64 = 2
	capSocket   int64 = 2
)

func capCall(arguments int) int64 { return 2*int64(max(arguments, 1)) - 1 }

// usualSize is how many nodes and edges most networks fit in.
const usualSize = 8

// nodeKey tells nodes apart. Paths that belong at the destination get nodes of their own, or else the flow of a
// secret that does not belong would run on along theirs, from wherever the two have met.
type nodeKey struct {
	kind    Kind
	id      string
	belongs bool
}

// way is a path in a network.
type way struct {
	Path
	start   int // its source's node
	holding int
}

// builder grows a network, merging equal nodes and parallel edges.
type builder struct {
	Network
	nodes map[nodeKey]int
	edges map[[2]int]bool
	ways  []way
	// inner is set for the nodes that are there only for the cut: those of bounds.
	inner map[int]bool
}

// build lays out every path of the facts, as far as the sink.
func build(f *Facts) *builder {
	hasPaths := func(arg Argument) bool { return len(arg.Holds) > 0 }
	if len(f.Paths) == 0 && !slices.ContainsFunc(f.Arguments, hasPaths) {
		return &builder{}
	}
	b := &builder{nodes: map[nodeKey]int{}, edges: map[[2]int]bool{}, inner: map[int]bool{}}
	b.Nodes, b.Edges = make([]Node, 0, usualSize), make([]Edge, 0, usualSize)
	b.node(Node{Kind: KindOrigin, ID: string(KindOrigin), Label: "secrets"}, false)
	b.node(Node{Kind: KindSink, ID: string(KindSink), Label: destinations(f.To)}, false)
	if f.isProposed() {
		b.call(f)
		return b
	}
	label := "a socket"
	if f.Layer == LayerDNS {
		label = "a name lookup"
	}
	socket := b.node(Node{Kind: KindSocket, ID: b.Nodes[sink].Label, Label: label}, false)
	for _, p := range f.Paths {
		b.path(p, f, socket, 0)
	}
	b.edge(socket, sink, capSocket, "")
	return b
}

// call lays out a proposed call's arguments.
func (b *builder) call(f *Facts) {
	call := b.node(f.Call, false)
	for _, arg := range f.Arguments {
		if len(arg.Holds) == 0 {
			continue
		}
		node, capacity := b.node(Node{Kind: KindArgument, ID: f.Call.ID + "/" + arg.Name, Label: arg.Name}, false), capArgument
		for _, held := range arg.Holds {
			for _, p := range held.Paths {
				// A call that has not run has no history, so a path through it would be a way round its arguments.
				p.Via = slices.DeleteFunc(slices.Clone(p.Via), f.Call.is)
				if supply := b.path(p, f, node, held.ID); supply > 0 && held.Fixed {
					capacity = Infinite
				}
			}
		}
		b.edge(node, call, capacity, "")
	}
	b.edge(call, sink, capCall(len(f.Arguments)), "")
}

func (n Node) is(other Node) bool { return n.Kind == other.Kind && n.ID == other.ID }

func (b *builder) node(n Node, belongs bool) int {
	key := nodeKey{n.Kind, n.ID, belongs}
	i, ok := b.nodes[key]
	if !ok {
		i = len(b.Nodes)
		b.nodes[key] = i
		b.Nodes = append(b.Nodes, n)
	}
	return i
}

func (b *builder) edge(from, to int, capacity int64, hop string) {
	if from == to || b.edges[[2]int{from, to}] {
		return
	}
	b.edges[[2]int{from, to}] = true
	b.Edges = append(b.Edges, Edge{From: from, To: to, Kind: verb(b.Nodes[from].Kind, b.Nodes[to].Kind), Cap: capacity, Hop: hop})
}

// path adds a path that ends at the node end. It has happened, so none of it can be cut. The origin supplies its
// source without limit, or with nothing if the secret belongs at the destinations. It returns that supply.
func (b *builder) path(p Path, f *Facts, end, holding int) (supply int64) {
	p, belongs := f.governing(p)
	if !belongs {
		supply = Infinite
	}
	at := b.node(Node{Kind: KindSource, ID: p.Source.ID, Label: p.Source.name()}, belongs)
	b.ways = append(b.ways, way{p, at, holding})
	b.edge(origin, at, supply, "")
	if p.Source.Kind() == SourceBound {
		b.inner[at], p.Via = true, nil
	}
	hop := p.Hop
	for _, n := range p.Via {
		next := b.node(n, belongs)
		b.edge(at, next, Infinite, hop)
		at, hop = next, ""
	}
	b.edge(at, end, Infinite, hop)
	return supply
}

// shown returns the part of a cut network that explains the ruling: where the stopped secrets flow, or with none
// stopped, the ways of those that pass.
func (b *builder) shown(reached []bool, stopped bool) Network {
	if !slices.ContainsFunc(b.ways, func(w way) bool { return !b.inner[w.start] }) {
		return Network{}
	}
	index := make([]int, len(b.Nodes))
	shown := Network{Nodes: make([]Node, 0, len(b.Nodes)), Edges: make([]Edge, 0, len(b.Edges))}
	for i, n := range b.Nodes {
		isEnd := i == origin || i == sink || i == outlet
		index[i] = -1
		if isEnd || !b.inner[i] && (reached[i] || !stopped) {
			index[i], shown.Nodes = len(shown.Nodes), append(shown.Nodes, n)
		}
	}
	for _, e := range b.Edges {
		e.From, e.To = index[e.From], index[e.To]
		if e.From >= 0 && e.To >= 0 && (stopped || e.To != sink) {
			shown.Edges = append(shown.Edges, e)
		}
	}
	return shown
}

// verb words an edge so that "FROM verb TO" reads as a sentence.
func verb(from, to Kind) string {
	switch {
	case from == KindOrigin:
		return "kept in"
	case to == KindSink:
		return "sent to"
	case to == KindSocket && from != KindArgument:
		return "opened"
	case to == KindArgument:
		return "placed in"
	case from == KindArgument:
		return "argument of"
	case to == KindValue && (from == KindSource || from == KindFile):
		return "holds"
	case to == KindValue:
		return "showed"
	case to == KindFile && (from == KindProcess || from == KindCall):
		return "wrote"
	case to == KindFile:
		return "copied to"
	case from == KindSource || from == KindFile:
		return "read by"
	case from == KindValue:
		return "passed to"
	case from == KindCall && to == KindProcess:
		return "ran"
	case from == KindProcess && to == KindCall:
		return "exposed"
	default:
		return "reached"
	}
}

// ofKind returns the network's nodes of one kind.
func (n *Network) ofKind(kind Kind) []Node {
	return slices.DeleteFunc(slices.Clone(n.Nodes), func(node Node) bool { return node.Kind != kind })
}
