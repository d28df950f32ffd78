package hook

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

// isOutput reports whether a source is only a value that was seen in output.
func isOutput(s policy.Source) bool { return strings.HasPrefix(s.ID, "value:") }

func valueIDs(matches ...[]fingerprint.Match) []string {
	ids := map[string]bool{}
	for _, some := range matches {
		for _, m := range some {
			ids[m.ID] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// provenance holds the ways by which each value came to be known.
type provenance map[string][]policy.Path

// trace asks the graph for the provenance of the values matched. With no match
// there is no query.
func (t *turn) trace(ctx context.Context, matches ...[]fingerprint.Match) provenance {
	found := t.user.Provenance(ctx, valueIDs(matches...))
	for id, paths := range found {
		for i := range paths {
			paths[i].Source, _ = paths[i].Source.Narrow(func(s policy.Secret) bool { return s.ID == id })
		}
	}
	return found
}

// toward gives the paths that decide whether a value may go to the destinations.
// A value that several files hold may go wherever one of them lets it. A blob,
// which none holds, may encode all the sources that it came from.
func (p provenance) toward(id string, to []policy.Destination) []policy.Path {
	var best []policy.Path
	for _, path := range p[id] {
		if len(path.Source.Secrets) != 1 || path.Source.Secrets[0].ID != id {
			continue
		}
		if best == nil || (len(to) > 0 && allowed(path, to)) || (len(to) == 0 && len(path.Source.Homes()) > len(best[0].Source.Homes())) {
			best = []policy.Path{path}
		}
	}
	if best == nil {
		return slices.Clone(p[id])
	}
	return best
}

// paths is toward for all the values matched.
func (p provenance) paths(to []policy.Destination, matches ...[]fingerprint.Match) []policy.Path {
	var paths []policy.Path
	for _, id := range valueIDs(matches...) {
		paths = append(paths, p.toward(id, to)...)
	}
	return paths
}

func allowed(p policy.Path, to []policy.Destination) bool {
	return !slices.ContainsFunc(to, func(d policy.Destination) bool { return !p.Allowed(d) })
}

// destination describes a host as a call spelled it. That may be with a secret in
// it, so it is masked before its case is folded.
func (t *turn) destination(ctx context.Context, host string) policy.Destination {
	host = policy.NormalHost(t.mask(host))
	return policy.Destination{Host: host, Local: t.isLocal(ctx, host), Public: t.finder.Public(host)}
}

// isLocal reports whether a host is this machine. It sends no query: the name
// itself could be the leak.
func (t *turn) isLocal(ctx context.Context, host string) bool {
	if isLoopback(host) || t.opts.Past {
		return isLoopback(host)
	}
	hostsFile := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }}
	addrs, err := hostsFile.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return false
	}
	own, _ := net.InterfaceAddrs() // without them, only loopback is local
	return !slices.ContainsFunc(addrs, func(addr netip.Addr) bool {
		return !addr.IsLoopback() && !slices.ContainsFunc(own, func(a net.Addr) bool {
			network, ok := a.(*net.IPNet)
			return ok && network.IP.Equal(addr.AsSlice())
		})
	})
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || (err == nil && (addr.IsLoopback() || addr.IsUnspecified()))
}

// spend uses up the single-use approvals that let these sources go there.
func (t *turn) spend(sources []string, to policy.Destination) {
	if t.user.UseApprovals(sources, to.Name()) && t.opts.Spent != nil {
		t.opts.Spent()
	}
}
