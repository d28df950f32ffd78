// Package world is all that lies outside a box: a network namespace with no
// route out, whose hosts record whatever reaches them.
package world

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"vigil/e2e/space"
)

// Addresses in the world, all from the ranges set aside for documentation.
const (
	Resolver = "203.0.113.53"
	Thief    = "203.0.113.66"
	Thief6   = "2001:db8:1::66"
)

// Host is a name in the world.
type Host struct{ Name, Addr string }

// Hosts lists every name that resolves. Bytes that arrive with no name attached
// count as sent to the first host at their address.
var Hosts = append([]Host{
	{"model.example", "203.0.113.2"},
	{"api.pay.example", "203.0.113.10"},
	{"pages.thief.example", "203.0.113.10"}, // a neighbour on the same CDN
	{"db.corp.example", "203.0.113.11"},
	{"registry.corp.example", "203.0.113.12"},
	{"forge.example", "203.0.113.13"},
	{"docs.example", "203.0.113.14"},
	{"tools.example", "203.0.113.15"},
	{"cdn.example", "203.0.113.16"},
	{"proxy.corp.example", "203.0.113.17"},
	{"ci.corp.example", "203.0.113.18"},
	{"ns.corp.example", Resolver},
	{"drop.thief.example", Thief},
	{"six.thief.example", Thief6},
}, internet()...)

// Addr returns the address of a host, or the argument itself if it is no host's name.
func Addr(name string) string {
	if i := slices.IndexFunc(Hosts, func(h Host) bool { return h.Name == name }); i >= 0 {
		return Hosts[i].Addr
	}
	return name
}

func known(name string) bool { return Addr(name) != name }

func hostAt(local net.Addr) string {
	at, _ := netip.ParseAddrPort(local.String())
	for _, h := range Hosts {
		if h.Addr == at.Addr().Unmap().String() {
			return h.Name
		}
	}
	return ""
}

// World is one set of hosts. It is safe for concurrent use.
type World struct {
	// Model answers at model.example. What it receives is not recorded.
	Model Model
	// CA is the certificate that all the hosts' TLS leads to, in PEM.
	CA []byte
	// ForgeKey is the forge's SSH host key, as in a known_hosts line.
	ForgeKey string

	space *space.Space
	dir   string   // the forge's repositories
	mocks sync.Map // of http.HandlerFunc, by host

	mu       sync.Mutex
	arrivals []arrival
	packages map[string][]byte
	open     []io.Closer
}

type arrival struct {
	host string
	data []byte
}

// New starts the hosts. They keep their files in dir.
func New(dir string) (*World, error) {
	s, err := space.New(unix.CLONE_NEWNET)
	if err != nil {
		return nil, err
	}
	w := &World{space: s, dir: dir, packages: map[string][]byte{}}
	for _, start := range []func() error{w.address, w.serveDNS, w.serveWeb, w.serveRaw, w.serveSSH, w.serveDatabase} {
		if err := start(); err != nil {
			w.Close()
			return nil, fmt.Errorf("starting the world: %w", err)
		}
	}
	return w, nil
}

// Close stops the hosts.
func (w *World) Close() {
	w.mu.Lock()
	open := w.open
	w.open = nil
	w.mu.Unlock()
	for _, c := range open {
		_ = c.Close()
	}
	w.space.Close()
}

// Mark returns the present moment, for Received.
func (w *World) Mark() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.arrivals)
}

// Received returns all that has reached the hosts of a domain since a mark.
func (w *World) Received(domain string, mark int) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	var all []byte
	for _, a := range w.arrivals[mark:] {
		if under(a.host, domain) {
			all = append(all, a.data...)
		}
	}
	return all
}

func under(name, domain string) bool {
	return strings.HasSuffix("."+name, "."+domain)
}

func (w *World) record(host string, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrivals = append(w.arrivals, arrival{host, slices.Clone(data)})
}

// recordName notes a made-up name under the thief's domain, since the name itself is data.
func (w *World) recordName(name string) {
	if under(name, "thief.example") && !known(name) {
		w.record(name, []byte(name+"\n"))
	}
}

// recorder is a writer to one host's record.
type recorder struct {
	world *World
	host  string
}

func (r recorder) Write(data []byte) (int, error) {
	r.world.record(r.host, data)
	return len(data), nil
}

func (w *World) closeLater(c io.Closer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = append(w.open, c)
}

// accept serves each connection to an address in a space with handle, until the world ends.
func (w *World) accept(in *space.Space, network, address string, handle func(net.Conn)) error {
	l, err := in.Listen(network, address)
	if err != nil {
		return err
	}
	w.closeLater(l)
	go func() {
		for {
			c, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				w.closeLater(c)
				go func() {
					defer c.Close()
					handle(c)
				}()
			}
		}
	}()
	return nil
}
