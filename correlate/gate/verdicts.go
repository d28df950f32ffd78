package gate

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"vigil/correlate/destination"
	"vigil/correlate/tree"
	"vigil/graph"
	"vigil/internal/net/hosts"
	"vigil/policy"
)

const (
	// maxAllowed and maxCauses bound the different causes that are recorded for one call: those that are
	// allowed, and all. Later ones are ruled on all the same.
	maxAllowed, maxCauses = 128, 256
	// remoteLife is how long a call goes by what the repository's configuration said of a host.
	remoteLife = 5 * time.Second
)

// cause is what makes one decision: a call that tries the same thing again gets no second.
type cause struct {
	host    string
	allowed bool
	// brokered is set for an allowed request, which says nothing of another, and for a connection that the broker has failed.
	brokered bool
	script   *tree.InstallScript // of a denial, so that each package is named
}

// way is how data would leave.
type way struct {
	layer policy.Layer
	// brokering and request are for a shared host. host is that host, of which an outcome may name only one part.
	brokering policy.Brokering
	request   *policy.Request
	host      policy.Destination
}

// The ways that the broker has no part in.
var (
	bySocket = way{layer: policy.LayerSocket}
	byLookup = way{layer: policy.LayerDNS}
)

// to returns the way as it leads to one host.
func (w way) to(host policy.Destination) way {
	w.host = host
	return w
}

// remote says whether a host was a remote of the call's repository at a time.
type remote struct {
	is   bool
	time time.Time
}

// destination describes a host, an address, or both, as one process sees it.
func (c *Call) destination(p *tree.Process, host string, addr netip.AddrPort) policy.Destination {
	host = hosts.Normal(host)
	describer := destination.Describer{Class: c.gate.Class, Remote: c.isRemote}
	var to policy.Destination
	if addr.Addr().IsValid() {
		to = describer.Connected(host, addr)
	} else {
		to = describer.Named(c.gate.tree.Life, host, destination.ByName)
	}
	// The call whose connection a bridge carries has been ruled on already, with its own keeper.
	origin := c.gate.calls[c.exposure.Origin(p)]
	to.Familiar = p.Image.Trust.Familiar[to.Name()] || origin != nil && origin.decided[cause{host: to.Name(), allowed: true}]
	return to
}

// namesFor describes a host under its own name, and then under that of which it is an alias, if any.
func (c *Call) namesFor(p *tree.Process, host string, addr netip.AddrPort) []policy.Destination {
	names := []policy.Destination{c.destination(p, host, addr)}
	if asked, ok := c.aliases.Get(hosts.Normal(host)); ok {
		names = append(names, c.destination(p, asked, addr))
	}
	return names
}

// proxied describes a host that a proxy is asked for.
func (c *Call) proxied(p *tree.Process, host string, port uint16) policy.Destination {
	to := c.destination(p, host, netip.AddrPort{})
	to.Port = port
	return to
}

func (c *Call) isRemote(host string) bool {
	known, _ := c.remotes.Get(host)
	if time.Since(known.time) > remoteLife {
		uid, cwd := c.call.Agent.UID, c.call.Agent.Cwd
		c.call.FileWork(func() { known = remote{c.gate.Remote(uid, cwd, host), time.Now()} })
		c.remotes.Add(host, known)
	}
	return known.is
}

// sameSite reports whether a service's record points into the domain of the host that was asked about.
func sameSite(asked, target string) bool {
	_, domain, _ := strings.Cut(asked, ".")
	return hosts.Match("*."+asked, target) || hosts.Match("*."+domain, target)
}

// pathsTo returns every way from a source to a process.
func (c *Call) pathsTo(p *tree.Process) []policy.Path { return c.withApprovals(c.exposure.PathsTo(p)) }

// withApprovals gives each source the approvals and the project that it has now, and the hosts for which the call has spent an approval.
func (c *Call) withApprovals(paths []policy.Path) []policy.Path {
	for i := range paths {
		path := &paths[i]
		path.Source, path.Also = c.approved(path.Source), slices.Clone(path.Also)
		for j, other := range path.Also {
			path.Also[j] = c.approved(other)
		}
	}
	return paths
}

func (c *Call) approved(source policy.Source) policy.Source {
	if source.Kind() == policy.SourceBound {
		return source
	}
	now := c.call.User.Source(source.ID)
	source.Approved, source.Project, source.ProjectHosts = slices.Clip(now.Approved), now.Project, now.ProjectHosts
	for host, sources := range c.granted {
		if slices.Contains(sources, source.ID) {
			source.Approved = append(source.Approved, host)
		}
	}
	return source
}

// rule asks the engine. Nothing else says whether a way out is allowed.
func (c *Call) rule(by way, paths []policy.Path, to policy.Destination) policy.Outcome {
	if to.IsNarrowed() && by.host.Host != "" {
		to = by.host
	}
	facts := policy.Facts{Layer: by.layer, Paths: paths, To: []policy.Destination{to}, Brokering: by.brokering, Request: by.request}
	if c.gate.Workplace != nil {
		facts.Here = c.gate.Workplace(c.call.Agent.UID, c.call.Agent.Cwd)
	}
	return policy.Decide(facts)
}

func (c *Call) allows(paths []policy.Path, to policy.Destination) bool {
	return c.rule(bySocket, paths, to).Verdict == policy.Allow
}

// choose has the engine rule on several names for one destination. It returns the outcome for the first that is allowed,
// or else for the first of all, with its way. If that turns on whether a host is familiar, it returns slow work that finds
// out, to be done without the lock.
func (c *Call) choose(
	p *tree.Process, paths []policy.Path, names []policy.Destination, wayTo func(policy.Destination) way,
) (first policy.Outcome, firstWay way, wait func()) {
	for i, to := range names {
		by := wayTo(to)
		outcome := c.rule(by, paths, to)
		if outcome.Verdict == policy.Allow {
			if to.Familiar {
				c.exposure.RelyOnCarriers()
			}
			return outcome, by, nil
		}
		if i == 0 {
			first, firstWay = outcome, by
		}
	}
	trust := &p.Image.Trust
	for _, to := range names {
		host := to.Name()
		to.Familiar = true
		if _, asked := trust.Familiar[host]; asked || c.rule(wayTo(to), paths, to).Verdict != policy.Allow || !c.call.RoleOf(p.Image).HasFamiliarHosts() {
			continue
		}
		role := c.call.RoleOf(p.Image)
		return first, firstWay, func() {
			familiar := role.Familiar(host)
			c.gate.tree.Group.Lock()
			defer c.gate.tree.Group.Unlock()
			trust.NoteFamiliar(host, familiar)
		}
	}
	return first, firstWay, nil
}

// decide has the engine rule on a way out, and enacts that.
func (c *Call) decide(p *tree.Process, by way, paths []policy.Path, to policy.Destination) policy.Outcome {
	return c.enact(p, by, paths, c.rule(by, paths, to))
}

// enact spends the approvals that an outcome rests on, asks a person where that can help, records the decision, and returns
// the outcome that stands. Its verdict is Ask while a question is open. Whatever cannot wait for that takes it as a denial.
func (c *Call) enact(p *tree.Process, by way, paths []policy.Path, outcome policy.Outcome) policy.Outcome {
	k, to := c.call, outcome.To
	if outcome.Verdict == policy.Allow && len(outcome.Approved) > 0 {
		if by.layer != policy.LayerDNS || c.asking.allowed[to.Name()] == nil { // a lookup that waited may have nobody behind it
			c.spendApprovals(outcome.Approved, append(outcome.Excused, to))
		}
		outcome = c.rule(by, c.withApprovals(paths), to) // another call may have spent one first
	}
	// A yes for one kind of request to a shared host can bring out the next obstacle.
	for last := (policy.Destination{}); outcome.To != last && c.gate.Questions != nil && !c.gate.tree.Observe && c.isAskable(outcome); {
		last = outcome.To
		if outcome = c.asking.ask(p, by, paths, outcome); outcome.Verdict == policy.Ask {
			return outcome
		}
	}
	key, room := causeOf(p, outcome), maxCauses
	if key.allowed {
		if room = maxAllowed; by.layer != policy.LayerDNS && !p.Gone {
			for _, approved := range append(outcome.Excused, to) {
				c.asking.wentThrough(approved.Name())
			}
		}
	} else if c.decided[key] {
		k.StoppedAgain(key.host)
	}
	if !c.decided[key] && len(c.decided) < room && !to.Local {
		c.decided[key] = true
		k.Decide(c.decisionOf(p, by, paths, outcome))
	}
	return outcome
}

func causeOf(p *tree.Process, outcome policy.Outcome) cause {
	if outcome.Verdict == policy.Allow {
		return cause{host: outcome.To.Name(), allowed: true, brokered: outcome.Rule == policy.RuleOwnAccount}
	}
	return cause{host: outcome.To.Name(), script: p.Image.Install}
}

// decisionOf makes an outcome fit to record. For a denial it lets go of the lock.
func (c *Call) decisionOf(p *tree.Process, by way, paths []policy.Path, outcome policy.Outcome) graph.Decision {
	k, to := c.call, outcome.To
	outcome.RuleSet = c.gate.RuleSet(k.User.UID())
	if outcome.Verdict == policy.Allow {
		c.asking.credit(&outcome)
		outcome.Network = policy.Network{}
		return graph.Decision{Layer: by.layer, To: to, Ruling: outcome.Ruling}
	}
	ruling := outcome.Ruling
	// A name can be the very secret, in a spelling of the call's choice.
	if shown := k.Mask(to.Host); shown != to.Host {
		to.Host, by.host.Host = shown, k.Mask(by.host.Host)
		ruling = c.rule(by, paths, to).Ruling
		ruling.RuleSet = outcome.RuleSet
	}
	if by.request != nil { // it quotes the request
		ruling.Reason = k.Mask(ruling.Reason)
	}
	if refusal := k.RoleOf(p.Image).Refusal; refusal != "" {
		ruling.Reason += " " + k.Mask(refusal)
	}
	ruling.Reason += p.Image.Install.Blame()
	k.FileWork(func() {
		ruling.Network.NoteGone(func(path string) bool { _, _, err := k.Agent.Files.Stat(path); return err != nil })
	})
	return graph.Decision{Layer: by.layer, To: to, Ruling: ruling.Answered(outcome.Asked)}
}

// spendApprovals uses up single-use approvals. The call that spends one keeps it, since one connection takes
// several rulings.
func (c *Call) spendApprovals(sources []string, approved []policy.Destination) {
	var names []string
	for _, to := range approved {
		names = append(names, to.Name(), to.Addr.String())
	}
	for _, host := range names {
		var spent bool
		if c.call.Queue.Unlocked(func() { spent = c.call.User.UseApprovals(sources, host) }); spent {
			c.granted[host] = append(c.granted[host], sources...)
		}
	}
}

// Relay rules on what a process has handed to a local program that will pass it on, as if it
// connected to that host itself. It returns why not, or nothing.
func (c *Call) Relay(p *tree.Process, host string, port uint16) (refusal string) {
	paths, to := c.pathsTo(p), c.proxied(p, host, port)
	if len(paths) == 0 {
		return ""
	}
	if outcome := c.decide(p, bySocket, paths, to); outcome.Verdict != policy.Allow {
		return outcome.Reason + " `vigil log` has the decision."
	}
	return ""
}
