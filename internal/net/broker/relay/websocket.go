package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"sync/atomic"
)

// socket is the server's side of a WebSocket. What is written to it goes on once it has been ruled on.
type socket struct {
	server  io.ReadWriteCloser
	answers io.Reader
	frames  *io.PipeWriter
	// farewell is the last that the call reads, once it has been refused.
	farewell atomic.Pointer[strings.Reader]
}

func (x *exchange) watchFrames(server io.ReadWriteCloser) *socket {
	frames, written := io.Pipe()
	s := &socket{server: server, answers: server, frames: written}
	if hidden := x.conn.rulings.allHidden(); len(hidden) > 0 {
		s.answers = &hider{source: server, hidden: hidden}
	}
	x.Parts[PartBody].Fixed = true
	go func() {
		err := passFrames(server, frames, &scanner{exchange: x, format: format{isJSON: true}})
		if refused, ok := errors.AsType[refusal](err); ok {
			s.farewell.Store(strings.NewReader(closeFrame(string(refused))))
		}
		_ = server.Close()
		_, _ = io.Copy(io.Discard, frames) // until the call has read why
	}()
	return s
}

func (s *socket) Write(p []byte) (int, error) { return s.frames.Write(p) }
func (s *socket) Close() error                { return errors.Join(s.frames.Close(), s.server.Close()) }

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.answers.Read(p)
	if farewell := s.farewell.Load(); farewell != nil && n == 0 {
		return farewell.Read(p)
	} else if n > 0 {
		return n, nil // an error comes again
	}
	return n, err
}

// closeFrame says that a policy has ended the connection, with as much of the reason as fits.
func closeFrame(reason string) string {
	const final, policyViolation, maxReason = "\x88", "\x03\xf0", 123
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
	return final + string(rune(len(policyViolation)+len(reason))) + policyViolation + reason
}

// passFrames copies a client's frames as they are, each piece once its content has been ruled on.
func passFrames(to io.Writer, from io.Reader, s *scanner) error {
	const masked, lengthBits, maskSize = 0x80, 0x7f, 4
	buffer, plain := make([]byte, 32<<10), make([]byte, 32<<10)
	for {
		head := buffer[:2]
		if _, err := io.ReadFull(from, head); err != nil {
			return err
		}
		length := uint64(head[1] & lengthBits)
		lengthSize := map[uint64]int{126: 2, 127: 8}[length]
		if head = buffer[:2+lengthSize]; head[1]&masked != 0 {
			head = buffer[:len(head)+maskSize]
		}
		if _, err := io.ReadFull(from, head[2:]); err != nil {
			return err
		}
		if lengthSize > 0 {
			var wide [8]byte
			copy(wide[8-lengthSize:], head[2:2+lengthSize])
			length = binary.BigEndian.Uint64(wide[:])
		}
		var mask [maskSize]byte
		copy(mask[:], head[2+lengthSize:])
		for start, done := len(head), uint64(0); start > 0 || done < length; start = 0 {
			piece := buffer[start:][:min(length-done, uint64(len(buffer)-start))]
			if _, err := io.ReadFull(from, piece); err != nil {
				return err
			}
			for i, b := range piece {
				plain[i] = b ^ mask[(done+uint64(i))%maskSize]
			}
			if _, err := s.Write(plain[:len(piece)]); err != nil {
				return err
			}
			if err := s.check(); err != nil {
				return err
			}
			if _, err := to.Write(buffer[:start+len(piece)]); err != nil {
				return err
			}
			done += uint64(len(piece))
		}
	}
}
