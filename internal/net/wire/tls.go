package wire

import "golang.org/x/crypto/cryptobyte"

const (
	recordHandshake     = 0x16
	typeClientHello     = 1
	extensionServerName = 0
)

// clientHello waits for a whole ClientHello, over however many records and segments it is spread.
func (s *Stream) clientHello(data []byte) int {
	if len(data) > 1 && data[1] != 3 {
		return s.finish(Opaque)
	}
	var handshake []byte
	for records := cryptobyte.String(data); ; {
		var kind uint8
		var fragment, hello cryptobyte.String
		if !records.ReadUint8(&kind) || !records.Skip(2) || !records.ReadUint16LengthPrefixed(&fragment) {
			return 0
		}
		handshake = append(handshake, fragment...)
		if kind != recordHandshake || len(fragment) == 0 || handshake[0] != typeClientHello {
			return s.fail()
		}
		if message := cryptobyte.String(handshake[1:]); message.ReadUint24LengthPrefixed(&hello) {
			return s.serverNames(hello)
		}
	}
}

func (s *Stream) serverNames(hello cryptobyte.String) int {
	const versionAndRandom = 34
	var skipped, extensions cryptobyte.String
	if !hello.Skip(versionAndRandom) || !hello.ReadUint8LengthPrefixed(&skipped) ||
		!hello.ReadUint16LengthPrefixed(&skipped) || !hello.ReadUint8LengthPrefixed(&skipped) ||
		!hello.Empty() && !hello.ReadUint16LengthPrefixed(&extensions) {
		return s.fail()
	}
	for !extensions.Empty() {
		var kind uint16
		var extension, names, name cryptobyte.String
		if !extensions.ReadUint16(&kind) || !extensions.ReadUint16LengthPrefixed(&extension) ||
			kind == extensionServerName && !extension.ReadUint16LengthPrefixed(&names) {
			return s.fail()
		}
		for !names.Empty() {
			if !names.Skip(1) || !names.ReadUint16LengthPrefixed(&name) {
				return s.fail()
			}
			s.name(string(name))
		}
	}
	return s.finish(TLS)
}
