package graph

import (
	"context"

	"vigil/policy"
)

const kindCanary policy.Kind = "canary"

// Canary is a decoy file that no ordinary work touches.
type Canary struct {
	Path string
	// Dropped withdraws it.
	Dropped bool
}

// Slot makes it a Fact.
func (c Canary) Slot() (kind, id string, dropped bool) { return string(kindCanary), c.Path, c.Dropped }

func (c Canary) addTo(b *batch, uid uint32) {
	if c.Dropped {
		b.add("drop_canary", refTo(uid, kindCanary, c.Path))
		return
	}
	b.put("put_canary", refTo(uid, kindCanary, c.Path), c)
}

// Effect is a host that a call connected to, or a file that it wrote.
type Effect struct {
	Connected bool   `json:"connected"`
	Target    string `json:"target"`
}

// Effects returns those that are on record for a call.
func (g *Graph) Effects(ctx context.Context, uid uint32, call string) ([]Effect, error) {
	return read[Effect](ctx, g, "effects", struct{ Key string }{refTo(uid, policy.KindCall, call).Key})
}

func harmAddition() addition {
	return addition{
		writes: []string{"put_canary", "drop_canary"},
		facts:  []Fact{Canary{}},
		load: func(ctx context.Context, g *Graph, into *Facts) error {
			return load[Canary](ctx, g, "all_canaries", into)
		},
	}
}
