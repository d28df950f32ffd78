package relay

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// fallbackDelay is how long the address that the call chose has to itself. Its connect has succeeded already, so it
	// is for the broker to try the name's other addresses.
	fallbackDelay = 300 * time.Millisecond
)

// dial connects to where the call meant to. The connection is closed with the call's.
func (c *connection) dial(ctx context.Context) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	far, err := c.race(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(c.life, func() { _ = far.Close() })
	if near, peer := ipOf(far.LocalAddr()), ipOf(far.RemoteAddr()); peer.IsLoopback() || near.Equal(peer) { // it is on this machine
		_, err = ask[bool](c.worker, "Dialed", c.Conn)
	}
	return far, err
}

func ipOf(addr net.Addr) net.IP { return addr.(*net.TCPAddr).IP } //nolint:forcetypeassert // the worker has only TCP

// race dials the call's address, and if that is slow or fails the others of the server's name, until one answers.
func (c *connection) race(ctx context.Context) (*net.TCPConn, error) {
	type result struct {
		conn *net.TCPConn
		err  error
	}
	results, running := make(chan result), 0
	start := func(to netip.AddrPort) {
		running++
		go func() {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
			tcp, _ := conn.(*net.TCPConn)
			select {
			case results <- result{tcp, err}:
			case <-ctx.Done():
				if err == nil {
					_ = conn.Close()
				}
			}
		}()
	}
	waiting := []netip.Addr{c.To.Addr()}
	resolved, err := c.Proxy || c.name == "", error(nil)
	for {
		if len(waiting) == 0 && !resolved {
			waiting, _ = ask[[]netip.Addr](c.worker, "Addresses", c.Conn) // with none, the first error stands
			waiting = slices.DeleteFunc(waiting, func(a netip.Addr) bool { return a == c.To.Addr() })
			resolved = true
		}
		if len(waiting) > 0 {
			start(netip.AddrPortFrom(waiting[0], c.To.Port()))
			waiting = waiting[1:]
		}
		if running == 0 {
			return nil, errors.Join(errors.New("no address of it answers"), err)
		}
		select {
		case r := <-results:
			if r.err == nil {
				return r.conn, nil
			}
			running, err = running-1, r.err
		case <-time.After(fallbackDelay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// redial opens a further way to the server, through the proxy if there is one, by saying again what the call said.
func (c *connection) redial(ctx context.Context) (*net.TCPConn, error) {
	far, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	_ = far.SetDeadline(time.Now().Add(dialTimeout))
	for _, turn := range c.preamble {
		if _, err = far.Write(turn); err == nil {
			err = skipReply(far)
		}
		if err != nil {
			return nil, errors.Join(err, far.Close())
		}
	}
	return far, far.SetDeadline(time.Time{})
}

// skipReply reads one reply of a proxy's. If that is a refusal, the TLS that follows fails.
func skipReply(proxy net.Conn) error {
	reply := make([]byte, 0, 16<<10)
	for len(reply) == 0 || reply[0] == 'H' && !bytes.Contains(reply, []byte("\r\n\r\n")) && len(reply) < cap(reply) {
		n, err := proxy.Read(reply[len(reply):cap(reply)])
		if err != nil {
			return err
		}
		reply = reply[:len(reply)+n]
	}
	return nil
}

// newTransport returns the way to the server for one connection's requests, and starts its first handshake.
func (c *connection) newTransport(trust *tls.Config, http2 bool) *http.Transport {
	config := trust.Clone()
	config.ServerName, config.NextProtos = c.name, []string{protoHTTP1}
	if http2 {
		config.NextProtos = []string{protoHTTP2, protoHTTP1}
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		c.rulings.certificateWanted.Store(true)
		return new(tls.Certificate), nil
	}
	secure := func(ctx context.Context, far *net.TCPConn) (_ net.Conn, err error) {
		if far == nil {
			if far, err = c.redial(ctx); err != nil {
				return nil, err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
		defer cancel()
		conn := tls.Client(far, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("its TLS: %w", err), far.Close())
		}
		return conn, nil
	}

	var (
		first    net.Conn
		firstErr error
		taken    atomic.Bool
	)
	ready := make(chan time.Time, 1)
	go func() {
		first, firstErr = secure(c.life, c.tunnel)
		ready <- time.Now()
	}()
	return &http.Transport{
		DisableCompression: true, ForceAttemptHTTP2: http2, ReadBufferSize: 16 << 10, WriteBufferSize: 16 << 10,
		DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
			// A server hangs up on a connection that stays silent, and nobody has been listening for that.
			const freshFor = 5 * time.Second
			if !taken.Swap(true) && time.Since(<-ready) < freshFor {
				return first, firstErr
			}
			return secure(c.life, nil)
		},
	}
}
