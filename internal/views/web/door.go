package web

import (
	"net"
	"sync"

	"vigil/internal/support/admission"
)

// maxStrangers is how many connections may be open that have shown no token yet.
const maxStrangers = 128

// door bounds the descriptors that any local process can make the daemon hold. It
// closes the oldest stranger to make room, so idle ones cannot shut a person out.
type door struct {
	net.Listener
	strangers admission.Pool
}

// caller is one connection.
type caller struct {
	net.Conn
	door    *door
	counted admission.Conn

	identify sync.Once
	uid      uint32
	refusal  error
}

func newDoor(listener net.Listener) *door {
	return &door{Listener: listener, strangers: admission.Pool{MaxConnections: maxStrangers}}
}

func (d *door) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &caller{Conn: conn, door: d, counted: admission.Conn{Closer: conn}}
	d.strangers.Enter(&c.counted) // no stranger is busy, so there is always room
	return c, nil
}

// settle stops counting the caller as a stranger.
func (c *caller) settle() { c.door.strangers.Leave(&c.counted) }

func (c *caller) Close() error {
	c.settle()
	return c.Conn.Close()
}
