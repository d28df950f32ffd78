package web

import (
	"net"
	"slices"
	"sync"
)

// maxStrangers is how many connections may be open that have shown no token yet.
const maxStrangers = 128

// door bounds the descriptors that any local process can make the daemon hold. It
// closes the oldest stranger to make room, so idle ones cannot shut a person out.
type door struct {
	net.Listener
	mu        sync.Mutex
	strangers []*caller // oldest first
}

// caller is one connection.
type caller struct {
	net.Conn
	door *door

	identify sync.Once
	uid      uint32
	refusal  error
}

func newDoor(listener net.Listener) *door { return &door{Listener: listener} }

func (d *door) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &caller{Conn: conn, door: d}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.strangers = append(d.strangers, c); len(d.strangers) > maxStrangers {
		_ = d.strangers[0].Conn.Close()
		d.strangers = slices.Delete(d.strangers, 0, 1)
	}
	return c, nil
}

// settle stops counting the caller as a stranger.
func (c *caller) settle() {
	c.door.mu.Lock()
	defer c.door.mu.Unlock()
	c.door.strangers = slices.DeleteFunc(c.door.strangers, func(other *caller) bool { return other == c })
}

func (c *caller) Close() error {
	c.settle()
	return c.Conn.Close()
}
