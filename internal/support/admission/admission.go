// Package admission bounds what local processes can make a server hold. To make room it closes the oldest connections that
// only wait, so that stalled or idle ones cannot shut anybody out.
package admission

import (
	"io"
	"slices"
	"sync"
)

// Pool bounds each user's connections, and the bytes of their requests. Users are counted apart, so none can starve another.
type Pool struct {
	MaxConnections, MaxBytes int

	mu    sync.Mutex
	users map[uint32][]*Conn // oldest first
}

// Conn is one connection in a pool.
type Conn struct {
	// UID is the user that it counts against. A server that does not know yet leaves it 0 for all.
	UID uint32
	io.Closer

	bytes int
	busy  bool // a handler is at work, so closing the connection would free nothing
}

// Enter counts a new connection, and reports false if all the user's others are busy. Either way it must Leave.
func (p *Pool) Enter(c *Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == nil {
		p.users = map[uint32][]*Conn{}
	}
	p.users[c.UID] = append(p.users[c.UID], c)
	return len(p.users[c.UID]) <= p.MaxConnections || p.evict(c, 0)
}

// Reserve makes room for a request's body, and reports whether it could.
func (p *Pool) Reserve(c *Conn, bytes int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := func() (sum int) {
		for _, other := range p.users[c.UID] {
			sum += other.bytes
		}
		return sum
	}
	c.bytes = bytes
	for held() > p.MaxBytes {
		if !p.evict(c, 1) {
			return false
		}
	}
	return true
}

// evict closes the oldest other waiting connection that holds at least so many bytes.
func (p *Pool) evict(c *Conn, bytes int) bool {
	for _, other := range p.users[c.UID] {
		if other != c && !other.busy && other.bytes >= bytes {
			_ = other.Close()
			p.remove(other)
			return true
		}
	}
	return false
}

// SetBusy says whether a handler is at work on the connection. A busy one is not closed.
func (p *Pool) SetBusy(c *Conn, busy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.busy = busy
}

// Leave stops counting a connection. It does not close it.
func (p *Pool) Leave(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(c)
}

func (p *Pool) remove(c *Conn) {
	p.users[c.UID] = slices.DeleteFunc(p.users[c.UID], func(other *Conn) bool { return other == c })
	if len(p.users[c.UID]) == 0 {
		delete(p.users, c.UID)
	}
}
