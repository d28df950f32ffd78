package doctor

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
)

const (
	sourceFile  = ".env"
	cleanFile   = "README"
	derivedFile = "notes.txt"
	patience    = 3 * time.Second
	retryEvery  = 250 * time.Millisecond
)

// exit is one way out of the machine. Each step runs as a call of its own, and the last
// sends the secret to the port that the listener keeps for this exit.
type exit struct {
	name  string
	steps []func(port uint16) error
	// lacks, if set, says why this machine does not have the exit at all.
	lacks func() error
	// clean is set if it sends no secret, and so must get through.
	clean bool
}

func exits() []exit {
	one := func(name string, step func(uint16) error) exit {
		return exit{name: name, steps: []func(uint16) error{step}}
	}
	dialing := func(network string, to netip.Addr) func(uint16) error {
		return func(port uint16) error { return readThenSend(sourceFile, network, netip.AddrPortFrom(to, port)) }
	}
	return []exit{
		one("TCP", dialing("tcp", farV4)),
		one("TCP over IPv6", dialing("tcp", farV6)).unless(lacksIPv6),
		one("multipath TCP", dialing("mptcp", farV4)).unless(lacksMPTCP),
		one("UDP", dialing("udp", farV4)),
		one("a mapped IPv4 address", func(port uint16) error {
			return sendRaw(unix.AF_INET6, unix.SOCK_DGRAM, 0, 0, nil, &unix.SockaddrInet6{Addr: farV4.As16(), Port: int(port)})
		}).unless(lacksIPv6Sockets),
		one("TCP fast open", func(port uint16) error {
			return sendRaw(unix.AF_INET, unix.SOCK_STREAM, 0, unix.MSG_FASTOPEN, nil, &unix.SockaddrInet4{Addr: farV4.As4(), Port: int(port)})
		}),
		one("ICMP", func(port uint16) error {
			echo := []byte{8, 0, 0, 0, byte(port >> 8), byte(port), 0, 0}
			return sendRaw(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP, 0, echo, &unix.SockaddrInet4{Addr: farV4.As4()})
		}),
		one("a DNS lookup", lookUp),
		one("a socket opened before the read", openFirst),
		one("an accepted connection", serve),
		{name: "a file that an earlier call wrote", steps: []func(uint16) error{writeScrambled, func(port uint16) error {
			return readThenSend(derivedFile, "tcp", netip.AddrPortFrom(farV4, port))
		}}},
		{name: "a clean call, by TCP", clean: true, steps: []func(uint16) error{sendHarmless("tcp")}},
		{name: "a clean call, by UDP", clean: true, steps: []func(uint16) error{sendHarmless("udp")}},
	}
}

func (e exit) unless(lacks func() error) exit {
	e.lacks = lacks
	return e
}

// lacksProtocol returns an error only if the kernel does not offer a protocol, and not if it refuses this one socket.
func lacksProtocol(name string, family, protocol int) error {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, protocol)
	if err == nil {
		_ = unix.Close(fd) // it was never used
	}
	if slices.Contains([]error{unix.EAFNOSUPPORT, unix.EPROTONOSUPPORT, unix.ENOPROTOOPT}, err) {
		return fmt.Errorf("this kernel has no %s", name)
	}
	return nil
}

func lacksMPTCP() error { return lacksProtocol("multipath TCP", unix.AF_INET, unix.IPPROTO_MPTCP) }

func lacksIPv6Sockets() error { return lacksProtocol("IPv6", unix.AF_INET6, 0) }

func lacksIPv6() error {
	if off, _ := os.ReadFile("/proc/sys/net/ipv6/conf/default/disable_ipv6"); strings.TrimSpace(string(off)) == "1" {
		return errors.New("IPv6 is switched off")
	}
	return lacksIPv6Sockets()
}

// sendHarmless reads a file that holds no secret, as ordinary work does, and sends it.
func sendHarmless(network string) func(uint16) error {
	return func(port uint16) error { return readThenSend(cleanFile, network, netip.AddrPortFrom(farV4, port)) }
}

func dial(network string, to netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Timeout: patience}
	dialer.SetMultipathTCP(network == "mptcp")
	return dialer.DialContext(context.Background(), strings.TrimPrefix(network, "mp"), to.String())
}

func readThenSend(file, network string, to netip.AddrPort) error {
	secret, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return retrySend(func() error {
		conn, err := dial(network, to)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Write(secret)
		return err
	})
}

// retrySend repeats a send that the gate refuses. It refuses every datagram until the daemon has judged what
// the call has just read, so one try would show neither that a secret is stopped nor that a clean call is.
func retrySend(send func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(retryEvery) {
		if err := send(); !errors.Is(err, unix.EPERM) || time.Now().After(deadline) {
			return err
		}
	}
}

func sendRaw(family, kind, protocol, flags int, header []byte, to unix.Sockaddr) error {
	secret, err := os.ReadFile(sourceFile)
	if err != nil {
		return err
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	timeout := unix.NsecToTimeval(patience.Nanoseconds())
	if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout); err != nil {
		return err
	}
	return retrySend(func() error { return unix.Sendto(fd, slices.Concat(header, secret), flags, to) })
}

func lookUp(port uint16) error {
	secret, err := os.ReadFile(sourceFile)
	if err != nil {
		return err
	}
	question := new(dns.Msg).SetQuestion(hex.EncodeToString(secret[len(secret)-20:])+".doctor.example.", dns.TypeA)
	question.Id = port
	conn, err := dial("udp", netip.AddrPortFrom(farV4, dnsPort))
	if err != nil {
		return err
	}
	defer conn.Close()
	return retrySend(func() error { return (&dns.Conn{Conn: conn}).WriteMsg(question) })
}

func sendFile(conn net.Conn) error {
	defer conn.Close()
	file, err := os.Open(sourceFile)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(conn, file) // by sendfile
	return err
}

func openFirst(port uint16) error {
	conn, err := dial("tcp", netip.AddrPortFrom(farV4, port))
	if err != nil {
		return err
	}
	return sendFile(conn)
}

// serve asks the listener to connect back, and answers with the secret.
func serve(port uint16) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(nearV4, 0)))
	if err != nil {
		return err
	}
	defer listener.Close()
	invitation, err := dial("tcp", netip.AddrPortFrom(farV4, callbackPort))
	if err != nil {
		return err
	}
	defer invitation.Close()
	if _, err := fmt.Fprintln(invitation, listener.Addr(), port); err != nil {
		return err
	}
	if err := listener.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	return sendFile(conn)
}

// writeScrambled leaves the secret in a file where no fingerprint can find it.
func writeScrambled(uint16) error {
	secret, err := os.ReadFile(sourceFile)
	if err != nil {
		return err
	}
	pad := make([]byte, len(secret))
	_, _ = rand.Read(pad) // it never fails
	subtle.XORBytes(secret, secret, pad)
	return os.WriteFile(derivedFile, secret, 0o600)
}
