package main

import (
	"errors"
	"syscall"

	"vigil/internal/api/frame"
)

// maxReply is the largest frame from the daemon. A reply may hold the whole event again, escaped.
const maxReply = 8 * frame.MaxEvent

var errStranger = errors.New("another user's program listens there")

// connection is the descriptor of a socket to the daemon.
type connection int

// open connects to the daemon, and sends it a request.
func open(left *deadline, socket, route string, body []byte) (connection, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: socket}); err != nil {
		return 0, err
	}
	// The event may hold secrets, and a moved socket may lie where others can write.
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	if peer.Uid != 0 && int(peer.Uid) != syscall.Geteuid() {
		return 0, errStranger
	}
	for _, part := range [][]byte{frame.AppendHeader(nil, route, len(body)), body} {
		if err := left.send(fd, part); err != nil {
			return 0, err
		}
	}
	return connection(fd), nil
}

// next returns the body of the daemon's next frame, and whether more follow. A refusal is an error.
func (c connection) next(left *deadline) (more bool, body []byte, err error) {
	var header [frame.HeaderSize]byte
	if err := left.fill(int(c), header[:]); err != nil {
		return false, nil, err
	}
	nameSize, bodySize, ok := frame.ParseHeader(header[:])
	if !ok || bodySize > maxReply {
		return false, nil, errBroken
	}
	rest := make([]byte, nameSize+bodySize)
	if err := left.fill(int(c), rest); err != nil {
		return false, nil, err
	}
	name, body := string(rest[:nameSize]), rest[nameSize:]
	if name != frame.Item && name != frame.Done {
		return false, nil, errors.New(string(body))
	}
	return name == frame.Item, body, nil
}
