package gate

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"strconv"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"vigil/correlate/tree"
	"vigil/internal/net/broker"
	"vigil/internal/net/hosts"
	"vigil/internal/support/health"
	"vigil/policy"
	"vigil/sensor"
)

// Steerer is what the gate needs of the kernel to steer connections to the broker.
type Steerer interface {
	Steer(who uint64, old, rules sensor.SteeringRules) error
	Hint(agent uint64, to netip.Addr, when sensor.Steering) error
	DropHints(agent uint64) error
}

// A connection that is not steered counts as one that cannot be read, so this fails shut too.
var opSteer = health.Operation{Code: health.Gate, What: "steer connections to the broker"}

// defaultProxyPort is where curl looks for a proxy whose URL has no port.
const defaultProxyPort = 1080

// Steering tells the kernel which connections go to the broker. It errs toward steering, since the broker passes on unread
// what turns out not to be for it. The resolver's answers spare most other connections that.
type Steering struct {
	gate *Gate
	// agents has the rules that the kernel has for each.
	agents map[uint64]sensor.SteeringRules
	// dials has the connections that the broker has yet to accept, by where they come from.
	dials *simplelru.LRU[netip.AddrPort, dial]
	// attempts has how the broker has fared with each: policy.Brokered, or why not.
	attempts *simplelru.LRU[attempt, policy.Brokering]
}

func newSteering(g *Gate) *Steering {
	return &Steering{
		gate: g, agents: map[uint64]sensor.SteeringRules{}, dials: newCache[netip.AddrPort, dial](), attempts: newCache[attempt, policy.Brokering](),
	}
}

// SetTerms notes that an agent's calls are told to trust the broker, or with nil that they are not.
func (s *Steering) SetTerms(a *tree.Agent, terms *broker.Terms) {
	g := s.gate
	if a.Terms == terms || g.Steerer == nil {
		return
	}
	if a.Terms != nil { // a stand-in may have a new home
		g.Check(opSteer, g.Steerer.DropHints(a.Agent))
	}
	a.Terms = terms
	s.set(a.Agent, rulesFor(a))
	for id := range s.agents {
		if g.tree.Agent(id) == nil {
			s.set(id, nil)
		}
	}
	for _, c := range g.calls {
		if c.call.Agent == a && c.call.Kind == tree.Bridge {
			c.Brokering.Steer()
		}
	}
	for _, proxy := range proxiesIn(a.Env) {
		if host := hosts.Normal(proxy.Hostname()); terms != nil && !hosts.IsAddress(host) && host != "localhost" {
			g.tree.Group.Go(func() { s.findLocalProxy(a, host, portOf(proxy.Port())) })
		}
	}
}

func (s *Steering) set(agent uint64, rules sensor.SteeringRules) {
	s.gate.Check(opSteer, s.gate.Steerer.Steer(agent, s.agents[agent], rules))
	if s.agents[agent] = rules; len(rules) == 0 {
		delete(s.agents, agent)
	}
}

// widestFor says when an agent's connections to a server that is not known are steered.
func widestFor(terms *broker.Terms) sensor.Steering {
	if terms.HasStandIns() {
		return sensor.SteerAlways
	}
	return sensor.SteerIfGated
}

func rulesFor(a *tree.Agent) sensor.SteeringRules {
	if a.Terms == nil {
		return nil
	}
	rules, when := sensor.SteeringRules{}, widestFor(a.Terms)
	for _, port := range a.Terms.Ports() {
		rules[netip.AddrPortFrom(netip.Addr{}, port)] = when
	}
	for _, proxy := range proxiesIn(a.Env) {
		port := portOf(proxy.Port())
		if addr, err := netip.ParseAddr(proxy.Hostname()); err == nil {
			rules[netip.AddrPortFrom(addr.Unmap(), port)] = when
		} else if hosts.Normal(proxy.Hostname()) == "localhost" {
			rules[netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)] = when
			rules[netip.AddrPortFrom(netip.IPv6Loopback(), port)] = when
		} else {
			rules[netip.AddrPortFrom(netip.Addr{}, port)] = when
		}
	}
	return rules
}

func portOf(text string) uint16 {
	port, _ := strconv.ParseUint(text, 10, 16) // there may be none
	return cmp.Or(uint16(port), defaultProxyPort)
}

// findLocalProxy steers to a proxy whose name leads to a loopback address, which no rule for a port covers. It runs without the lock.
func (s *Steering) findLocalProxy(a *tree.Agent, host string, port uint16) {
	t := s.gate.tree
	ctx, cancel := context.WithTimeout(t.Life, guessTimeout)
	defer cancel()
	addrs := s.gate.Resolve(ctx, host)
	t.Group.Lock()
	defer t.Group.Unlock()
	for _, addr := range addrs {
		if rules := maps.Clone(s.agents[a.Agent]); addr.IsLoopback() && rules != nil && a.Terms != nil && !t.Group.Stopped() {
			rules[netip.AddrPortFrom(addr.Unmap(), port)] = widestFor(a.Terms)
			s.set(a.Agent, rules)
		}
	}
}

// Revise has the broker rule afresh on all requests, after a change to approvals or configuration.
func (s *Steering) Revise() {
	for id := range s.agents {
		if a := s.gate.tree.Agent(id); a != nil && a.Terms != nil {
			a.Terms.Revise()
		}
	}
}

// Steer gives a call a rule of its own where its agent's do not fit. All of a bridge's connections go to the client's proxy,
// and none of a call that does not trust the broker is for it.
func (b *Brokering) Steer() {
	k := b.of.call
	var rules sensor.SteeringRules
	switch {
	case k.Agent.Terms == nil || k.State == tree.Retired:
	case k.Kind == tree.Bridge:
		rules = sensor.SteeringRules{{}: sensor.SteerAlways}
	case b.terms() == nil:
		rules = sensor.SteeringRules{{}: sensor.SteerNever}
	}
	if !maps.Equal(rules, b.rules) {
		b.of.gate.Check(opSteer, b.of.gate.Steerer.Steer(k.ID, b.rules, rules))
		b.rules = rules
	}
}

// hint tells the kernel whether the addresses that a name has just been resolved to are for the broker.
func (b *Brokering) hint(names []string, addrs []netip.Addr) {
	g, a := b.of.gate, b.of.call.Agent
	if b.Steer(); a.Terms == nil {
		return
	}
	when := sensor.SteerNever
	for _, name := range names {
		switch {
		case a.Terms.IsHome(name):
			when = sensor.SteerAlways
		case b.of.isProxy(0, name):
			when = max(when, widestFor(a.Terms))
		case a.Terms.IsShared(name) || a.Terms.IsRegistry(name):
			when = max(when, sensor.SteerIfGated)
		}
	}
	for _, addr := range addrs {
		g.Check(opSteer, g.Steerer.Hint(a.Agent, addr, when))
	}
}
