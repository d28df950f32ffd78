package keyboard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"vigil/internal/support/procs"
	"vigil/sensor"
)

// firstInode is that of /dev/pts/0. The rest follow by their numbers.
const firstInode = 3

// terminal is a pseudo-terminal, by its inode. Its file system has no major number.
type terminal struct{ minor, inode uint64 }

func terminalOf(id sensor.FileID) terminal { return terminal{id.Dev, id.Ino} }

// forwarders feed a terminal, but their sockets only lead to another machine, as to its SSH agent.
var forwarders = []string{"sshd", "sshd-session", "dropbear"}

// input is all that a process's keys come through.
type input struct {
	terminals map[terminal]bool
	// feeders are the processes that hold the other end of one.
	feeders map[int]bool
	// began is before the process's own terminal was made.
	began time.Time
}

// inputOf follows a process's terminal outward: to its feeder, which for a multiplexer has terminals of its own, and so on.
// It looks for feeders among the given servers, and the parents of the sessions on the way.
func inputOf(pid int, servers []int) input {
	in := input{terminals: map[terminal]bool{}, feeders: map[int]bool{pid: true}}
	stat, _ := procs.Stat(pid)
	if started, ok := procs.Started(stat.Session); ok {
		in.began = started.Add(-2 * time.Second)
	}
	// A command's own streams can be redirected, and those of its session's leader cannot.
	for _, t := range slices.Concat(endsOf(pid).terminals, endsOf(stat.Session).terminals) {
		in.terminals[t] = true
	}
	candidates := map[int]ends{}
	for _, server := range servers {
		candidates[server] = endsOf(server)
	}
	addMaker := func(inside int) { // such as the tmux or sudo that made its terminal
		if stat, _ := procs.Stat(inside); stat.TTY != 0 {
			maker := procs.Parent(stat.Session)
			candidates[maker] = endsOf(maker)
		}
	}
	addMaker(pid)
	for grown := true; grown; {
		grown = false
		for candidate, e := range candidates {
			if in.feeders[candidate] || !e.feeds(in.terminals) {
				continue
			}
			in.feeders[candidate], grown = true, true
			addMaker(candidate)
			for _, t := range e.terminals {
				in.terminals[t] = true
			}
		}
	}
	return in
}

// ends are the ends of pseudo-terminals that a process holds.
type ends struct {
	terminals []terminal
	// masters are the inodes of the terminals that it feeds.
	masters []uint64
}

func (e ends) feeds(terminals map[terminal]bool) bool {
	for t := range terminals {
		if slices.Contains(e.masters, t.inode) {
			return true
		}
	}
	return false
}

func endsOf(pid int) (e ends) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // one that has gone holds none
	for _, link := range links {
		var stat unix.Stat_t
		switch target, _ := os.Readlink(link); {
		case !strings.HasPrefix(target, "/dev/"):
		case filepath.Base(target) == "ptmx":
			info, _ := os.ReadFile(strings.Replace(link, "/fd/", "/fdinfo/", 1))
			_, rest, _ := strings.Cut(string(info), "tty-index:")
			var index uint64
			if _, err := fmt.Sscan(rest, &index); err == nil {
				e.masters = append(e.masters, firstInode+index)
			}
		case strings.HasPrefix(target, "/dev/pts/") && unix.Stat(link, &stat) == nil:
			e.terminals = append(e.terminals, terminal{uint64(unix.Minor(stat.Dev)), stat.Ino})
		}
	}
	return e
}

// effectOnServer is the contact's effect, if its client was the server's own program. Any other only has the name.
func (k kind) effectOnServer() effect {
	var stat unix.Stat_t
	if k.effect == arranges || unix.Stat(fmt.Sprintf("/proc/%d/exe", k.server), &stat) != nil || stat.Ino != k.program {
		return arranges
	}
	return k.effect
}
