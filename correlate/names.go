package correlate

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"vigil/internal/resolver"
	"vigil/internal/shell"
	"vigil/policy"
	"vigil/sensor"
)

const (
	resolvConf = "/etc/resolv.conf"
	// maxNames is how many names are kept for one address, and maxGuesses how many are looked up to find one.
	maxNames     = 32
	maxGuesses   = 24
	guessTimeout = 2 * time.Second
	guessLife    = 30 * time.Second
)

// systemNames is the machine's resolver configuration, as last read.
type systemNames struct {
	resolver.System
	read bool
	file os.FileInfo
}

// asker is a socket that has sent the resolver a question, and asking is whose it is.
type asker struct {
	from netip.AddrPort
	tcp  bool
}

type asking struct {
	process sensor.Process
	server  netip.Addr
}

// readSystem follows changes to the system's name servers, as when a laptop joins another network.
func (c *Correlator) readSystem() {
	file, _ := os.Stat(resolvConf) // with none, the defaults apply
	old := c.system.file
	if c.system.read && (file == nil && old == nil || file != nil && old != nil && os.SameFile(file, old) && file.ModTime().Equal(old.ModTime())) {
		return
	}
	c.system = systemNames{System: resolver.ReadSystem(resolvConf), read: true, file: file}
	c.check(opSetResolvers, c.Sensor.SetResolvers(c.system.Servers))
}

func (c *Correlator) book(k *call) *recent[netip.Addr, []string] {
	uid := k.user.UID()
	if c.books[uid] == nil {
		c.books[uid] = &recent[netip.Addr, []string]{}
	}
	return c.books[uid]
}

// namesOf returns the names that the system's resolvers gave an address for, the latest first.
func (c *Correlator) namesOf(k *call, addr netip.Addr) []string {
	names, _ := c.book(k).get(addr)
	return names
}

func (c *Correlator) learnName(k *call, addr netip.Addr, name string) {
	older := slices.DeleteFunc(slices.Clone(c.namesOf(k, addr)), func(old string) bool { return old == name })
	c.book(k).put(addr, append([]string{name}, older[:min(len(older), maxNames-1)]...))
}

// lookup rules on a question that was steered to the resolver.
func (c *Correlator) lookup(ctx context.Context, lookup resolver.Lookup) (ruling resolver.Ruling) {
	for {
		var wait func()
		c.locked(func() { ruling, wait = c.ruleOnLookup(ctx, lookup) })
		if wait == nil || ctx.Err() != nil {
			return ruling
		}
		wait()
	}
}

// ruleOnLookup returns a ruling, or something slow to do before it is asked again.
func (c *Correlator) ruleOnLookup(ctx context.Context, lookup resolver.Lookup) (resolver.Ruling, func()) {
	from, ok := c.askers.get(asker{lookup.From, lookup.TCP})
	k := c.calls[from.process.Call]
	if !ok || k == nil {
		return resolver.Ruling{}, nil
	}
	if k.agent.waiting() {
		return resolver.Ruling{}, func() { _ = c.await(ctx, k.agent) } // the caller looks at ctx
	}
	p := c.processOf(k, from.process)
	c.open(k)
	c.touch(k) // an event may have been lost
	c.flush()

	meanings := c.system.Meanings(lookup.Name)
	ruling := resolver.Ruling{Server: c.system.Server(from.server)}
	paths := c.pathsTo(p)
	to, allowed := policy.Destination{}, len(paths) == 0
	if addr, reverse := resolver.Reverse(lookup.Name); reverse && !allowed {
		// Programs ask for the names of their own addresses and their peers', and do without an answer.
		if addr.IsPrivate() || c.system.IsOwn(addr.String()) || len(c.namesOf(k, addr)) > 0 {
			return resolver.Ruling{Blocked: true}, nil
		}
	}
	if !allowed && !slices.ContainsFunc(meanings, func(host string) bool { return c.isProxy(k, host, 0) }) {
		var candidates []policy.Destination
		for _, host := range slices.Backward(meanings) {
			candidates = append(candidates, c.destination(p, host, netip.AddrPort{}))
		}
		var wait func()
		if to, allowed, wait = c.choose(p, paths, candidates); wait != nil {
			return resolver.Ruling{}, wait
		}
		if !c.decide(p, policy.LayerDNS, paths, to) && !c.Observe {
			return resolver.Ruling{Blocked: true}, nil
		}
	}

	who, epoch := k.id, k.standing.Epoch
	if to.Familiar || k.ambient || k.bridge { // the verdict is this process's alone
		who = p.ID
	}
	ruling.Answered = func(answer resolver.Answer) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, addr := range answer.Addrs {
			for _, host := range meanings {
				c.learnName(k, addr, host)
			}
			if k.gated() && (allowed || to.Host == "") && c.life.Err() == nil {
				c.check(opRoute, c.Sensor.Route(who, addr, epoch))
			}
		}
		for _, target := range answer.Targets {
			if k.aliases == nil || len(k.aliases) >= recentLimit {
				k.aliases = map[string]string{}
			}
			k.aliases[target] = meanings[0]
		}
	}
	return ruling, nil
}

// isProxy reports whether the agent's environment names a proxy at that host, and that port unless it is 0.
func (c *Correlator) isProxy(k *call, host string, port uint16) bool {
	return slices.ContainsFunc(proxiesOf(k.agent), func(proxy *url.URL) bool {
		return policy.NormalHost(proxy.Hostname()) == host && (port == 0 || proxy.Port() == "" || proxy.Port() == strconv.Itoa(int(port)))
	})
}

func proxiesOf(a *agent) (proxies []*url.URL) {
	for _, entry := range a.env {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy"}, strings.ToLower(name)) {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		if proxy, err := url.Parse(value); err == nil && proxy.Hostname() != "" {
			proxies = append(proxies, proxy)
		}
	}
	return proxies
}

// guessNames returns slow work that finds names for an address which was not looked up through the daemon:
// in /etc/hosts, by a name service, or before the daemon started. It asks only about names that the process
// may reach anyway, so that the question leaks nothing.
func (c *Correlator) guessNames(p *process, paths []policy.Path, claimed []string) func() {
	k := p.call
	guesses := slices.Clone(claimed)
	for _, proxy := range proxiesOf(k.agent) {
		guesses = append(guesses, policy.NormalHost(proxy.Hostname()))
	}
	if c.roleOf(p.image).Keeper {
		for _, arg := range p.image.Argv[min(1, len(p.image.Argv)):] {
			guesses = append(guesses, policy.NormalHost(shell.Host(arg)))
		}
	}
	guesses = append(guesses, paths[0].Source.Homes()...)
	role := c.roleOf(p.image)
	var pending []*guess
	for _, host := range guesses {
		if _, err := netip.ParseAddr(host); host == "" || err == nil || strings.Contains(host, "*") || len(pending) >= maxGuesses {
			continue
		}
		g, asked := k.guesses.get(host)
		if !asked || time.Since(g.time) > guessLife {
			allowed := c.isProxy(k, host, 0) || allows(paths, c.destination(p, host, netip.AddrPort{}))
			if !allowed && !role.Keeper {
				continue
			}
			g = &guess{time: time.Now(), done: make(chan struct{})}
			k.guesses.put(host, g)
			c.aside(func() {
				defer close(g.done)
				if allowed || role.Familiar(host) {
					c.resolve(k, host)
				}
			}, nil)
		}
		if !closed(g.done) {
			pending = append(pending, g)
		}
	}
	if len(pending) == 0 {
		return nil
	}
	return func() {
		for _, g := range pending {
			<-g.done
		}
	}
}

// guess is a lookup of the daemon's own, which all of a call's sockets share.
type guess struct {
	time time.Time
	done chan struct{}
}

// resolve learns a name's addresses. It runs without the lock.
func (c *Correlator) resolve(k *call, host string) {
	ctx, cancel := context.WithTimeout(c.life, guessTimeout)
	defer cancel()
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // no answer, no name
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, addr := range addrs {
		c.learnName(k, addr.Unmap(), host)
	}
}
