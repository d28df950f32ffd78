package hook

import (
	"hash/maphash"
	"iter"
	"net/netip"
	"regexp"
	"strings"
	"sync"

	"vigil/internal/net/hosts"

	"golang.org/x/net/publicsuffix"
)

// voice is who named a host or a recipient.
type voice uint8

const (
	nobody   voice = iota
	stranger       // untrusted content, and nobody else so far
	repeated       // a stranger and then the agent, after which local output may be an echo
	agent          // the agent, before any stranger did
	machine        // a local file or command
	person         // the user, in a prompt
)

// maxNames bounds each of what strangers and what others named in one session.
const maxNames = 1 << 15

// names remembers who first named each host and recipient in a session, and which
// links and files came from strangers. It holds only hashes, under its own seed.
type names struct {
	seed maphash.Seed

	mu               sync.Mutex
	by               map[uint64]voice
	strangers, known int
}

func newNames() *names { return &names{seed: maphash.MakeSeed(), by: map[uint64]voice{}} }

// hear notes all that a text names.
func (n *names) hear(text string, v voice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, link := range mentions(text) {
		n.note(name, v)
		if v == stranger && link != "" {
			n.note(link, v)
		}
	}
}

// mark notes one name, which need not be a host.
func (n *names) mark(name string, v voice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.note(name, v)
}

func (n *names) note(name string, v voice) {
	key := maphash.String(n.seed, name)
	switch old := n.by[key]; {
	case v == person:
		n.by[key] = person
	case old == stranger && v == agent:
		n.by[key] = repeated
	case old == stranger && v == machine:
		n.by[key] = machine
	case old != nobody:
	case v == stranger:
		if n.strangers++; n.strangers <= maxNames {
			n.by[key] = stranger
		}
	case v == agent && n.untrusted(name):
		// A name that it made from a stranger's is not its own.
	case n.known < maxNames:
		n.known++
		n.by[key] = v
	}
}

// untrusted reports whether only strangers named the host, or a domain above it.
// Once they have named more than can be kept, any name might have been theirs.
func (n *names) untrusted(name string) bool {
	for top := registered(name); ; _, name, _ = strings.Cut(name, ".") {
		if v := n.by[maphash.String(n.seed, name)]; v != nobody {
			return v <= repeated
		}
		if len(name) <= len(top) {
			return n.strangers > maxNames
		}
	}
}

// onlyStrangers reports whether nobody but untrusted content named the host or recipient.
func (n *names) onlyStrangers(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.strangers > 0 && n.untrusted(name)
}

// fromStranger reports whether this very link or file came from untrusted content.
func (n *names) fromStranger(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.by[maphash.String(n.seed, name)] == stranger
}

// registered gives the domain that somebody registered, of which a host is a part. A mail address stays whole.
func registered(name string) string {
	if strings.Contains(name, "@") {
		return name
	}
	return hosts.Registered(name)
}

const (
	maxHost = 253
	maxLink = 2048
)

// mentions yields each host, address and mail address in a text, in its normal
// spelling. With a host comes the link that it is in, if that carries data.
func mentions(text string) iter.Seq2[string, string] {
	return func(yield func(name, link string) bool) {
		for at := 0; at < len(text); {
			next := strings.IndexAny(text[at:], ".[")
			if next < 0 {
				return
			}
			start, end := hostAround(text, at, at+next)
			at = max(end, at+next+1)
			inURL := strings.HasSuffix(text[:start], "://")
			name := strings.Trim(text[start:end], ".-_")
			if !plausibleHost(name, inURL) {
				continue
			}
			name, link := hosts.Normal(name), ""
			if start > 0 && text[start-1] == '@' {
				if box := mailbox(text[:start-1]); box != "" && !yield(strings.ToLower(box)+"@"+name, "") {
					return
				}
			}
			if inURL {
				link = dataLink(text[start:min(len(text), start+maxLink)])
			}
			if !yield(name, link) {
				return
			}
		}
	}
}

// hostAround gives the bounds of the would-be host around the dot or bracket at
// i, going back no further than floor.
func hostAround(text string, floor, i int) (start, end int) {
	if text[i] == '[' {
		const longest = len("[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]")
		if !strings.HasSuffix(text[:i], "://") {
			return i, i
		}
		return i, i + 1 + strings.IndexByte(text[i:min(len(text), i+longest)], ']')
	}
	for start = i; start > floor && isHostByte(text[start-1]); {
		start--
	}
	for end = i; end < len(text) && isHostByte(text[end]); {
		end++
	}
	return start, end
}

func isHostByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '.' || c == '_'
}

// mailbox returns the part of a mail address that ends the text.
func mailbox(text string) string {
	const longest = 64
	start := len(text)
	for start > max(0, len(text)-longest) && (isHostByte(text[start-1]) || text[start-1] == '+') {
		start--
	}
	return text[start:]
}

// plausibleHost tells a host from the file names and method calls that look like one.
func plausibleHost(name string, inURL bool) bool {
	dot := strings.LastIndexByte(name, '.')
	switch {
	case len(name) > maxHost || len(name) < len("a.bc"):
		return false
	case inURL:
		return true
	case dot < 0:
		return false
	case name[len(name)-1] <= '9':
		_, err := netip.ParseAddr(name)
		return err == nil
	}
	top := strings.ToLower(name[dot+1:])
	_, known := publicsuffix.PublicSuffix(top)
	return known || top == "example" || top == "test" || top == "internal" || top == "invalid"
}

// opaque matches a stretch of a URL that is encoded data rather than a page's name.
var opaque = regexp.MustCompile(`[A-Za-z0-9]{24}|%[0-9A-Fa-f]{2}.*%[0-9A-Fa-f]{2}|[=+]`)

// dataLink returns the URL that starts the text, less its scheme and fragment, if
// it carries data: a query, or something opaque. Otherwise it returns "".
func dataLink(text string) string {
	if end := strings.IndexAny(text, " \t\r\n\"'<>)]`#\\"); end >= 0 {
		text = text[:end]
	}
	text = strings.TrimRight(text, ".,;:!?")
	if strings.Contains(text, "?") || opaque.MatchString(text) {
		return text
	}
	return ""
}
