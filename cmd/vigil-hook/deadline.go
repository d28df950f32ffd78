package main

import (
	"errors"
	"syscall"
	"unsafe"
)

// deadline is the time that is left for waiting. The kernel counts it down in
// ppoll, so there is no timer, no second thread and no clock to jump. A nil one never comes.
type deadline syscall.Timespec

// Events of poll(2).
const (
	pollIn  = 0x1
	pollOut = 0x4
)

// wait returns when fd is ready for the event, or with ETIMEDOUT.
func (d *deadline) wait(fd int, event int16) error {
	poll := struct {
		fd              int32
		events, revents int16
	}{fd: int32(fd), events: event}
	for {
		ready, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(d)), 0, 0, 0)
		switch {
		case errno == syscall.EINTR:
		case errno != 0:
			return errno
		case ready == 0:
			return syscall.ETIMEDOUT
		default:
			return nil
		}
	}
}

// readAll returns prefix and then fd to its end, or fails with EFBIG past limit bytes.
func (d *deadline) readAll(prefix string, fd, limit int) ([]byte, error) {
	data := append(make([]byte, 0, 64<<10), prefix...) // pages that are not written cost nothing
	for len(data) <= limit {
		if len(data) == cap(data) {
			data = append(make([]byte, 0, min(4*len(data), limit+1)), data...)
		}
		if err := d.wait(fd, pollIn); err != nil {
			return nil, err
		}
		n, err := syscall.Read(fd, data[len(data):cap(data)])
		switch {
		case transient(err):
		case err != nil:
			return nil, err
		case n == 0:
			return data, nil
		default:
			data = data[:len(data)+n]
		}
	}
	return nil, syscall.EFBIG
}

// fill reads from fd until buf is full.
func (d *deadline) fill(fd int, buf []byte) error {
	for len(buf) > 0 {
		n, err := syscall.Read(fd, buf)
		if transient(err) {
			n, err = 0, d.wait(fd, pollIn)
		} else if n == 0 {
			err = errBroken
		}
		if err != nil {
			return err
		}
		buf = buf[n:]
	}
	return nil
}

// drain discards a bounded amount more of fd. A client whose write breaks may
// report that, in place of the hook's verdict.
func (d *deadline) drain(fd int) {
	buf := make([]byte, 64<<10)
	for left := 256 << 20; left > 0 && d.wait(fd, pollIn) == nil; {
		n, err := syscall.Read(fd, buf)
		if n <= 0 && !transient(err) {
			return
		}
		left -= n
	}
}

// send writes all of data to a non-blocking socket.
func (d *deadline) send(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := syscall.SendmsgN(fd, data, nil, nil, syscall.MSG_NOSIGNAL)
		if transient(err) {
			n, err = 0, d.wait(fd, pollOut)
		}
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

func transient(err error) bool {
	return errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR)
}
