// Package broker stands between a call and a service that anyone can join. It ends the call's TLS, so that a request passes
// only if the service will take it as the user's own, and it swaps stand-ins for their secrets.
//
// This is the daemon's side: the authority, the listener that the kernel steers connections to, and the knowledge of whose a
// credential is. Each user's traffic is parsed by a [relay] that runs as that user.
package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"vigil/graph"
	"vigil/internal/net/broker/relay"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

// HTTPSPort is where shared hosts are brokered.
const HTTPSPort = 443

// User is what the broker needs of a user's working set.
type User interface {
	Index() *fingerprint.Index
	PathsOf(valueID string) []policy.Path
	Placement(sourceID string) graph.Placement
}

// Parts are what a Broker works with.
type Parts struct {
	// Dir is a folder of its own, for the authority's key and the bundles. It should be in memory, where no backup looks.
	Dir    string
	Finder *detect.Finder
	Users  func(uid uint32) User
	// SecretsIn reads the secrets that a file holds now.
	SecretsIn func(uid uint32, path string) []detect.Found
	// Resolve looks a name up for the daemon itself.
	Resolve func(ctx context.Context, host string) []netip.Addr
	// CallServes reports whether a call has a socket at a TCP port of this machine.
	CallServes func(port uint16) (bool, error)
}

// Steered is a connection that the kernel has steered to the broker.
type Steered struct {
	Call, Cookie uint64
	// To is where the call meant to connect. Proxy is set if a proxy is there.
	To    netip.AddrPort
	Proxy bool
	Terms *Terms
	// Env is its agent's environment.
	Env []string
}

// Verdict is the engine's on a request.
type Verdict struct {
	// Refusal, if set, says why not, and what to do.
	Refusal string
	// Redactions are the IDs of the holdings to take out.
	Redactions []int
	// Approved is set if it passes because a person has approved its credential.
	Approved bool
}

// Gate is the correlator, as the broker uses it. Each method sees all that the call has done so far.
type Gate interface {
	// Arrived says whose connection comes from an address.
	Arrived(from netip.AddrPort) (Steered, bool)
	// Open settles what becomes of a connection, once its start is known.
	Open(ctx context.Context, s Steered, serverName string) relay.Handling
	// Rule has the engine rule on a request, and waits while a person is asked.
	Rule(ctx context.Context, s Steered, r policy.Request) Verdict
	// CannotRead notes why the connection's program cannot be brokered. isSure is false if it has only hung up unheard.
	CannotRead(ctx context.Context, s Steered, why policy.Brokering, isSure bool)
	// Sources returns those that the connection's process may have read.
	Sources(ctx context.Context, s Steered) []policy.Source
	// Expose notes that the process is being handed a real credential, which it got with these secrets.
	Expose(ctx context.Context, s Steered, paths []policy.Path) error
}

// Broker is safe for concurrent use.
type Broker struct {
	// Port is where it listens on the loopback addresses.
	Port uint16
	// System are the files for an environment that names no authorities of its own.
	System Files

	parts     Parts
	authority *authority
	listeners []*net.TCPListener
	workers   workers
	proofs    *proofs
}

// Open loads or makes the authority, and listens. The caller closes the broker.
func Open(parts Parts) (_ *Broker, err error) {
	b := &Broker{parts: parts, proofs: newProofs()}
	b.workers.byUser = map[uint32]*worker{}
	if err := errors.Join(os.MkdirAll(parts.Dir, 0o755), os.Chmod(parts.Dir, 0o755)); err != nil {
		return nil, err
	}
	if b.authority, err = openAuthority(parts.Dir); err != nil {
		return nil, fmt.Errorf("open the broker's authority: %w", err)
	}
	if b.System, err = b.writeFiles(systemName, b.readRoots(uint32(os.Geteuid()), Authorities{})); err != nil {
		return nil, err
	}
	for range 20 { // a port that is free for one family may not be for the other
		if err = b.listen(); err == nil {
			return b, nil
		}
		b.Close()
	}
	return nil, fmt.Errorf("listen for the broker on the loopback address: %w", err)
}

func (b *Broker) listen() error {
	b.Port, b.listeners = 0, nil
	for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, b.Port)))
		if addr.Is6() && (errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)) {
			return nil // a machine without IPv6
		} else if err != nil {
			return err
		}
		b.Port, b.listeners = addressOf(listener.Addr()).Port(), append(b.listeners, listener)
	}
	return nil
}

func addressOf(addr net.Addr) netip.AddrPort {
	full := addr.(*net.TCPAddr).AddrPort() //nolint:forcetypeassert // the broker has only TCP
	return netip.AddrPortFrom(full.Addr().Unmap(), full.Port())
}

// Serve hands each steered connection to its user's worker, until the broker is closed. Any other is dropped.
func (b *Broker) Serve(gate Gate) {
	var serving sync.WaitGroup
	for _, listener := range b.listeners {
		serving.Go(func() {
			for {
				conn, err := listener.AcceptTCP()
				if errors.Is(err, net.ErrClosed) {
					return
				} else if err != nil { // no descriptor is free
					time.Sleep(100 * time.Millisecond)
					continue
				}
				serving.Go(func() { b.admit(gate, conn) })
			}
		})
	}
	serving.Wait()
}

func (b *Broker) admit(gate Gate, conn *net.TCPConn) {
	defer conn.Close()
	if steered, ok := gate.Arrived(addressOf(conn.RemoteAddr())); !ok || b.workers.hand(b, gate, steered, conn) != nil {
		_ = conn.SetLinger(0) // so that the call fails at once
	}
}

// Err says why the latest worker could not be started, and is nil if it could.
func (b *Broker) Err() error { return b.workers.lastErr() }

// Close ends all connections. Stop the steering first, or a call could take the port.
func (b *Broker) Close() {
	for _, listener := range b.listeners {
		_ = listener.Close() // it can only be closed already
	}
	b.workers.endAll()
}
