// Package wire reads the start of an outbound TCP stream for the names that it
// asks for: a TLS server name, an HTTP host, or the target given to a proxy.
package wire

import (
	"bytes"
	"errors"
	"slices"
)

// maxMessage bounds a ClientHello or the head of an HTTP request.
const maxMessage = 64 << 10

// Protocol is what a stream was last seen to speak.
type Protocol uint8

// The protocols.
const (
	Undecided Protocol = iota
	Opaque
	SSH
	TLS
	HTTP
)

// Target is a host and port asked of a proxy.
type Target struct {
	Host string
	Port uint16
}

// ErrUnreadable is the error for a stream that began as one protocol and cannot be followed in it.
var ErrUnreadable = errors.New("the start of the stream cannot be read")

// Stream follows one direction of one connection. The zero value is at its start.
type Stream struct {
	// Targets are the destinations that a proxy was asked for, since the last Forget.
	Targets []Target
	// Names are the TLS server names and HTTP hosts, since the last Forget.
	Names    []string
	Protocol Protocol
	// Err is set once the stream cannot be followed.
	Err error

	step    func(*Stream, []byte) (used int) // 0 asks for more
	pending []byte
	next    uint32 // the offset after all that has been fed or skipped
	done    bool

	preamble uint32
	// spoken is set once it has said something that was not meant for a proxy alone.
	spoken bool
}

// Feed gives the stream a segment at an offset. Segments may repeat and overlap; one that comes
// after a gap is ignored, and Feed then reports false.
func (s *Stream) Feed(offset uint32, data []byte) bool {
	behind := int32(s.next - offset)
	if s.Done() || int(behind) >= len(data) {
		return true
	}
	if behind < 0 {
		return false
	}
	s.pending = append(s.pending, data[behind:]...)
	s.next = offset + uint32(len(data))
	for len(s.pending) > 0 && !s.Done() {
		step := s.step
		if step == nil {
			step = (*Stream).start
		}
		used := step(s, s.pending)
		if used == 0 {
			break
		}
		if skipped := used - len(s.pending); skipped > 0 { // the rest of a body
			s.next += uint32(skipped)
		}
		s.pending = s.pending[min(used, len(s.pending)):]
		if s.spoken = s.spoken || s.Protocol != Undecided; !s.spoken {
			s.preamble = s.next - uint32(len(s.pending))
		}
	}
	if len(s.pending) > maxMessage {
		s.fail()
	}
	if s.Done() || len(s.pending) == 0 {
		s.pending = nil
	}
	return true
}

// Done reports whether nothing later in the stream can name a host that would be seen.
func (s *Stream) Done() bool { return s.done || s.Err != nil }

// Until is the offset up to which the stream names no more than it has so far.
func (s *Stream) Until() uint32 { return s.next }

// Preamble is the length of the whole messages at its start that only ask a proxy for a tunnel.
func (s *Stream) Preamble() uint32 { return s.preamble }

// InPreamble reports whether it has done no more so far than ask a proxy for a tunnel.
func (s *Stream) InPreamble() bool { return !s.spoken && !s.Done() }

// ServerName returns the one name that a stream's TLS asks for, if nothing but a preamble came before that.
func (s *Stream) ServerName() string {
	if s.spoken || s.Protocol != TLS || s.Err != nil || len(s.Names) != 1 {
		return ""
	}
	return s.Names[0]
}

// Forget keeps only the last target and name, which stand for the rest of the stream.
func (s *Stream) Forget() {
	s.Targets, s.Names = s.Targets[max(0, len(s.Targets)-1):], s.Names[max(0, len(s.Names)-1):]
}

func (s *Stream) start(data []byte) int {
	switch first := data[0]; {
	case first == recordHandshake:
		return s.clientHello(data)
	case first == 5 && (len(data) < 2 || data[1] > 0):
		return s.socksGreeting(data)
	case first == 4 && (len(data) < 2 || data[1] == socksConnect):
		return s.socks4(data)
	case bytes.HasPrefix(data, []byte("SSH-")):
		return s.finish(SSH)
	}
	return s.request(data)
}

func (s *Stream) finish(protocol Protocol) int {
	s.Protocol, s.done = protocol, true
	return 0
}

func (s *Stream) fail() int {
	s.Err = ErrUnreadable
	return 0
}

func (s *Stream) name(name string) {
	if name != "" && !slices.Contains(s.Names, name) {
		s.Names = append(s.Names, name)
	}
}

func (s *Stream) target(target Target) {
	if !slices.Contains(s.Targets, target) {
		s.Targets = append(s.Targets, target)
	}
}

// tunnel starts over, inside a tunnel to the target.
func (s *Stream) tunnel(target Target, used int) int {
	s.target(target)
	s.step, s.Protocol = nil, Undecided
	return used
}
