package web

import (
	"errors"
	"net/netip"
	"slices"
	"sync/atomic"

	"vigil/internal/support/procs"
	"vigil/sensor"
)

var (
	errAgent    = errors.New("this page is for people, and does not answer an agent or its calls")
	errNoHolder = errors.New("cannot tell which process is asking, so it might be an agent; use a browser on this machine, or `ssh -L`")
)

// peers finds out who is at the other end of a loopback connection.
type peers struct {
	dialer     func(from, to netip.AddrPort) (sensor.Dialed, error)
	underAgent func(pid int) bool
	last       atomic.Int64 // the process found last, which a browser's next connection also comes from
}

// identify returns the user who made the connection. It fails unless a process is
// seen to hold it, so hiding or leaving gains nothing.
func (p *peers) identify(from, to netip.AddrPort) (uid uint32, err error) {
	socket, err := p.dialer(from, to)
	if err != nil {
		return 0, errors.Join(errNoHolder, err)
	}
	if socket.By != (sensor.Process{}) { // a call made it, whoever holds it now
		return 0, errAgent
	}
	for _, pid := range slices.Concat([]int{int(p.last.Load())}, procs.NewestFirst()) {
		if !procs.HoldsSocket(pid, socket.Inode) {
			continue
		}
		if p.underAgent(pid) {
			return 0, errAgent
		}
		if procs.HoldsSocket(pid, socket.Inode) { // still, since a process that has ended is under no agent
			p.last.Store(int64(pid))
			return socket.UID, nil
		}
	}
	return 0, errNoHolder
}
