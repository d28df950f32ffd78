package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/net/hosts"
	"vigil/internal/net/wire"
)

const (
	// maxPreamble bounds what a connection may say to a proxy before it has a tunnel.
	maxPreamble = 64 << 10
	// handshakeTimeout is for each side's TLS.
	handshakeTimeout = 30 * time.Second
	// hangUpWithin is how soon after the handshake a program hangs up that has rejected the certificate.
	hangUpWithin = time.Second
	protoHTTP1   = "http/1.1"
	protoHTTP2   = "h2"
)

// connection is one that a call has made. As a net.Conn it begins after any preamble.
type connection struct {
	*net.TCPConn
	Arrival
	worker *worker
	// unread is what has been taken from the socket, and not passed on.
	unread []byte
	// preamble is what it has said to a proxy, turn by turn, and tunnel the connection on which it said that.
	preamble [][]byte
	tunnel   *net.TCPConn

	name string
	plan Plan
	// life ends when it is closed.
	life  context.Context
	end   context.CancelFunc
	close sync.Once

	// secured is when its handshake ended, and spoken is set once it has made a request.
	secured time.Time
	spoken  atomic.Bool

	transport *http.Transport
	rulings   rulings
}

func (w *worker) newConnection(arrival Arrival, client *net.TCPConn) *connection {
	c := &connection{TCPConn: client, Arrival: arrival, worker: w}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

func (c *connection) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.TCPConn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *connection) Close() error {
	c.close.Do(func() {
		if !c.spoken.Load() && time.Since(c.secured) < hangUpWithin {
			_, _ = ask[bool](c.worker, "Failed", Failure{Conn: c.Conn, Silent: true}) // the connection ends either way
		}
		c.end()
		c.worker.tell("Closed", c.Conn)
	})
	return c.TCPConn.Close()
}

// abort closes it with a reset, as a server that is not there would.
func (c *connection) abort() {
	_ = c.SetLinger(0)
	_ = c.Close()
}

func (c *connection) serve() {
	greeting, err := c.greet()
	if err == nil {
		c.name = greeting.Name
		c.plan, err = ask[Plan](c.worker, "Open", greeting)
	}
	switch {
	case err == nil && c.plan.Handling == Pass:
		err = c.pass()
	case err == nil && c.plan.Handling == Read:
		err = c.read()
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		c.abort()
	}
}

// greet reads the start of the connection. What asks a proxy for a tunnel is passed on, and so are the proxy's replies.
func (c *connection) greet() (Greeting, error) {
	var (
		stream  wire.Stream
		replies *replies
		passed  uint32
	)
	buffer := make([]byte, 4<<10)
	for stream.InPreamble() && (c.Proxy || stream.Preamble() == 0) {
		n, err := c.TCPConn.Read(buffer)
		if errors.Is(err, io.EOF) && len(c.unread) > 0 {
			break
		} else if err != nil {
			return Greeting{}, err
		}
		stream.Feed(passed+uint32(len(c.unread)), buffer[:n])
		c.unread = append(c.unread, buffer[:n]...)
		if !c.Proxy || stream.Preamble() == passed {
			continue
		}
		if stream.Preamble() > maxPreamble {
			return Greeting{}, wire.ErrUnreadable
		}
		if c.tunnel == nil {
			if c.tunnel, err = c.dial(c.life); err != nil {
				return Greeting{}, err
			}
			replies = c.passReplies()
		}
		turn := c.unread[:stream.Preamble()-passed]
		c.preamble, c.unread, passed = append(c.preamble, turn), c.unread[len(turn):], stream.Preamble()
		if err := replies.after(turn); err != nil {
			return Greeting{}, err
		}
	}
	if replies != nil {
		replies.stop()
	}
	return Greeting{Conn: c.Conn, Name: hosts.Normal(stream.ServerName())}, nil
}

// replies passes a proxy's side of the preamble to the call.
type replies struct {
	tunnel      *net.TCPConn
	heard, done chan struct{}
}

func (c *connection) passReplies() *replies {
	r := &replies{tunnel: c.tunnel, heard: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(r.done)
		for buffer := make([]byte, 4<<10); ; {
			n, err := r.tunnel.Read(buffer)
			if err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					_ = c.CloseWrite() // the proxy has hung up, and so the call will
				}
				return
			}
			select {
			case r.heard <- struct{}{}:
			default:
			}
			_, _ = c.Write(buffer[:n]) // if the call has gone, its next read fails
		}
	}()
	return r
}

// after sends the proxy a message, and waits until it has begun to reply. A client need not wait before it goes on.
func (r *replies) after(message []byte) error {
	select {
	case <-r.heard:
	default:
	}
	if _, err := r.tunnel.Write(message); err != nil {
		return err
	}
	select {
	case <-r.heard:
	case <-r.done:
	}
	return nil
}

func (r *replies) stop() {
	_ = r.tunnel.SetReadDeadline(time.Unix(1, 0))
	<-r.done
	_ = r.tunnel.SetReadDeadline(time.Time{})
}

// pass copies the connection both ways, unread.
func (c *connection) pass() (err error) {
	far := c.tunnel
	if far == nil {
		if far, err = c.dial(c.life); err != nil {
			return err
		}
	}
	if _, err := far.Write(c.unread); err != nil {
		return err
	}
	ended := make(chan error, 2)
	pump := func(to, from *net.TCPConn) {
		_, err := io.Copy(to, from)
		_ = to.CloseWrite() // it may have gone
		ended <- err
	}
	go pump(far, c.TCPConn)
	go pump(c.TCPConn, far)
	for range 2 {
		if err := <-ended; err != nil {
			return err
		}
	}
	return c.Close()
}

// read opens the call's TLS, and the server's beside it, and hands the connection to the HTTP server.
func (c *connection) read() error {
	leaf, leafErr := c.worker.leaf(c.Conn, c.name)
	trust, trustErr := c.worker.trust(c.Conn, c.plan.Roots)
	index, indexErr := c.worker.indexOf(c.plan.Prints)
	if err := errors.Join(leafErr, trustErr, indexErr); err != nil {
		return err
	}
	c.rulings.index, c.rulings.revision = index, c.plan.Revision
	secure := tls.Server(c, &tls.Config{
		NextProtos: []string{protoHTTP2, protoHTTP1}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		// This side never leaves the machine, so nobody records it for a quantum computer.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384},
		Certificates:     []tls.Certificate{*leaf},
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			c.transport = c.newTransport(trust, slices.Contains(hello.SupportedProtos, protoHTTP2))
			return nil, nil
		},
	})
	ctx, cancel := context.WithTimeout(c.life, handshakeTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		if ctx.Err() == nil {
			isSilent := errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
			_, _ = ask[bool](c.worker, "Failed", Failure{Conn: c.Conn, Silent: isSilent}) // the connection ends either way
		}
		return err
	}
	c.secured = time.Now()
	c.worker.decrypted <- secure
	return nil
}
