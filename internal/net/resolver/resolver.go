// Package resolver is the name server that calls' lookups are steered to. It asks
// for a ruling on each name, and only then asks the system's own server.
package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
)

const (
	upstreamTimeout = 5 * time.Second
	maxPayload      = 1232
	maxInFlight     = 512
	maxWaiting      = 1024
)

// Lookup is one question from one socket.
type Lookup struct {
	From netip.AddrPort
	TCP  bool
	Name string // lower case, with no final dot
	// Waited is set when it is ruled on again, after a Ruling's Until.
	Waited bool
}

// Answer is what the system's server said.
type Answer struct {
	Addrs []netip.Addr
	// Targets are the hosts that SRV records point to.
	Targets []string
	// Canonical are the names that CNAME records lead to.
	Canonical []string
}

// Ruling says what becomes of a lookup. The zero value refuses a sender that is no call.
type Ruling struct {
	// Server is the system's server to ask.
	Server netip.Addr
	// Blocked answers that the name does not exist, and asks nobody.
	Blocked bool
	// Until, if set, has the lookup wait, and be ruled on again once it is closed. Timeout is the asker's over UDP.
	Until   <-chan struct{}
	Timeout time.Duration
	// Answered is called before the answer is sent on.
	Answered func(Answer)
}

// Server listens on one port of the loopback addresses.
type Server struct {
	Port    uint16
	rule    func(context.Context, Lookup) Ruling
	servers []*dns.Server
	// slots bounds the lookups at work, and seats those that wait.
	slots, seats chan struct{}
	// diverted has the names whose askers were sent to TCP only so that they would wait.
	diverted *lru.Cache[string, struct{}]
	serving  sync.WaitGroup
}

// Start serves until Close.
func Start(ctx context.Context, rule func(context.Context, Lookup) Ruling) (*Server, error) {
	var err error
	for range 20 { // a port that is free for one protocol or family may not be for another
		s := &Server{rule: rule, slots: make(chan struct{}, maxInFlight), seats: make(chan struct{}, maxWaiting)}
		s.diverted, _ = lru.New[string, struct{}](maxWaiting) // fails only for a size of 0
		if err = s.listen(ctx); err == nil {
			return s, nil
		}
		s.Close()
	}
	return nil, fmt.Errorf("listen for lookups on the loopback address: %w", err)
}

func (s *Server) listen(ctx context.Context) error {
	for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, s.Port)))
		if addr.Is6() && (errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)) {
			return nil // a machine without IPv6
		} else if err != nil {
			return err
		}
		s.Port = addrPortOf(udp.LocalAddr()).Port()
		s.serve(ctx, &dns.Server{PacketConn: udp, UDPSize: maxPayload})
		tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, s.Port)))
		if err != nil {
			return err
		}
		s.serve(ctx, &dns.Server{Listener: tcp})
	}
	return nil
}

func (s *Server) serve(ctx context.Context, server *dns.Server) {
	started := make(chan struct{})
	server.NotifyStartedFunc = func() { close(started) }
	server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		select {
		case s.slots <- struct{}{}:
			_ = w.WriteMsg(s.answer(ctx, w.RemoteAddr(), query)) // the asker has gone
			<-s.slots
		default: // a flood; the asker tries again
		}
	})
	s.servers = append(s.servers, server)
	s.serving.Go(func() { _ = server.ActivateAndServe() }) // it ends with Close
	<-started
}

// Close stops serving.
func (s *Server) Close() {
	for _, server := range s.servers {
		_ = server.Shutdown() // it can only be stopped already
	}
	s.serving.Wait()
}

func (s *Server) answer(ctx context.Context, from net.Addr, query *dns.Msg) *dns.Msg {
	fail := func(code int) *dns.Msg {
		reply := new(dns.Msg).SetRcode(query, code)
		reply.RecursionAvailable = true
		return reply
	}
	if query.Opcode != dns.OpcodeQuery || len(query.Question) != 1 {
		return fail(dns.RcodeNotImplemented)
	}
	question := query.Question[0]
	question.Name = strings.ToLower(question.Name)
	tcp := from.Network() == "tcp"
	lookup := Lookup{From: addrPortOf(from), TCP: tcp, Name: strings.TrimSuffix(question.Name, ".")}
	ruling, divert := s.awaitRuling(ctx, lookup)
	if divert {
		reply := fail(dns.RcodeSuccess)
		reply.Truncated = true
		return reply
	}
	if ruling.Blocked {
		return fail(dns.RcodeNameError)
	}
	if !ruling.Server.IsValid() {
		return fail(dns.RcodeRefused)
	}

	// The question is asked anew, so that nothing else in the packet can carry data out.
	upstream := &dns.Msg{Question: []dns.Question{question}, MsgHdr: dns.MsgHdr{
		Id: dns.Id(), RecursionDesired: true, AuthenticatedData: query.AuthenticatedData, CheckingDisabled: query.CheckingDisabled,
	}}
	size := uint16(dns.MinMsgSize)
	if options := query.IsEdns0(); options != nil {
		size = max(size, min(options.UDPSize(), maxPayload))
		upstream.SetEdns0(size, options.Do())
	}
	server, diverted := netip.AddrPortFrom(ruling.Server, 53), tcp && s.diverted.Contains(lookup.Name)
	reply, err := exchange(ctx, tcp && !diverted, server, upstream) // many a home router serves no TCP
	if diverted && (err != nil || reply.Truncated) {
		reply, err = exchange(ctx, true, server, upstream)
	}
	if err != nil {
		return fail(dns.RcodeServerFailure)
	}
	ruling.Answered(answerOf(reply))
	reply.Id, reply.Question, reply.Compress = query.Id, query.Question, true
	if !tcp {
		reply.Truncate(int(size))
	}
	return reply
}

// exchange asks a server from a new socket, so that each question has a port of its own.
func exchange(ctx context.Context, tcp bool, server netip.AddrPort, query *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: "tcp", Timeout: upstreamTimeout}
	if tcp {
		reply, _, err := client.ExchangeContext(ctx, query, server.String())
		return reply, err
	}
	// A UDP socket connects at once, so it needs none of a dialer's timers.
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	reply, _, err := client.ExchangeWithConnContext(ctx, query, &dns.Conn{Conn: conn})
	return reply, err
}

func answerOf(reply *dns.Msg) (answer Answer) {
	for _, record := range reply.Answer {
		var ip net.IP
		switch record := record.(type) {
		case *dns.A:
			ip = record.A
		case *dns.AAAA:
			ip = record.AAAA
		case *dns.CNAME:
			answer.Canonical = append(answer.Canonical, strings.ToLower(strings.TrimSuffix(record.Target, ".")))
		case *dns.SRV:
			answer.Targets = append(answer.Targets, strings.ToLower(strings.TrimSuffix(record.Target, ".")))
		}
		if addr, ok := netip.AddrFromSlice(ip); ok {
			answer.Addrs = append(answer.Addrs, addr.Unmap())
		}
	}
	return answer
}

func addrPortOf(addr net.Addr) netip.AddrPort {
	full := addr.(interface{ AddrPort() netip.AddrPort }).AddrPort() //nolint:forcetypeassert // TCP or UDP
	return netip.AddrPortFrom(full.Addr().Unmap(), full.Port())
}
