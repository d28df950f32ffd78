package web

import (
	"errors"
	"net"
	"testing"
)

func TestUnverifiedConnectionsMakeRoomForOneAnother(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	d := limit(listener)
	defer d.Close()
	enter := func() *browserConn {
		client, err := net.Dial("tcp4", d.Addr().String())
		must(t, err)
		conn, err := d.Accept()
		must(t, err)
		t.Cleanup(func() { _ = errors.Join(client.Close(), conn.Close()) })
		return conn.(*browserConn)
	}
	known, oldest, next := enter(), enter(), enter()
	known.markVerified()
	for range maxUnverified - 1 {
		enter()
	}
	for c, open := range map[*browserConn]bool{known: true, oldest: false, next: true} {
		if _, err := c.Write([]byte("x")); (err == nil) != open {
			t.Errorf("open should be %v, and a write gives %v", open, err)
		}
	}
}
