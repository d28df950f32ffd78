package correlate

import (
	"context"

	"vigil/correlate/gate"
	"vigil/internal/net/resolver"
	"vigil/sensor"
)

// Lookup rules on a question that was steered to the resolver.
func (c *Correlator) Lookup(ctx context.Context, lookup resolver.Lookup) resolver.Ruling {
	var from gate.Asking
	c.locked(func() { from, _ = c.gate.Asker(lookup) }) // an unknown asker has no call
	type answer struct {
		ruling resolver.Ruling
		wait   func()
	}
	for {
		got, _ := ask(ctx, c, from.Call, func(k *call) (got answer) {
			k.tree.Open()
			k.tree.Mark.Due = true // an event may have been lost
			k.settle()
			got.ruling, got.wait = k.gate.Lookup(from, lookup.Name)
			return got
		})
		if got.wait == nil {
			return got.ruling
		}
		got.wait()
	}
}

// Relay rules on what a call has handed to a local program that will pass it on, as if the call
// connected to that host itself. It returns why not, or nothing.
func (c *Correlator) Relay(by sensor.Process, host string, port uint16) string {
	const unknown = "The call that made this connection has ended, or is not known yet."
	ctx, cancel := context.WithTimeout(c.tree.Life, patience)
	defer cancel()
	refusal, ok := ask(ctx, c, by.Call, func(k *call) string {
		if k.tree.HasEnded() {
			return unknown
		}
		k.tree.Open()
		return k.gate.Relay(k.tree.ProcessOf(by), host, port)
	})
	switch {
	case c.parts.Observe:
		return ""
	case !ok:
		return unknown
	}
	return refusal
}
