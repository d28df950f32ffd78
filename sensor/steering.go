package sensor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Steering says when a TCP connection is steered to the broker.
type Steering = bpfSteering

// The values of Steering, each of which steers more than the one before.
const (
	SteerNever   = bpfSteeringSTEER_NEVER
	SteerIfGated = bpfSteeringSTEER_IF_GATED
	SteerAlways  = bpfSteeringSTEER_ALWAYS
)

// SteeringRules are by server. One with no address is for any at its port but a loopback one, and yields to a hint.
// The zero server stands for all of a call's connections.
type SteeringRules map[netip.AddrPort]Steering

func steeringKey(who uint64, to netip.AddrPort) bpfFlow {
	key := bpfFlow{Who: who, Port: uint32(to.Port())}
	if to.Addr().IsValid() {
		key.To = addressOf(to.Addr())
	}
	return key
}

// ServeBroker tells the kernel the broker's port on the loopback addresses. With 0, or with the daemon dead, nothing is steered.
func (g Gate) ServeBroker(port uint16) error {
	g.sensor.brokerPort.Store(uint32(port))
	return g.sensor.maps.Broker.Put(uint32(0), bpfBroker{Port: uint32(port)})
}

// Steer replaces the rules of an agent or a call, given by its id.
func (g Gate) Steer(who uint64, old, rules SteeringRules) (err error) {
	table := g.sensor.maps.SteeringRules
	for to, when := range rules {
		err = errors.Join(err, table.Put(steeringKey(who, to), when))
	}
	for to := range old {
		if _, stays := rules[to]; !stays {
			_ = table.Delete(steeringKey(who, to)) // it found no room
		}
	}
	return err
}

// Hint says when an agent's connections to an address are steered. Of the hints for one address, the widest holds.
func (g Gate) Hint(agent uint64, to netip.Addr, when Steering) error {
	key, hints := bpfFlow{Who: agent, To: addressOf(to)}, g.sensor.maps.SteeringHints
	var was Steering
	if hints.Lookup(key, &was) == nil && was >= when {
		return nil
	}
	return hints.Put(key, when)
}

// DropHints forgets those of an agent.
func (g Gate) DropHints(agent uint64) error {
	var (
		key  bpfFlow
		when Steering
		keys []bpfFlow
	)
	hints := g.sensor.maps.SteeringHints
	entries := hints.Iterate()
	for entries.Next(&key, &when) {
		if key.Who == agent {
			keys = append(keys, key)
		}
	}
	err := entries.Err()
	for _, key := range keys {
		if failure := hints.Delete(key); !errors.Is(failure, ebpf.ErrKeyNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// asConnected gives a brokered socket the address that it is really connected to.
func (g Gate) asConnected(socket Socket) Socket {
	if socket.Brokered {
		own := netip.IPv6Loopback()
		if socket.To.Addr().Is4() {
			own = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
		socket.To = netip.AddrPortFrom(own, uint16(g.sensor.brokerPort.Load()))
	}
	return socket
}

// CallServes reports whether a call listens at a TCP port, or has accepted a connection there.
func (g Gate) CallServes(port uint16) (bool, error) {
	const states = 1<<unix.BPF_TCP_ESTABLISHED | 1<<unix.BPF_TCP_LISTEN | 1<<unix.BPF_TCP_FIN_WAIT1 | 1<<unix.BPF_TCP_FIN_WAIT2
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		sockets, err := g.sensor.dumpSockets(family, states, netip.AddrPortFrom(netip.Addr{}, port), netip.AddrPort{})
		if err != nil {
			return false, fmt.Errorf("list sockets: %w", err)
		}
		for _, message := range sockets {
			if by, err := ownerIn(message[min(len(message), binary.Size(diagAnswer{})):]); err != nil || by.Call != 0 {
				return by.Call != 0, err
			}
		}
	}
	return false, nil
}
