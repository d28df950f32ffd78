// Package loopback serves HTTP to this machine alone.
package loopback

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// IsHost reports whether a host is "localhost" or a loopback address. Other ways to reach this machine do not count: to
// listen on 0.0.0.0 is to listen everywhere, and a name server may be asked for a name below "localhost".
func IsHost(host string) bool {
	addr, _ := netip.ParseAddr(host) // the zero address is no loopback
	return strings.EqualFold(host, "localhost") || addr.IsLoopback()
}

// CheckAddress refuses anything but a loopback host with a port.
func CheckAddress(address string) error {
	if host, _, err := net.SplitHostPort(address); err != nil || !IsHost(host) {
		return fmt.Errorf("%q is no loopback address with a port, such as 127.0.0.1:7878", address)
	}
	return nil
}

// Listen opens an address, which must be on loopback.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	if err := CheckAddress(address); err != nil {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

// NewServer returns a server that gives handler the requests for a loopback host, and refuse all others. A web page can
// point a name of its own at loopback, and its browser would then let it read the answers. Any port will do, since a
// forwarded one may differ.
func NewServer(handler http.Handler, refuse http.HandlerFunc) *http.Server {
	check := func(w http.ResponseWriter, r *http.Request) {
		if IsHost((&url.URL{Host: r.Host}).Hostname()) {
			handler.ServeHTTP(w, r)
		} else {
			w.Header().Set("Connection", "close")
			refuse(w, r)
		}
	}
	return &http.Server{Handler: http.HandlerFunc(check), ReadHeaderTimeout: 5 * time.Second, MaxHeaderBytes: 64 << 10}
}
