// Package keyboard knows whether a call could have typed at a terminal, and so answered a question in a person's place.
//
// A call can push keys into a terminal, write to one and have it reply, or ask whatever feeds it: tmux, screen, or an
// emulator with a control socket. It can also ask the display server or the session bus. The kernel reports each such contact. A [Log] keeps the latest of each kind, and works
// out only when an answer comes which of them lead to that terminal.
package keyboard

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"vigil/internal/support/procs"
	"vigil/sensor"
)

const (
	// justBefore is how long before a question keys that were typed can still answer it. Sweep must run more often.
	justBefore = 30 * time.Second
	// arrangedFor is that time for a contact that may have told a server to type later.
	arrangedFor = time.Hour

	maxClients = 256
)

// effect is what a contact may have done.
type effect uint8

const (
	arranges effect = iota // anything, now or later
	types                  // pressed keys, now
	looks                  // nothing that reaches a terminal's input
)

// kind is what contacts share that only differ in their time.
type kind struct {
	uid uint32
	// server is a process, and terminal a pseudo-terminal. With neither, the contact may have been with any.
	server   int
	terminal terminal
	// socket is the last name in the path of the server's.
	socket string
	client
}

// client is what the program behind a contact asked of its server. Its effect holds only if that runs the same program.
type client struct {
	effect  effect
	program uint64 // an inode
}

// contacts are those of one kind.
type contacts struct {
	last time.Time
	// holders are those that made them, while they may still be using them.
	holders map[holder]bool
}

// holder is a call, since a descriptor outlives its process in that one's children. For a known client it is one process.
type holder struct {
	call uint64
	pid  int
}

// Kernel is what a Log needs of the sensor.
type Kernel interface {
	Processes() ([]sensor.Followed, error)
	Health() (sensor.Health, error)
}

// Log is safe for concurrent use.
type Log struct {
	kernel Kernel

	mu       sync.Mutex
	contacts map[kind]*contacts
	clients  *simplelru.LRU[uint64, client] // by process
	// lost is the kernel's count of lost facts, and lostAt when that last rose.
	lost   uint64
	lostAt time.Time
}

// New returns an empty log.
func New(kernel Kernel) *Log {
	clients, _ := simplelru.NewLRU[uint64, client](maxClients, nil) // fails only for a size of 0
	health, _ := kernel.Health()                                    // Status reports a failure
	return &Log{kernel: kernel, contacts: map[kind]*contacts{}, clients: clients, lost: health.LostFacts}
}

// Executed notes the start of a call's program. agentEnv is its agent's environment.
func (l *Log) Executed(p sensor.Process, exec sensor.Exec, agentEnv []string) {
	name := path.Base(exec.Program.Path)
	read, known := multiplexers[name]
	if slices.Contains(clipboards, name) {
		read, known = func([]string) effect { return looks }, true
	}
	if !known || exec.Cut || exec.Written || len(exec.Argv) == 0 || loadsOwnCode(exec.Env, agentEnv) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients.Add(p.ID, client{read(exec.Argv[1:]), exec.Program.ID.Ino})
}

// Note adds a contact.
func (l *Log) Note(p sensor.Process, contact sensor.Contact) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k := kind{uid: p.UID, server: contact.Server, terminal: terminalOf(contact.Terminal), client: client{effect: types}}
	by := holder{call: p.Call}
	if k.server != 0 {
		_, k.socket = path.Split(contact.Socket)
		if k.client, _ = l.clients.Get(p.ID); k.effect != arranges {
			by.pid = p.PID
		}
	}
	c := l.contacts[k]
	if c == nil {
		c = &contacts{holders: map[holder]bool{}}
		l.contacts[k] = c
	}
	c.last, c.holders[by] = time.Now(), true
}

// running returns a test of whether a holder still runs.
func (l *Log) running() func(holder) bool {
	followed, err := l.kernel.Processes()
	runs := map[holder]bool{}
	for _, p := range followed {
		runs[holder{p.Call, 0}], runs[holder{p.Call, p.PID}] = true, true
	}
	return func(h holder) bool { return runs[h] || err != nil }
}

// Sweep counts each contact whose holder still runs as made now, and forgets those that can no longer matter.
func (l *Log) Sweep() {
	health, _ := l.kernel.Health() // as in New
	l.mu.Lock()
	defer l.mu.Unlock()
	if health.LostFacts > l.lost {
		l.lost, l.lostAt = health.LostFacts, time.Now()
	}
	running := sync.OnceValue(l.running)
	for k, c := range l.contacts {
		if maps.DeleteFunc(c.holders, func(h holder, _ bool) bool { return !running()(h) }); len(c.holders) > 0 {
			c.last = time.Now()
		} else if time.Since(c.last) > 2*arrangedFor {
			delete(l.contacts, k)
		}
	}
}

// recent returns when each kind of a user's contacts was last made, and whether one may have gone unreported since a time.
func (l *Log) recent(uid uint32, since time.Time) (last map[kind]time.Time, lost bool) {
	l.Sweep()
	l.mu.Lock()
	defer l.mu.Unlock()
	last = map[kind]time.Time{}
	for k, c := range l.contacts {
		if k.uid == uid {
			last[k] = c.last
		}
	}
	return last, l.lostAt.After(since.Add(-justBefore))
}

const lostEvents = "the kernel lost events just then, so a call may have given it unseen"

// DoubtTerminal says how a call of a user's could have typed at a process's terminal from a time on, or returns "".
func (l *Log) DoubtTerminal(uid uint32, pid int, since time.Time) string {
	last, lost := l.recent(uid, since)
	if lost {
		return lostEvents
	}
	if len(last) == 0 {
		return ""
	}
	var servers []int
	for k := range last {
		if k.server != 0 && !slices.Contains(servers, k.server) {
			servers = append(servers, k.server)
		}
	}
	in := inputOf(pid, servers)
	for k, at := range last {
		isFresh := at.After(since.Add(-justBefore))
		switch {
		case k.server != 0:
			if !in.feeders[k.server] || slices.Contains(forwarders, programOf(k.server)) {
				continue
			}
			if e := k.effectOnServer(); e == types && isFresh || e == arranges && at.After(since.Add(-arrangedFor)) {
				return fmt.Sprintf("a call has used the %s behind this terminal, and could have typed it", programOf(k.server))
			}
		case !isFresh || len(in.terminals) == 0:
		case k.terminal == terminal{}:
			return "a call has pushed keys into a terminal"
		case in.terminals[k.terminal] && at.After(in.began): // before that, its number was another terminal's
			return "a call has opened this terminal"
		}
	}
	return ""
}

func programOf(pid int) string { return strings.TrimSuffix(path.Base(procs.Exe(pid)), " (deleted)") }
