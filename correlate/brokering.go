package correlate

import (
	"context"
	"errors"
	"net/netip"

	"vigil/correlate/gate"
	"vigil/internal/net/broker"
	"vigil/internal/net/broker/relay"
	"vigil/policy"
)

// SetTerms notes that an agent's tool calls are told to trust the broker from now on, or with nil that they are not.
func (c *Correlator) SetTerms(agent uint64, terms *broker.Terms) {
	c.locked(func() {
		if a := c.tree.Agent(agent); a != nil {
			c.gate.Steering.SetTerms(a, terms)
		}
	})
}

// BrokersGate is the correlator as a [broker.Gate].
type BrokersGate struct{ Correlator *Correlator }

// Arrived says whose connection comes from an address.
func (g BrokersGate) Arrived(from netip.AddrPort) (s broker.Steered, ok bool) {
	c := g.Correlator
	c.locked(func() { s, ok = c.gate.Steering.Arrived(from) })
	return s, ok
}

// patiently is ask for a ruling that may have to wait for slow work or for a person.
func patiently[T any](ctx context.Context, c *Correlator, id uint64, rule func(*call) (T, gate.Wait)) (T, bool) {
	type step struct {
		answer T
		wait   gate.Wait
	}
	for {
		s, ok := ask(ctx, c, id, func(k *call) (s step) {
			s.answer, s.wait = rule(k)
			return s
		})
		switch {
		case s.wait.Work != nil:
			s.wait.Work()
		case s.wait.Question == nil:
			return s.answer, ok
		case c.await(ctx, s.wait.Question) != nil:
			return s.answer, false
		}
	}
}

// Open settles what becomes of a connection.
func (g BrokersGate) Open(ctx context.Context, s broker.Steered, serverName string) relay.Handling {
	handling, _ := patiently(ctx, g.Correlator, s.Call, func(k *call) (relay.Handling, gate.Wait) { // with no answer it is dropped
		return k.gate.Brokering.Open(s, serverName)
	})
	return handling
}

// Rule rules on a request.
func (g BrokersGate) Rule(ctx context.Context, s broker.Steered, r policy.Request) broker.Verdict {
	verdict, ok := patiently(ctx, g.Correlator, s.Call, func(k *call) (broker.Verdict, gate.Wait) { return k.gate.Brokering.Rule(s, &r) })
	if !ok {
		verdict.Refusal = "VIGIL could not rule on this request, since its call has ended or vigild is stopping."
	}
	return verdict
}

// CannotRead notes why a connection's program cannot be brokered.
func (g BrokersGate) CannotRead(ctx context.Context, s broker.Steered, why policy.Brokering, isSure bool) {
	ask(ctx, g.Correlator, s.Call, func(k *call) bool {
		k.gate.Brokering.CannotRead(s, why, isSure)
		return true
	})
}

// Sources returns those that a connection's process may have read.
func (g BrokersGate) Sources(ctx context.Context, s broker.Steered) []policy.Source {
	sources, _ := ask(ctx, g.Correlator, s.Call, func(k *call) []policy.Source { return k.gate.Brokering.Sources(s) })
	return sources
}

// Expose exposes a connection's process to the secrets that it has exchanged for a credential.
func (g BrokersGate) Expose(ctx context.Context, s broker.Steered, paths []policy.Path) error {
	if done, _ := ask(ctx, g.Correlator, s.Call, func(k *call) bool { return k.gate.Brokering.Expose(s, paths) }); !done {
		return errors.New("the call has ended")
	}
	return nil
}
