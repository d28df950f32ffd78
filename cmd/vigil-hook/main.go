// Command vigil-hook carries one hook event to the daemon, and its answer back.
//
// An agent runs it twice for every tool call, so it parses nothing and links
// almost nothing. When the daemon gives no answer, it hands the event to
// `vigil hook-offline`, which knows the tools.
//
// With --mod it stays, as the link between Claude Code's mod and the daemon.
//
// It reads no environment variable: a repository's settings can set those.
//
// It needs no share of a container's CPUs, and looking that up would cost a twentieth of its start.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"vigil/internal/api/frame"
)

// deadlineSeconds is well inside the timeout that `vigil setup` gives the hook:
// a client that gives up on a hook may run the call.
const deadlineSeconds = 5

// Exit statuses, as clients read them.
const (
	exitFailed = 1 // blocks only the events that `vigil setup` marks so
	exitDenied = 2
	// exitOffline tells the mod that no daemon is there for it.
	exitOffline = 3
)

const usage = `usage: vigil-hook [--client NAME] [--wait | --mod] [--socket PATH] <EVENT
Agents run this program. Install it with ` + "`vigil setup`."

var errBroken = errors.New("the answer was broken off, or comes from another version")

func main() {
	socket, tag, failed, args := frame.Socket, "", exitFailed, os.Args[1:]
	if len(args) >= 2 && args[0] == "--client" {
		// The client's name goes before the event. These clients run the call after exitFailed.
		tag, failed, args = args[1]+"\x00", exitDenied, args[2:]
	}
	route := frame.Hook
	if len(args) > 0 && args[0] == "--wait" {
		route, args = frame.PatientHook, args[1:]
	} else if len(args) > 0 && args[0] == "--mod" {
		route, args = frame.Mod, args[1:]
	}
	if len(args) == 2 && args[0] == "--socket" {
		socket = args[1]
	} else if len(args) != 0 {
		exit(exitDenied, usage)
	}
	if route == frame.Mod {
		linkMod(socket)
	}

	left := deadline{Sec: deadlineSeconds}
	event, err := left.readAll(tag, syscall.Stdin, frame.MaxEvent)
	if errors.Is(err, syscall.EFBIG) {
		left.drain(syscall.Stdin)
		exit(exitDenied, "VIGIL denies what it cannot check: the hook's input is larger than "+strconv.Itoa(frame.MaxEvent>>20)+" MiB. Split the work into smaller calls.")
	} else if err != nil {
		exit(exitDenied, "VIGIL denies what it cannot check: the hook's input could not be read: "+err.Error())
	}

	reply, err := ask(&left, socket, route, event)
	if err != nil {
		err = execOffline(event, socket+": "+err.Error())
		exit(failed, "VIGIL's daemon does not answer; start it with `sudo vigild`. The program `vigil` must also be beside vigil-hook: "+err.Error())
	}
	if len(reply) > 0 {
		if _, err := os.Stdout.Write(reply); err != nil {
			exit(failed, "VIGIL could not give its verdict: "+err.Error())
		}
	}
}

// ask sends the event to the daemon, and returns what to print.
func ask(left *deadline, socket, route string, event []byte) ([]byte, error) {
	daemon, err := open(left, socket, route, event)
	if err != nil {
		return nil, err
	}
	for {
		more, body, err := daemon.next(left)
		if !more {
			return body, err
		}
		*left = deadline{Sec: deadlineSeconds} // a person is being asked
	}
}

func exit(status int, message string) {
	_, _ = os.Stderr.WriteString(message + "\n")
	os.Exit(status)
}
