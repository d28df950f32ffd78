package wire

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"golang.org/x/crypto/cryptobyte"
)

const socksConnect = 1

func (s *Stream) socksGreeting(data []byte) int {
	if len(data) < 2 || len(data) < 2+int(data[1]) {
		return 0
	}
	s.step = (*Stream).socksRequest
	return 2 + int(data[1])
}

// socksRequest reads what follows a SOCKS5 greeting: a user name and password, or the request.
func (s *Stream) socksRequest(data []byte) int {
	const login, ipv4, name, ipv6 = 1, 1, 3, 4
	rest := cryptobyte.String(data[1:])
	var field cryptobyte.String
	switch data[0] {
	case login:
		var user, password cryptobyte.String
		if !rest.ReadUint8LengthPrefixed(&user) || !rest.ReadUint8LengthPrefixed(&password) {
			return 0
		}
		return len(data) - len(rest)
	case 5:
	default:
		return s.finish(Opaque) // another protocol, that only began like a greeting
	}
	var command, kind uint8
	var target Target
	if !rest.ReadUint8(&command) || !rest.Skip(1) || !rest.ReadUint8(&kind) {
		return 0
	}
	size := map[uint8]int{ipv4: 4, ipv6: 16}[kind]
	if command != socksConnect || size == 0 && kind != name { // datagrams through a proxy name their hosts elsewhere
		return s.fail()
	}
	if kind == name && !rest.ReadUint8LengthPrefixed(&field) || kind != name && !rest.ReadBytes((*[]byte)(&field), size) || !rest.ReadUint16(&target.Port) {
		return 0
	}
	target.Host = string(field)
	if addr, _ := netip.AddrFromSlice(field); kind != name {
		target.Host = addr.String()
	}
	return s.tunnel(target, len(data)-len(rest))
}

// socks4 reads a SOCKS4 request, or a SOCKS4a one, which has a name after the user.
func (s *Stream) socks4(data []byte) int {
	const header = 8
	if len(data) <= header {
		return 0
	}
	target := Target{Host: netip.AddrFrom4([4]byte(data[4:])).String(), Port: binary.BigEndian.Uint16(data[2:])}
	if target.Port == 0 { // a little-endian length, as MongoDB and others begin with
		return s.finish(Opaque)
	}
	_, rest, whole := bytes.Cut(data[header:], []byte{0})
	if whole && bytes.HasPrefix(data[4:], []byte{0, 0, 0}) {
		var name []byte
		name, rest, whole = bytes.Cut(rest, []byte{0})
		target.Host = string(name)
	}
	if !whole {
		return 0
	}
	return s.tunnel(target, len(data)-len(rest))
}
