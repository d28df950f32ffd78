package correlate

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"vigil/graph"
	"vigil/internal/wire"
	"vigil/policy"
	"vigil/sensor"
)

const (
	dnsPort   = 53
	httpPort  = 80
	httpsPort = 443
	// maxConnects is how many of a call's connections are stored.
	maxConnects = 64
)

type streamKey struct {
	cookie uint64
	to     netip.AddrPort
}

// stream is what one socket has sent, or tries to send, to one destination.
type stream struct {
	sensor.Socket
	wire    wire.Stream
	process *process
	inbound bool
	// blind is set when its start went unseen, so that what it asked for is not known.
	blind   bool
	data    bool      // it has data, and not just a SYN, waiting
	waiting bool      // for a ruling
	since   time.Time // when it began to wait
	guessed bool      // its address has been looked for under other names
}

func (s *stream) tcp() bool { return s.Protocol == unix.IPPROTO_TCP }

// sent notes a packet, and queues it for a ruling if the gate holds it.
func (c *Correlator) sent(p *process, packet sensor.Packet) {
	k := p.call
	if packet.Steered {
		p.severed = false
		c.askers.put(asker{packet.From, packet.Protocol == unix.IPPROTO_TCP}, asking{p.Process, packet.To.Addr()})
		return
	}
	key := streamKey{packet.Cookie, packet.To}
	s, known := k.streams.get(key)
	if !known || s.Socket != packet.Socket { // a socket can connect twice
		s = &stream{Socket: packet.Socket, process: p, inbound: packet.Inbound}
		if k.connects++; p.image.script.reaches(packet) || k.connects <= maxConnects && !packet.Inbound && !k.helper {
			to := policy.Destination{Addr: packet.To.Addr(), Port: packet.To.Port(), Local: packet.Local}
			if names := c.namesOf(k, to.Addr); len(names) > 0 {
				to.Host = c.masked(k, names[0])
			}
			k.user.Record(graph.Connect{Process: c.recordImage(k, p.image), To: to})
		}
	}
	k.streams.put(key, s)
	if s.tcp() && !s.inbound && !packet.SYN && !s.blind {
		s.blind = !s.wire.Feed(packet.Offset, packet.Payload)
	}
	if packet.Held {
		c.held++
		s.data = !packet.SYN
		c.open(k)
		c.queue(s)
	}
}

func (c *Correlator) queue(s *stream) {
	if k := s.process.call; !s.waiting {
		s.waiting, s.since = true, cmp.Or(s.since, time.Now())
		k.held = append(k.held, s)
	}
	c.touch(s.process.call)
}

func (c *Correlator) ruleOnHeld(k *call) {
	held := k.held
	k.held = nil
	for _, s := range held {
		allowed, wait := c.ruleOnStream(s)
		if wait != nil {
			c.aside(wait, func() {
				s.waiting = false
				c.queue(s)
			})
			continue
		}
		if c.seeHold != nil {
			c.seeHold(time.Since(s.since))
		}
		s.waiting, s.since = false, time.Time{}
		if !allowed && !c.Observe {
			if s.tcp() {
				c.check(opAbort, c.Sensor.Abort(s.Socket))
			}
			continue
		}
		reach := sensor.Reach{All: !s.tcp() || s.inbound || s.blind || s.wire.Done() || !allowed, Until: s.wire.Until()}
		s.wire.Forget()
		c.check(opClear, c.Sensor.Clear(s.Socket, k.standing.Epoch, reach))
		if s.tcp() && s.data {
			c.Sensor.Nudge(s.Socket)
		}
	}
}

// ruleOnStream rules on everything that a stream has asked for so far, or returns slow work to do first.
func (c *Correlator) ruleOnStream(s *stream) (allowed bool, wait func()) {
	p, k := s.process, s.process.call
	paths := c.pathsTo(p)
	if len(paths) == 0 {
		return true, nil
	}
	if s.To.Port() == dnsPort {
		c.readSystem() // a lookup that was not steered may mean a new server
	}
	addr := s.To.Addr()
	local := s.Local && s.To.Port() != dnsPort
	proxy := local || slices.ContainsFunc(append([]string{addr.String()}, c.namesOf(k, addr)...), func(host string) bool {
		return c.isProxy(k, host, s.To.Port())
	})
	targets := s.wire.Targets
	followed := !s.blind && s.wire.Err == nil

	// Each entry is one thing asked for, under the names that it may go by.
	var asked [][]policy.Destination
	for _, target := range targets {
		asked = append(asked, []policy.Destination{c.remote(p, target.Host, target.Port)})
	}
	switch {
	case proxy && followed && len(targets) > 0:
		for _, name := range s.wire.Names {
			asked = append(asked, []policy.Destination{c.remote(p, name, targets[len(targets)-1].Port)})
		}
	case proxy && s.tcp() && followed && (local || !s.wire.Done() && len(s.wire.Names) == 0):
		// It has asked for nothing yet, or it is no proxy.
	case local && s.tcp() && (s.blind || s.wire.Protocol == wire.HTTP && len(targets) == 0) && !c.isLocalProxy(k, s):
		// A local server's own protocol, which need not be followed to its end.
	default:
		asked = append(asked, c.direct(s)...)
	}

	for _, candidates := range asked {
		to, allowed, wait := c.choose(p, paths, candidates)
		if wait == nil && !allowed && !s.guessed && !s.Local && to.Addr == addr {
			s.guessed, wait = true, c.guessNames(p, paths, s.wire.Names)
		}
		if wait != nil {
			return false, wait
		}
		if !allowed && !s.tcp() && to.Port == httpsPort && slices.ContainsFunc(c.namesOf(k, addr), func(host string) bool {
			return allows(paths, c.destination(p, host, s.To))
		}) {
			return false, nil // QUIC to a home: the client falls back on TCP, where the name can be read
		}
		if !c.decide(p, policy.LayerSocket, paths, to) {
			return false, nil
		}
	}
	return true, nil
}

// isLocalProxy reports whether a local stream goes to a proxy that the agent's environment names.
func (c *Correlator) isLocalProxy(k *call, s *stream) bool {
	return c.isProxy(k, "localhost", s.To.Port()) || c.isProxy(k, s.To.Addr().String(), s.To.Port())
}

// remote describes a host that a proxy is asked for.
func (c *Correlator) remote(p *process, host string, port uint16) policy.Destination {
	to := c.destination(p, host, netip.AddrPort{})
	to.Port = port
	return to
}

// direct lists what a stream asks of the address that it goes to. An address that serves a home may serve
// others too, so a name that the stream gives must be allowed itself, and must be that address's.
func (c *Correlator) direct(s *stream) (asked [][]policy.Destination) {
	p := s.process
	known := c.namesOf(p.call, s.To.Addr())
	bare := c.destination(p, "", s.To)
	names := slices.DeleteFunc(slices.Clone(s.wire.Names), func(name string) bool { return policy.NormalHost(name) == s.To.Addr().String() })
	for _, name := range names {
		named := c.destination(p, name, s.To)
		asked = append(asked, []policy.Destination{named})
		if !slices.Contains(known, policy.NormalHost(name)) {
			asked = append(asked, []policy.Destination{bare})
		}
	}
	if len(asked) > 0 && s.wire.Err == nil {
		return asked
	}
	// On the web's ports a server goes by the name that it is given, so one must have been read.
	web := s.To.Port() == httpPort || s.To.Port() == httpsPort
	unnamed := !s.tcp() || s.blind || s.wire.Done() && s.wire.Protocol != wire.SSH
	if s.inbound || s.wire.Err != nil || web && unnamed || s.To.Port() == dnsPort {
		return append(asked, []policy.Destination{bare})
	}
	var candidates []policy.Destination
	for _, name := range known {
		candidates = append(candidates, c.destination(p, name, s.To))
	}
	return [][]policy.Destination{append(candidates, bare)}
}
