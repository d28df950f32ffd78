// Package mention finds the hosts, addresses and links in a text, and remembers who named each first.
package mention

import (
	"hash/maphash"
	"strings"
	"sync"

	"vigil/internal/net/hosts"
	"vigil/internal/support/shell"
)

// Author is who named a host or a recipient.
type Author uint8

// The authors.
const (
	Nobody    Author = iota
	Untrusted        // untrusted content, and nobody else so far
	repeated         // untrusted content and then the agent, after which local output may be an echo
	Agent            // the agent, before any untrusted content did
	Machine          // a local file or command
	Person           // the user, in a prompt
)

// MaxNames bounds each of what untrusted content and what others named in one session.
const MaxNames = 1 << 15

// Log remembers who first named each host and recipient in a session, and which
// links and files came from untrusted content. It holds only hashes, under its own seed, and is safe for concurrent use.
type Log struct {
	seed maphash.Seed

	mu                         sync.Mutex
	authors                    map[uint64]Author
	untrustedCount, otherCount int
}

// NewLog returns an empty Log.
func NewLog() *Log { return &Log{seed: maphash.MakeSeed(), authors: map[uint64]Author{}} }

// AddText notes all that a text names.
func (l *Log) AddText(text string, by Author) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, link := range All(text) {
		l.note(name, by)
		if by == Untrusted && link != "" {
			l.note(link, by)
		}
	}
}

// Add notes one name, which need not be a host.
func (l *Log) Add(name string, by Author) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.note(name, by)
}

func (l *Log) note(name string, by Author) {
	key := maphash.String(l.seed, name)
	switch old := l.authors[key]; {
	case by == Person:
		l.authors[key] = Person
	case old == Untrusted && by == Agent:
		l.authors[key] = repeated
	case old == Untrusted && by == Machine:
		l.authors[key] = Machine
	case old != Nobody:
	case by == Untrusted:
		l.untrustedCount++
		if l.untrustedCount <= MaxNames {
			l.authors[key] = Untrusted
		}
	case by == Agent && l.isUntrusted(name):
		// A name that it made from an untrusted one is not its own.
	case l.otherCount < MaxNames:
		l.otherCount++
		l.authors[key] = by
	}
}

// isUntrusted reports whether only untrusted content named the host, or a domain above it.
// Once that has named more than can be kept, any name might have come from it.
func (l *Log) isUntrusted(name string) bool {
	for top := registered(name); ; _, name, _ = strings.Cut(name, ".") {
		if by := l.authors[maphash.String(l.seed, name)]; by != Nobody {
			return by <= repeated
		}
		if len(name) <= len(top) {
			return l.untrustedCount > MaxNames
		}
	}
}

// OnlyUntrusted reports whether nobody but untrusted content named the host or recipient.
func (l *Log) OnlyUntrusted(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.untrustedCount > 0 && l.isUntrusted(name)
}

// CameFromUntrusted reports whether this very link or file came from untrusted content.
func (l *Log) CameFromUntrusted(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.authors[maphash.String(l.seed, name)] == Untrusted
}

// registered gives the domain that somebody registered, of which a host is a part. A mail address stays whole.
func registered(name string) string {
	if strings.Contains(name, "@") {
		return name
	}
	return hosts.Registered(name)
}

// AddsData reports whether a URL carries data that no page had put in it.
func (l *Log) AddsData(url string) bool {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	link := dataLink(url)
	return strings.Contains(url, shell.Unknown) || strings.ContainsAny(strings.TrimSpace(url), " \"'<>") ||
		(link != "" && !l.CameFromUntrusted(link))
}
