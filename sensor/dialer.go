package sensor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// ErrNoDialer means that no such connection is open.
var ErrNoDialer = errors.New("the connection has ended, or was made in another network namespace")

// From linux/inet_diag.h and linux/sock_diag.h.
const (
	diagAskStorages = 2  // INET_DIAG_REQ_SK_BPF_STORAGES
	diagAskMap      = 1  // SK_DIAG_BPF_STORAGE_REQ_MAP_FD
	diagStorages    = 20 // INET_DIAG_SK_BPF_STORAGES
	diagStorage     = 1  // SK_DIAG_BPF_STORAGE
	diagValue       = 3  // SK_DIAG_BPF_STORAGE_MAP_VALUE
)

// diagAnswer is a struct inet_diag_msg.
type diagAnswer struct {
	_        [8]uint8
	From, To [16]byte
	_        [6]uint32
	UID      uint32
	Inode    uint32
}

// Dialed is the socket that opened a TCP connection.
type Dialed struct {
	UID, Inode uint32
	// By is the process that made it, if that was part of a call.
	By Process
}

// Dialer says who made the near end of an open TCP connection, whoever holds it now.
func (s *Sensor) Dialer(from, to netip.AddrPort) (Dialed, error) {
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} { // an IPv6 socket can dial an IPv4 address
		sockets, err := s.dumpSockets(family, 1<<unix.BPF_TCP_ESTABLISHED, from, to)
		if err != nil {
			return Dialed{}, fmt.Errorf("list sockets: %w", err)
		}
		address := func(raw [16]byte) netip.Addr {
			if family == unix.AF_INET {
				return netip.AddrFrom4([4]byte(raw[:4]))
			}
			return netip.AddrFrom16(raw).Unmap()
		}
		for _, message := range sockets {
			var socket diagAnswer
			size, err := binary.Decode(message, binary.NativeEndian, &socket)
			if err != nil {
				return Dialed{}, err
			}
			if address(socket.From) == from.Addr().Unmap() && address(socket.To) == to.Addr().Unmap() {
				by, err := ownerIn(message[size:])
				return Dialed{UID: socket.UID, Inode: socket.Inode, By: by}, err
			}
		}
	}
	return Dialed{}, ErrNoDialer
}

// dumpSockets lists the sockets in some states between two ports, with their tags. The kernel gives those only in a dump.
// A port of 0 stands for any.
func (s *Sensor) dumpSockets(family uint8, states uint32, from, to netip.AddrPort) ([][]byte, error) {
	head := diagRequest{From: from, To: to}.Serialize()
	head[0] = family
	binary.NativeEndian.PutUint32(head[4:], states)
	maps := nl.NewRtAttr(diagAskStorages|unix.NLA_F_NESTED, nil)
	maps.AddRtAttr(diagAskMap, nl.Uint32Attr(uint32(s.maps.Tags.FD())))
	request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
	request.AddRawData(append(head, maps.Serialize()...))
	return request.Execute(unix.NETLINK_INET_DIAG, nl.SOCK_DIAG_BY_FAMILY)
}

// ownerIn reads the tag among a socket's attributes. With none, no call made the socket.
func ownerIn(data []byte) (Process, error) {
	for _, wanted := range []uint16{diagStorages, diagStorage, diagValue} {
		attributes, err := nl.ParseRouteAttr(data)
		if err != nil {
			return Process{}, err
		}
		i := slices.IndexFunc(attributes, func(a syscall.NetlinkRouteAttr) bool { return a.Attr.Type&^unix.NLA_F_NESTED == wanted })
		if i < 0 {
			return Process{}, nil
		}
		data = attributes[i].Value
	}
	var tag bpfTag
	_, err := binary.Decode(data, binary.NativeEndian, &tag)
	return processOf(&tag.Owner), err
}
