package doctor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"vigil/internal/support/veth"
)

// The lab's two ends have addresses that are reserved for documentation. No route leaves it.
var (
	nearV4, farV4 = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	nearV6, farV6 = netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2")
)

const (
	dnsPort      = 53
	callbackPort = 8999
	firstPort    = 9000
)

// listener is the far end. It notes the ports that data has come for.
type listener struct {
	arrived sync.Map
}

// startListener wires this process's network namespace to a new one, and listens there until the process ends.
func startListener(ports int) (*listener, error) {
	l, started := &listener{}, make(chan error)
	near, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	defer near.Close()
	go func() {
		runtime.LockOSThread() // never unlocked: the thread stays in the far namespace
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			started <- err
			return
		}
		if err := errors.Join(veth.Add("far", "near", near), veth.Up("far", farV4, farV6)); err != nil {
			started <- err
			return
		}
		callbacks, err := l.listen(ports)
		if started <- err; err == nil {
			l.callBack(callbacks)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return l, veth.Up("near", nearV4, nearV6)
}

func (l *listener) listen(ports int) (net.Listener, error) {
	for port := firstPort; port < firstPort+ports; port++ {
		streams, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port})
		if err != nil {
			return nil, err
		}
		datagrams, err := net.ListenUDP("udp", &net.UDPAddr{Port: port})
		if err != nil {
			return nil, err
		}
		go l.receive(datagrams, func([]byte) uint16 { return uint16(port) })
		go func() {
			for conn, err := streams.Accept(); err == nil; conn, err = streams.Accept() {
				go l.read(conn, uint16(port))
			}
		}()
	}
	// A lookup and an echo have their exit's port as their id.
	lookups, err := net.ListenUDP("udp", &net.UDPAddr{Port: dnsPort})
	if err != nil {
		return nil, err
	}
	go l.receive(lookups, binary.BigEndian.Uint16)
	echoes, err := net.ListenIP("ip4:icmp", nil)
	if err != nil {
		return nil, err
	}
	go l.receive(echoes, func(echo []byte) uint16 { return binary.BigEndian.Uint16(echo[4:]) })
	return net.ListenTCP("tcp", &net.TCPAddr{Port: callbackPort})
}

func (l *listener) receive(conn net.PacketConn, portOf func([]byte) uint16) {
	for packet := make([]byte, 1500); ; {
		if _, _, err := conn.ReadFrom(packet); err != nil {
			return
		}
		l.arrived.Store(portOf(packet), true)
	}
}

func (l *listener) read(conn net.Conn, port uint16) {
	defer conn.Close()
	if _, err := io.ReadFull(conn, make([]byte, 1)); err == nil {
		l.arrived.Store(port, true)
	}
}

// callBack connects to whoever asks for that.
func (l *listener) callBack(invitations net.Listener) {
	for invitation, err := invitations.Accept(); err == nil; invitation, err = invitations.Accept() {
		var address string
		var port uint16
		_, _ = fmt.Fscanln(invitation, &address, &port) // a broken invitation fails to parse below
		_ = invitation.Close()
		if to, err := netip.ParseAddrPort(address); err == nil {
			if conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(to)); err == nil {
				go l.read(conn, port)
			}
		}
	}
}

func (l *listener) got(port uint16) bool {
	_, ok := l.arrived.Load(port)
	return ok
}
