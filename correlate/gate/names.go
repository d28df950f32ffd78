package gate

import (
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"vigil/correlate/tree"
	"vigil/internal/net/hosts"
	"vigil/policy"
)

const (
	// maxNames is how many names are kept for one address, and maxGuesses how many are looked up to find one.
	maxNames     = 32
	maxGuesses   = 24
	guessTimeout = 2 * time.Second
	guessLife    = 30 * time.Second
)

// namesOf returns the names that the system's resolvers gave an address for, the latest first.
func (c *Call) namesOf(addr netip.Addr) (names []string) {
	if known := c.gate.names[c.call.User.UID()]; known != nil {
		names, _ = known.Get(addr)
	}
	return names
}

func (c *Call) learnNames(addr netip.Addr, hosts ...string) {
	uid, names := c.call.User.UID(), c.namesOf(addr)
	for _, host := range hosts {
		older := slices.DeleteFunc(slices.Clone(names), func(old string) bool { return old == host })
		names = append([]string{host}, older[:min(len(older), maxNames-1)]...)
	}
	if c.gate.names[uid] == nil {
		c.gate.names[uid] = newCache[netip.Addr, []string]()
	}
	c.gate.names[uid].Add(addr, names)
}

// isProxy reports whether the agent's environment names a proxy at one of the hosts, and at the port unless that is 0.
func (c *Call) isProxy(port uint16, names ...string) bool {
	return slices.ContainsFunc(proxiesIn(c.call.Agent.Env), func(proxy *url.URL) bool {
		samePort := port == 0 || proxy.Port() == "" || proxy.Port() == strconv.Itoa(int(port))
		return samePort && slices.Contains(names, hosts.Normal(proxy.Hostname()))
	})
}

func proxiesIn(env []string) (proxies []*url.URL) {
	for _, entry := range env {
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

// guess is a lookup of the daemon's own, which all of a call's sockets share.
type guess struct {
	time time.Time
	done chan struct{}
}

// guessNames returns slow work that finds names for an address which was not looked up through the daemon:
// in /etc/hosts, by a name service, or before the daemon started. It asks only about names that the process
// may reach anyway, so that the question leaks nothing.
func (c *Call) guessNames(p *tree.Process, paths []policy.Path, claimed []string) func() {
	names := slices.Clone(claimed)
	for _, proxy := range proxiesIn(c.call.Agent.Env) {
		names = append(names, hosts.Normal(proxy.Hostname()))
	}
	if c.call.RoleOf(p.Image).Keeper {
		for _, arg := range p.Image.Argv[min(1, len(p.Image.Argv)):] {
			names = append(names, hosts.Normal(hosts.Of(arg)))
		}
	}
	var pending []*guess
	for _, host := range append(names, paths[0].Source.Reach()...) {
		_, notAddress := netip.ParseAddr(host)
		if host == "" || notAddress == nil || strings.Contains(host, "*") || len(pending) >= maxGuesses {
			continue
		}
		if g := c.guess(p, paths, host); g != nil {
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

// guess starts to look a name up, if the process may reach it. It returns the lookup while that is under way.
func (c *Call) guess(p *tree.Process, paths []policy.Path, host string) *guess {
	if g, asked := c.guesses.Get(host); asked && time.Since(g.time) <= guessLife {
		select {
		case <-g.done:
			return nil
		default:
			return g
		}
	}
	role, t := c.call.RoleOf(p.Image), c.gate.tree
	allowed := c.isProxy(0, host) || c.Brokering.rulesOn(p, paths, host) || c.allows(paths, c.destination(p, host, netip.AddrPort{}))
	if !allowed && !role.HasFamiliarHosts() || t.Group.Stopped() {
		return nil
	}
	g := &guess{time: time.Now(), done: make(chan struct{})}
	c.guesses.Add(host, g)
	t.Group.Go(func() {
		defer close(g.done)
		if !allowed && !role.Familiar(host) {
			return
		}
		ctx, cancel := context.WithTimeout(t.Life, guessTimeout)
		defer cancel()
		addrs := c.gate.Resolve(ctx, host)
		t.Group.Lock()
		defer t.Group.Unlock()
		for _, addr := range addrs {
			c.learnNames(addr.Unmap(), host)
		}
	})
	return g
}
