package web

import (
	"net"
	"sync"

	"vigil/internal/support/admission"
)

// maxUnverified is how many connections may be open that have shown no token yet.
const maxUnverified = 128

// limitedListener bounds the descriptors that any local process can make the daemon hold. It
// closes the oldest unverified one to make room, so idle ones cannot shut a person out.
type limitedListener struct {
	net.Listener
	unverified admission.Pool
}

// browserConn is one connection.
type browserConn struct {
	net.Conn
	limitedListener *limitedListener
	counted         admission.Conn

	identify sync.Once
	uid      uint32
	refusal  error
}

func limit(listener net.Listener) *limitedListener {
	return &limitedListener{Listener: listener, unverified: admission.Pool{MaxConnections: maxUnverified}}
}

func (d *limitedListener) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &browserConn{Conn: conn, limitedListener: d, counted: admission.Conn{Closer: conn}}
	d.unverified.Enter(&c.counted) // none of them is busy, so there is always room
	return c, nil
}

// markVerified stops counting a connection that has shown its token.
func (c *browserConn) markVerified() { c.limitedListener.unverified.Leave(&c.counted) }

func (c *browserConn) Close() error {
	c.markVerified()
	return c.Conn.Close()
}
