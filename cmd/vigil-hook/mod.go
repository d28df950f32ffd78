package main

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"vigil/internal/api/frame"
)

// linkMod joins the mod, on standard input and output, to the daemon until either leaves. It does not return.
//
// The daemon checks that the client itself started this process. This end checks that the client itself wrote each byte.
func linkMod(socket string) {
	// Not even the user's own processes may then trace it, or reach its memory and descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		exit(exitFailed, "vigil-hook cannot shield itself: "+err.Error())
	}
	// This fails for a pipe, which anyone could open again through /proc.
	if err := syscall.SetsockoptInt(syscall.Stdin, syscall.SOL_SOCKET, syscall.SO_PASSCRED, 1); err != nil {
		exit(exitFailed, "vigil-hook cannot tell who writes its input: "+err.Error())
	}

	left := deadline{Sec: deadlineSeconds}
	var (
		more bool
		line []byte
	)
	daemon, err := open(&left, socket, frame.Mod, nil)
	if err == nil {
		more, line, err = daemon.next(&left)
	}
	switch {
	case isAbsence(err):
		exit(exitOffline, "its daemon does not answer ("+socket+": "+err.Error()+"). The user can start it with `sudo vigild`")
	case err == nil && !more:
		exit(exitOffline, "a tool call started this client, or it runs outside the daemon's scope")
	}

	go relayRequests(daemon, os.Getppid())
	var forever *deadline
	for ; more; more, line, err = daemon.next(forever) {
		if forever.send(syscall.Stdout, line) != nil {
			os.Exit(0) // the client has gone
		}
	}
	if err == nil {
		err = errors.New("the daemon has stopped")
	}
	exit(exitFailed, err.Error())
}

// isAbsence reports whether an error means that no daemon is at work. A busy one is no such thing, since a call can make it so.
func isAbsence(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ETIMEDOUT) ||
		errors.Is(err, syscall.EACCES) || errors.Is(err, errStranger)
}

// relayRequests passes on what the client writes. The kernel names the sender, and never joins two senders' bytes in one read.
func relayRequests(daemon connection, client int) {
	var forever *deadline
	data, control := make([]byte, 256<<10), make([]byte, syscall.CmsgSpace(syscall.SizeofUcred))
	for {
		n, size, _, _, err := syscall.Recvmsg(syscall.Stdin, data, control, 0)
		switch {
		case transient(err):
			_ = forever.wait(syscall.Stdin, pollIn) // the next read meets the same error
		case err != nil || n == 0:
			os.Exit(0) // the client has gone
		case sender(control[:size]) != client:
			exit(exitFailed, "another process than the client wrote to vigil-hook")
		default:
			if err := forever.send(int(daemon), data[:n]); err != nil {
				return // the daemon's last frame says why
			}
		}
	}
}

// sender returns the process that a control message names, or -1.
func sender(control []byte) int {
	messages, err := syscall.ParseSocketControlMessage(control)
	if err != nil || len(messages) != 1 {
		return -1
	}
	credentials, err := syscall.ParseUnixCredentials(&messages[0])
	if err != nil || credentials.Pid == 0 {
		return -1
	}
	return int(credentials.Pid)
}
