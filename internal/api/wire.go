// Package api is the daemon's socket: its routes, a client, and a server that
// knows callers by their peer credentials.
//
// The types here are the wire format, and what --json prints. They are kept apart from the stored records, so that a change
// of storage changes no script. Most have the fields of their record, and a Go conversion goes between the two.
package api

import (
	"errors"
	"io"
	"net"
	"time"

	"vigil/internal/api/frame"
)

// patience is how long either side may take to send or accept one frame.
const patience = 10 * time.Second

var errGarbage = errors.New("not VIGIL's protocol, or another version of it: use the vigil and vigild of one release")

// readHeader reads a frame up to its body.
func readHeader(r io.Reader) (name string, bodySize int, err error) {
	var buf [255]byte
	if _, err := io.ReadFull(r, buf[:frame.HeaderSize]); err != nil {
		return "", 0, err
	}
	nameSize, bodySize, ok := frame.ParseHeader(buf[:])
	if !ok {
		return "", 0, errGarbage
	}
	if _, err := io.ReadFull(r, buf[:nameSize]); err != nil {
		return "", 0, err
	}
	return string(buf[:nameSize]), bodySize, nil
}

func readBody(r io.Reader, size int) ([]byte, error) {
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	return body, err
}

func writeFrame(conn net.Conn, name string, body []byte) error {
	if err := conn.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	parts := net.Buffers{frame.AppendHeader(nil, name, len(body)), body}
	_, err := parts.WriteTo(conn)
	return err
}
