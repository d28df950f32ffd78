package graph

import (
	"context"
	"slices"
	"time"

	"vigil/policy"
)

const kindHop policy.Kind = "hop"

// Hop is one step of a secret's way from its source: a call, a process, a file or a value. The hops of a source
// form a tree, across calls and sessions. Once written a hop never changes.
type Hop struct {
	ID string
	// Previous is the hop that it came from, or empty if it came from the source.
	Previous, Source string
	// Kind, Subject and Label are those of the node that it passed through.
	Kind           policy.Kind
	Subject, Label string
	Time           time.Time
}

// NewHop returns the hop from another one, or from the source, through a node. The same way always gets the same id.
func NewHop(source, previous string, through policy.Node) Hop {
	id := digest(source + "\x00" + previous + "\x00" + string(through.Kind) + "\x00" + through.ID)
	return Hop{ID: id, Previous: previous, Source: source, Kind: through.Kind, Subject: through.ID, Label: through.Label}
}

func (h Hop) addTo(b *batch, uid uint32) {
	hop := refTo(uid, kindHop, h.ID)
	b.put("put_hop", hop, h)
	if h.Previous == "" {
		b.link("link_first_hop", hop, refTo(uid, policy.KindSource, h.Source), nil)
	} else {
		b.link("link_hop", hop, refTo(uid, kindHop, h.Previous), nil)
	}
}

// Ways returns, by its id, the way from the source to each hop that is on record.
func (g *Graph) Ways(ctx context.Context, uid uint32, hops []string) (map[string]policy.Earlier, error) {
	keys := make([]string, len(hops))
	for i, id := range hops {
		keys[i] = refTo(uid, kindHop, id).Key
	}
	rows, err := read[struct {
		Last  string
		Whole bool
		Hops  []Hop
	}](ctx, g, "ways", struct{ Keys []string }{keys})
	ways := make(map[string]policy.Earlier, len(rows))
	for _, row := range rows {
		way := policy.Earlier{Whole: row.Whole}
		for _, h := range slices.Backward(row.Hops) {
			way.Steps = append(way.Steps, policy.Node{Kind: h.Kind, ID: h.Subject, Label: h.Label})
		}
		ways[row.Last] = way
	}
	return ways, err
}

func hopsAddition() addition {
	return addition{writes: []string{"put_hop", "link_first_hop", "link_hop"}, history: []string{"Hop"}}
}
