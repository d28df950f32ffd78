package keyboard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/support/procs"
)

var (
	// displays are the servers that let any client press keys and buttons. GNOME's and KDE's compositors ask the person first.
	displays = []string{"Xorg", "X", "Xvnc", "Xtigervnc", "sway", "Hyprland", "river", "wayfire", "labwc", "niri", "ydotoold"}
	// clipboards are their clients that press none, and that agents start all the time.
	clipboards = []string{"xclip", "xsel", "wl-copy", "wl-paste"}
)

// busSocket is the name of a session bus's socket.
const busSocket = "bus"

// doubt returns the first thing that how says of a user's contacts with servers from a time on, or "".
func (l *Log) doubt(uid uint32, since time.Time, how func(kind) string) string {
	last, lost := l.recent(uid, since)
	if lost {
		return lostEvents
	}
	for k, at := range last {
		if k.server == 0 || !at.After(since.Add(-justBefore)) {
			continue
		}
		if doubt := how(k); doubt != "" {
			return doubt
		}
	}
	return ""
}

// DoubtDisplay says how a call of a user's could have pressed a key or a button in any window, from a time on, or returns "".
func (l *Log) DoubtDisplay(uid uint32, since time.Time) string {
	return l.doubt(uid, since, func(k kind) string {
		if program := programOf(k.server); slices.Contains(displays, program) && !k.isClipboard() {
			return fmt.Sprintf("a call has used the display (%s), and could have pressed keys or buttons", program)
		}
		return ""
	})
}

// isClipboard reports whether the contact's client was one of the system's own clipboard programs.
func (k kind) isClipboard() bool {
	return k.effect == looks && slices.ContainsFunc(clipboards, func(name string) bool {
		var stat unix.Stat_t
		return unix.Stat("/usr/bin/"+name, &stat) == nil && stat.Ino == k.program
	})
}

// DoubtBus says how a call of a user's could have used the session bus that a process serves, from a time on, or returns "".
func (l *Log) DoubtBus(uid uint32, server int, since time.Time) string {
	return l.doubt(uid, since, func(k kind) string {
		// systemd listens for many other services, such as key agents. Its own sockets start programs.
		isOthers := programOf(k.server) == "systemd" && !slices.Contains([]string{busSocket, "private", ""}, k.socket) && !strings.HasPrefix(k.socket, "io.systemd.")
		if k.server == server && !isOthers {
			return "a call has used the session bus, and could have pressed the button"
		}
		return ""
	})
}

// DoubtKonsole says how a call of a user's could have typed at a process through Konsole, which takes keys over the
// session bus, from a time on, or returns "".
func (l *Log) DoubtKonsole(uid uint32, pid int, since time.Time) string {
	if procs.Getenv(procs.Inspect(pid).Env, "KONSOLE_DBUS_SERVICE") == "" {
		return ""
	}
	return l.doubt(uid, since, func(k kind) string {
		if k.socket == busSocket {
			return "a call has used the session bus, and could have had Konsole type it"
		}
		return ""
	})
}
