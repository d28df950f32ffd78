package gate

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"vigil/correlate/tree"
	"vigil/graph"
	"vigil/internal/net/broker"
	"vigil/internal/net/broker/relay"
	"vigil/internal/net/hosts"
	"vigil/policy"
	"vigil/sensor"
)

// otherServices are the ports of mail, SSH and databases, which no web server at the same address answers on.
var otherServices = []uint16{22, 25, 110, 143, 465, 587, 993, 995, 2465, 2525, 2587, 3306, 5432, 5671, 6379, 8883, 9092, 9418, 27017}

// Brokering is a call's side of the broker: what becomes of its connections to shared hosts, and of the requests on them.
type Brokering struct {
	of *Call
	// rules are the kernel's for this call alone.
	rules sensor.SteeringRules
}

// brokered is what the broker does with a stream that was steered to it.
type brokered struct {
	// opened is set once that is settled. If the stream is read, name is its server's, and terms are those that it is read under.
	opened bool
	name   string
	terms  *broker.Terms
	// unread says why not, if its server is a shared host.
	unread policy.Brokering
}

// dial is a connection on its way to the broker.
type dial struct {
	by sensor.Process
	sensor.Socket
}

// attempt stands for one user's command line at one host.
type attempt [sha256.Size]byte

// terms returns those under which the call trusts the broker, or nil if it was not told to.
func (b *Brokering) terms() *broker.Terms {
	if k := b.of.call; k.Prepared || k.Kind == tree.Bridge {
		return k.Agent.Terms
	}
	return nil
}

// rulesOn reports whether the broker rules on what a process sends to a host. At a shared one it does, even if that is a
// home or approved. At a public registry it does only for a program that could not get there otherwise, and is no keeper.
func (b *Brokering) rulesOn(p *tree.Process, paths []policy.Path, host string) bool {
	c, terms := b.of, b.terms()
	return terms != nil && (terms.IsShared(host) ||
		terms.IsRegistry(host) && !c.call.RoleOf(p.Image).Keeper && !c.allows(paths, c.proxied(p, host, broker.HTTPSPort)))
}

// wayTo says what the broker can do for a stream at one of its destinations.
func (b *Brokering) wayTo(s *stream, paths []policy.Path, to policy.Destination) way {
	by, c := bySocket, b.of
	if terms := b.terms(); terms == nil || !to.Shared && !terms.IsRegistry(to.Host) {
		return by
	}
	// A keeper opens a file only to send it, in a form that the broker may not see through.
	if to.Public && slices.ContainsFunc(paths, func(p policy.Path) bool { return p.Carries }) && c.call.RoleOf(s.process.Image).Keeper {
		return by
	}
	isHTTPS := s.readable() && (s.wire.InPreamble() || hosts.Normal(s.wire.ServerName()) == to.Host)
	switch {
	case slices.Contains(otherServices, to.Port) && s.brokered.name == "":
		if c.gate.Class(to.Host) >= hosts.Shared {
			by.brokering = policy.UnreadService
		}
	case !b.rulesOn(s.process, paths, to.Host):
	case s.brokered.name == to.Host, isHTTPS && !s.brokered.opened && (s.Brokered || s.Foreign && s.Local && b.hasBridge()):
		by.brokering = policy.Brokered
	case s.brokered.unread != policy.NotBrokered:
		by.brokering = s.brokered.unread
	case isHTTPS && to.Port == broker.HTTPSPort && !s.Brokered && !s.Foreign && !s.isLocal():
		by.brokering = policy.UnreadEarly
	case isHTTPS:
		by.brokering = policy.UnreadRoute
	default:
		by.brokering = policy.UnreadProtocol
	}
	return by
}

// mayLookUp reports whether one of the names is for the broker. No stranger runs the name servers of such a host.
func (b *Brokering) mayLookUp(p *tree.Process, paths []policy.Path, names []policy.Destination) bool {
	return slices.ContainsFunc(names, func(to policy.Destination) bool {
		return b.rulesOn(p, paths, to.Host) && b.of.rule(way{layer: policy.LayerDNS, brokering: policy.Brokered}, paths, to).Verdict == policy.Allow
	})
}

// vouchToBridge notes that a host is familiar to a keeper in a sandbox, which the bridge that carries its stream cannot tell.
func (b *Brokering) vouchToBridge(s *stream, paths []policy.Path, host string) (wait func()) {
	if !s.Foreign {
		return nil
	}
	isFamiliar, wait := b.isFamiliar(s, paths, host)
	if isFamiliar {
		b.of.decided[cause{host: host, allowed: true}] = true
	}
	return wait
}

// hasBridge reports whether the client carries its sandbox's connections to the broker.
func (b *Brokering) hasBridge() bool {
	for _, other := range b.of.gate.calls {
		if k := other.call; k.Kind == tree.Bridge && k.Agent == b.of.call.Agent && !k.HasEnded() {
			return true
		}
	}
	return false
}

// Dialed notes whose connection is on its way to the broker.
func (s *Steering) Dialed(by sensor.Process, socket sensor.Socket) {
	s.dials.Add(socket.From, dial{by, socket})
}

// Arrived says whose connection has reached the broker from an address. It says so once.
func (s *Steering) Arrived(from netip.AddrPort) (steered broker.Steered, ok bool) {
	d, _ := s.dials.Get(from)
	s.dials.Remove(from)
	c := s.gate.calls[d.by.Call]
	if c == nil || c.call.Agent.Terms == nil {
		return steered, false
	}
	isAtPort := func(port uint16) bool { return port == d.To.Port() && port != broker.HTTPSPort }
	isProxy := c.call.Kind == tree.Bridge || c.isProxy(d.To.Port(), append([]string{d.To.Addr().String()}, c.namesOf(d.To.Addr())...)...)
	for _, proxy := range proxiesIn(c.call.Agent.Env) { // its name may not have been looked up through the daemon
		isProxy = isProxy || isAtPort(portOf(proxy.Port()))
	}
	a := c.call.Agent
	return broker.Steered{Call: d.by.Call, Cookie: d.Cookie, To: d.To, Proxy: isProxy, Terms: a.Terms, Env: a.Env}, true
}

func (b *Brokering) streamOf(steered broker.Steered) *stream {
	s, _ := b.of.streams.Get(streamKey{steered.Cookie, steered.To})
	return s
}

// Open settles what becomes of a connection whose TLS asks for a name, or returns what to wait for before it is asked again.
func (b *Brokering) Open(steered broker.Steered, name string) (_ relay.Handling, wait Wait) {
	c, s := b.of, b.streamOf(steered)
	if b.Steer(); s == nil {
		return relay.Drop, wait
	}
	paths, terms := c.pathsOf(s), b.terms()
	s.brokered = brokered{opened: true}
	switch isHome := terms != nil && name != "" && terms.IsHome(name); {
	case !isHome && len(paths) == 0:
		s.brokered.unread = policy.UnreadEarly
	case !isHome && !b.rulesOn(s.process, paths, name):
	case b.whyUnread(s, name) != policy.NotBrokered:
		s.brokered.unread = b.whyUnread(s, name)
	case isHome:
		s.brokered.name = name
	default:
		var isFamiliar bool
		if isFamiliar, wait.Work = b.isFamiliar(s, paths, name); isFamiliar {
			s.brokered.unread = policy.UnreadEarly
		} else {
			s.brokered.name = name
		}
	}
	if wait.Work != nil {
		return relay.Drop, wait
	} else if s.brokered.name != "" {
		s.brokered.terms = terms
		return relay.Read, wait
	}
	// What has been let through so far was let through to the broker, and may not be to the server.
	allowed, work := c.ruleOnStream(s)
	if wait.Work = work; s.asked != nil {
		wait.Question, s.asked = s.asked.question.Done(), nil
	}
	if allowed || c.gate.tree.Observe {
		return relay.Pass, Wait{}
	}
	return relay.Drop, wait
}

// Wait is what must happen, without the lock, before a ruling can be made. The zero value is nothing.
type Wait struct {
	Work     func()
	Question <-chan struct{}
}

// isFamiliar reports whether a stream is a keeper's to its own registry or remote, which need not be read.
func (b *Brokering) isFamiliar(s *stream, paths []policy.Path, name string) (is bool, wait func()) {
	c, p := b.of, s.process
	to := c.proxied(p, name, broker.HTTPSPort)
	if slices.ContainsFunc(paths, func(p policy.Path) bool { return p.Carries }) || !to.Familiar && !c.call.RoleOf(p.Image).HasFamiliarHosts() {
		return false, nil
	}
	unread := way{layer: policy.LayerSocket, brokering: policy.UnreadRejected}
	outcome, _, wait := c.choose(p, paths, []policy.Destination{to}, unread.to)
	return outcome.Verdict == policy.Allow && outcome.To.Familiar, wait
}

// attemptOf returns what a stream's program is known by when it is run again. Behind a bridge that takes a call that is exposed.
func (b *Brokering) attemptOf(s *stream, name string) (_ attempt, ok bool) {
	c, img := b.of, s.process.Image
	words := append([]string{img.Exe, img.Cwd}, img.Argv...)
	if c.call.Kind == tree.Bridge {
		origin := c.gate.calls[c.exposure.Origin(s.process)]
		if origin == nil {
			return attempt{}, false
		}
		words = []string{origin.call.Agent.Cwd, origin.call.Record.Summary}
	}
	return sha256.Sum256(fmt.Appendf(nil, "%d %q %q", c.call.User.UID(), name, words)), true
}

// whyUnread says why a stream's program is known not to work with the broker at a host, if it is.
func (b *Brokering) whyUnread(s *stream, name string) policy.Brokering {
	img := s.process.Image
	if hasEnvironment := !img.Cut && img.Exe != "" && img.Above != nil; hasEnvironment && b.of.call.Kind != tree.Bridge && !b.terms().IsTrustedIn(img.Env) {
		return policy.UnreadRejected
	}
	key, _ := b.attemptOf(s, name)
	if why, _ := b.of.gate.Steering.attempts.Get(key); why > policy.Brokered {
		return why
	}
	return policy.NotBrokered
}

// CannotRead notes that a connection which was to be read has failed for want of trust, so that its program's next is not
// read. The person is asked now if that takes a yes, and the agent is told either way. isSure is false if it only hung up.
func (b *Brokering) CannotRead(steered broker.Steered, why policy.Brokering, isSure bool) {
	c, s := b.of, b.streamOf(steered)
	if s == nil || s.brokered.name == "" {
		return
	}
	p, name, attempts := s.process, s.brokered.name, c.gate.Steering.attempts
	key, isKnown := b.attemptOf(s, name)
	if before, _ := attempts.Get(key); before == policy.Brokered && !isSure {
		return
	}
	if isKnown {
		attempts.Add(key, why)
	}
	paths, to, by := c.pathsOf(s), c.proxied(p, name, broker.HTTPSPort), bySocket
	if b.rulesOn(p, paths, name) {
		by = way{layer: policy.LayerSocket, brokering: why}.to(to)
	}
	if outcome := c.rule(by, paths, to); outcome.Verdict != policy.Allow {
		c.enact(p, by, paths, outcome)
	} else if told := (cause{host: name, brokered: true}); !c.decided[told] && len(c.decided) < maxCauses {
		c.decided[told] = true
		var standIns []string
		if s.brokered.terms.IsHome(name) {
			standIns = s.brokered.terms.NamesAt(name)
		}
		c.call.Decide(graph.Decision{Layer: policy.LayerBroker, To: to, Ruling: policy.Unbrokered(c.call.NodeOf(p.Image).Label, to, why, standIns)})
	}
}

// Rule has the engine rule on a request, or returns what to wait for before it is asked again.
func (b *Brokering) Rule(steered broker.Steered, request *policy.Request) (_ broker.Verdict, wait Wait) {
	c, s := b.of, b.streamOf(steered)
	if s == nil || s.brokered.name == "" {
		return broker.Verdict{Refusal: "VIGIL no longer knows whose connection this is. Try again on a new one."}, wait
	}
	p, paths := s.process, c.pathsOf(s)
	if key, isKnown := b.attemptOf(s, s.brokered.name); isKnown {
		c.gate.Steering.attempts.Add(key, policy.Brokered)
	}
	if request.Packed {
		c.exposure.RelyOnCarriers()
	}
	to := []policy.Destination{c.proxied(p, s.brokered.name, broker.HTTPSPort)}
	outcome, by, work := c.choose(p, paths, to, way{layer: policy.LayerBroker, request: request}.to)
	if work != nil {
		return broker.Verdict{}, Wait{Work: work}
	}
	if outcome.Verdict != policy.Allow || len(paths)+len(request.Swapped) > 0 {
		outcome = c.enact(p, by, paths, outcome)
	}
	verdict := broker.Verdict{Redactions: outcome.Redactions, Approved: len(outcome.Excused) > 0}
	switch asked := c.asking.waitOf(outcome); {
	case c.gate.tree.Observe:
		return broker.Verdict{}, wait
	case asked != nil:
		wait.Question = asked.question.Done()
	case outcome.Verdict == policy.Allow, outcome.Verdict == policy.Rewrite:
	default:
		verdict = broker.Verdict{Refusal: b.refusal(outcome)}
	}
	return verdict, wait
}

// refusal words a denial for the program that made the request, which may show nothing else.
func (b *Brokering) refusal(o policy.Outcome) string {
	words := []string{"VIGIL refused this request.", b.of.call.Mask(o.Reason)}
	if stop, ok := b.of.call.StopAt(o.To.Name()); ok {
		return strings.Join(append(words, policy.Advice(stop.ID, stop.Ruling, stop.To)), " ")
	}
	return strings.Join(append(words, "`vigil log` has the decision."), " ")
}

// Sources returns those that the process behind a connection may have read.
func (b *Brokering) Sources(steered broker.Steered) (sources []policy.Source) {
	if s := b.streamOf(steered); s != nil {
		for _, path := range b.of.pathsOf(s) {
			sources = append(append(sources, path.Source), path.Also...)
		}
	}
	return sources
}

// Expose notes that the process behind a connection is handed what these secrets were exchanged for. It reports whether it could.
func (b *Brokering) Expose(steered broker.Steered, paths []policy.Path) bool {
	s := b.streamOf(steered)
	if s == nil || b.of.call.HasEnded() {
		return false
	}
	b.of.exposure.Expose(s.process, paths)
	b.of.call.Mark.Due = true
	return true
}
