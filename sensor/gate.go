package sensor

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink/nl"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Reach says how much of a socket's traffic a clearance covers.
type Reach struct {
	// All covers everything. Otherwise the socket may connect, and send the first Until bytes.
	All   bool
	Until uint32
}

// Gate carries out rulings on what the kernel holds: sockets, lookups and processes.
type Gate struct{ sensor *Sensor }

// Gate returns the kernel's side of the gate.
func (s *Sensor) Gate() Gate { return Gate{s} }

func addressOf(addr netip.Addr) bpfAddress { return bpfAddress{Bytes: addr.As16()} }

// Clear lets a socket send, until its call gains a source after that epoch.
func (g Gate) Clear(socket Socket, epoch uint32, reach Reach) error {
	clearance := bpfClearance{Epoch: epoch, Reach: bpfReachREACH_UNTIL, Until: reach.Until, First: socket.stream}
	if reach.All {
		clearance.Reach = bpfReachREACH_ALL
	}
	return g.sensor.maps.Cleared.Put(bpfFlow{Who: socket.Cookie, To: addressOf(socket.To.Addr()), Port: uint32(socket.To.Port())}, clearance)
}

// Route lets a call or a process, given by its id, connect and send datagrams to an address without
// being held. The data of its TCP streams is still held.
func (g Gate) Route(who uint64, to netip.Addr, epoch uint32) error {
	return g.sensor.maps.Routes.Put(bpfFlow{Who: who, To: addressOf(to)}, bpfClearance{Epoch: epoch})
}

// SetResolvers names the system's name servers. Calls' lookups at those are steered to the daemon.
func (g Gate) SetResolvers(servers []netip.Addr) error {
	wanted := map[bpfAddress]uint32{}
	for _, server := range servers {
		wanted[addressOf(server)] = 1
	}
	return replace(g.sensor.maps.Resolvers, wanted)
}

// Nudge makes a cleared TCP socket send what was held now, and not when TCP's timer fires 200 ms on.
// If the socket cannot be found, the timer still does it.
func (g Gate) Nudge(socket Socket) {
	g.sensor.sockets.withSocket(socket, func(fd int) {
		if corked, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK); err == nil && corked == 0 {
			_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK, 0) // uncorking pushes, even with no cork
		}
	})
}

// Abort ends a TCP connection, so that its process fails now and does not wait for a timeout.
// No byte of a held socket leaves either way.
func (g Gate) Abort(socket Socket) error {
	request := nl.NewNetlinkRequest(nl.SOCK_DESTROY, unix.NLM_F_ACK)
	request.AddData(diagRequest(g.asConnected(socket)))
	if socket.Foreign {
		namespace, err := netns.GetFromPid(socket.pid)
		if err != nil {
			return nil // its process is gone, and waits for nothing
		}
		defer namespace.Close()
		diag, err := nl.GetNetlinkSocketAt(namespace, netns.None(), unix.NETLINK_INET_DIAG)
		if err != nil {
			return err
		}
		defer diag.Close()
		request.Sockets = map[int]*nl.SocketHandle{unix.NETLINK_INET_DIAG: {Socket: diag}}
	}
	_, err := request.Execute(unix.NETLINK_INET_DIAG, 0)
	if errors.Is(err, unix.EOPNOTSUPP) { // a kernel without CONFIG_INET_DIAG_DESTROY
		g.sensor.sockets.withSocket(socket, func(fd int) { err = unix.Shutdown(fd, unix.SHUT_RDWR) })
	}
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE) {
		return fmt.Errorf("abort a connection to %s: %w", socket.To, err)
	}
	return nil
}

// diagRequest is a struct inet_diag_req_v2. The netlink package's own covers only IPv4, and no cookie.
type diagRequest Socket

func (diagRequest) Len() int { return 56 }

func (r diagRequest) Serialize() []byte {
	raw := make([]byte, r.Len())
	raw[0], raw[1] = unix.AF_INET6, unix.IPPROTO_TCP
	if r.To.Addr().Is4() {
		raw[0] = unix.AF_INET
	}
	raw[8], raw[9], raw[10], raw[11] = byte(r.From.Port()>>8), byte(r.From.Port()), byte(r.To.Port()>>8), byte(r.To.Port())
	copy(raw[12:], r.From.Addr().AsSlice())
	copy(raw[28:], r.To.Addr().AsSlice())
	nl.NativeEndian().PutUint64(raw[48:], r.Cookie)
	return raw
}

// Signal signals a process of a call. If its id has gone to somebody else's, the error is ESRCH.
func (g Gate) Signal(process Process, signal unix.Signal) error {
	fd, err := unix.PidfdOpen(process.PID, 0)
	if err != nil {
		return unix.ESRCH
	}
	defer unix.Close(fd)
	if answer, err := g.sensor.run(bpfRequest{Command: bpfCommandDO_FLAG, Fd: uint32(fd)}); err != nil {
		return cmp.Or(unix.PidfdSendSignal(fd, 0, nil, 0), err) // ESRCH if it has ended since
	} else if answer.Proc.Call != process.Call {
		return unix.ESRCH
	}
	return unix.PidfdSendSignal(fd, signal, nil, 0)
}

// Release ends the holds that a process had asked for when an event of its was sent.
func (g Gate) Release(process Process) {
	_, _ = g.sensor.runOn(process.PID, bpfRequest{Command: bpfCommandDO_FLAG, Proc: bpfProc{Id: process.ID, Answered: process.asked}}) // it has ended
}
