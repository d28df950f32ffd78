package hosts

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// IsLoopback reports whether a normal host stands for the local machine on every machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}

// IsOwn reports whether a normal host is "localhost", this machine's name or one of its addresses. No other name
// counts, so it holds even where a name server or a proxy is given the name.
func IsOwn(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return isOwnAddress(addr)
	}
	name, _ := os.Hostname() // with none, only "localhost" is left
	name = strings.ToLower(name)
	short, _, _ := strings.Cut(name, ".")
	return host != "" && (host == "localhost" || host == name || host == short)
}

// LeadsHere reports whether a program that connects to a normal host reaches this machine. It reads /etc/hosts,
// and sends no query: the name itself could be the leak.
func LeadsHere(ctx context.Context, host string) bool {
	if IsLoopback(host) {
		return true
	}
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	hostsFile := net.Resolver{PreferGo: true, Dial: refuse}
	addrs, err := hostsFile.LookupNetIP(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return !isOwnAddress(addr) })
}

func isOwnAddress(addr netip.Addr) bool {
	if addr = addr.Unmap(); addr.IsLoopback() || addr.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs() // without them, only loopback is local
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == addr
	})
}
