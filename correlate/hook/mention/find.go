package mention

import (
	"iter"
	"net/netip"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/net/publicsuffix"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/lex"
	"vigil/internal/support/lazy"
)

const (
	maxHost = 253
	maxLink = 2048
)

// All yields each host, address and mail address in a text, in its normal
// spelling. With a host comes the link that it is in, if that carries data.
func All(text string) iter.Seq2[string, string] {
	return func(yield func(name, link string) bool) {
		for at := 0; at < len(text); {
			next := lex.Skip(text, at, func(c byte) bool { return c != '.' && c != '[' })
			if next == len(text) {
				return
			}
			start, end := hostAround(text, at, next)
			at = max(end, next+1)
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
	isKnown, seen := topDomains.Get(top)
	if !seen {
		_, isKnown = publicsuffix.PublicSuffix(top)
		topDomains.Add(strings.Clone(top), isKnown)
	}
	return isKnown || top == "example" || top == "test" || top == "internal" || top == "invalid"
}

// topDomains remembers which endings are top-level domains. Code repeats a few endings, and the list is slow to search.
var topDomains, _ = lru.New[string, bool](1024) // the size is valid

// opaque matches a stretch of a URL that is encoded data rather than a page's name.
var opaque = lazy.Regexp(`[A-Za-z0-9]{24}|%[0-9A-Fa-f]{2}.*%[0-9A-Fa-f]{2}|[=+]`)

// dataLink returns the URL that starts the text, less its scheme and fragment, if
// it carries data: a query, or something opaque. Otherwise it returns "".
func dataLink(text string) string {
	if end := strings.IndexAny(text, " \t\r\n\"'<>)]`#\\"); end >= 0 {
		text = text[:end]
	}
	text = strings.TrimRight(text, ".,;:!?")
	if strings.Contains(text, "?") || opaque().MatchString(text) {
		return text
	}
	return ""
}

// Recipients gives the mail addresses in a target, or else its host.
func Recipients(target string) []string {
	var found []string
	if !strings.Contains(target, "://") {
		for name := range All(target) {
			if strings.Contains(name, "@") {
				found = append(found, name)
			}
		}
	}
	if host := hosts.Of(target); found == nil && host != "" {
		return []string{host}
	}
	return found
}

// LooksLikeHost reports whether a word by itself is a host, and not a file's name or a method call.
func LooksLikeHost(word string) bool { return plausibleHost(word, false) }
