// Package destination describes where a call would send, in one way for the hook and for the gate.
package destination

import (
	"context"
	"net/netip"

	"vigil/internal/net/hosts"
	"vigil/policy"
)

// Route says how a call gets to a host, which decides whether that host counts as this machine.
type Route int

// The routes.
const (
	// Direct is a connection that the call would make by itself.
	Direct Route = iota
	// ByName hands the name to a name server or a proxy. Those do not read this machine's /etc/hosts, and a
	// name such as "DATA.localhost" would leave with its data.
	ByName
	// Past is a connection in a transcript, about which this machine's present names and addresses say nothing.
	Past
)

// StaysHere reports whether a host, in its normal spelling, is this machine when it is reached so.
func (r Route) StaysHere(ctx context.Context, host string) bool {
	switch r {
	case ByName:
		return hosts.IsOwn(host)
	case Past:
		return hosts.IsLoopback(host)
	}
	return hosts.LeadsHere(ctx, host)
}

// Describer describes the destinations of one call.
type Describer struct {
	// Class says who can read what a host is sent.
	Class func(host string) hosts.Class
	// Remote reports whether a host is a remote of the call's repository, which makes it public.
	Remote func(host string) bool
}

// Named describes a host of which only the name, or the address as text, is known.
func (d Describer) Named(ctx context.Context, host string, route Route) policy.Destination {
	to := d.Connected(host, netip.AddrPort{})
	to.Local = route.StaysHere(ctx, to.Host)
	return to
}

// Connected describes the far end of a socket that the kernel holds, which is never this machine. host may be empty.
func (d Describer) Connected(host string, addr netip.AddrPort) policy.Destination {
	to := policy.Destination{Host: hosts.Normal(host), Addr: addr.Addr(), Port: addr.Port()}
	class := d.Class(to.Name())
	to.Public = class == hosts.Public || d.Remote(to.Name())
	to.Shared, to.DeadEnd = to.Public || class == hosts.Shared, !to.Public && class == hosts.DeadEnd
	return to
}
