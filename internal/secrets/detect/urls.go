package detect

import (
	"net/url"
	"strings"
)

// address is a URL in a text. net/url refuses many that programs accept, such as
// those with several hosts or with a bare "#" in the password.
type address struct {
	at    span
	user  span // with the password
	rest  span // path and query
	hosts []string
}

// addresses yields the URLs in a text.
func addresses(text string) func(yield func(address) bool) {
	return func(yield func(address) bool) {
		for done := 0; ; {
			i := strings.Index(text[done:], "://")
			if i < 0 {
				return
			}
			start := done + i + len("://")
			end := len(text)
			if next := strings.Index(text[start:], "://"); next >= 0 {
				end = start + skipBack(text[start:], next, isAlnum)
			}
			end = skip(text[:end], start, func(c byte) bool { return !isBreak(c) && c != '<' && c != '>' && c != '\\' })
			a := address{at: span{done + skipBack(text[done:], i, isAlnum), end}, user: span{start, start}}
			a.rest.start = start + userinfoLength(text[start:end])
			if a.rest.start > start {
				a.user.end = a.rest.start - 1
			}
			hosts := text[a.rest.start:skip(text[:end], a.rest.start, func(c byte) bool { return strings.IndexByte("/?#;)", c) < 0 })]
			a.hosts, a.rest = hostList(hosts), span{a.rest.start + len(hosts), end}
			if done = end; !yield(a) {
				return
			}
		}
	}
}

// userinfoLength measures "user:password@" at the start of s.
func userinfoLength(s string) int {
	end := skip(s, 0, func(c byte) bool { return c != '/' && c != '?' && c != '#' })
	if at := strings.LastIndexByte(s[:end], '@'); at >= 0 {
		return at + 1
	}
	// What follows the colon is no port, so it is a password with a delimiter in it.
	colon := strings.LastIndexByte(s[:end], ':')
	if at := strings.IndexByte(s, '@'); at >= 0 && colon >= 0 && s[0] != '[' && !every(s[colon+1:end], isDigit) {
		return at + 1
	}
	return 0
}

// hostList reads "a.example:5432,b.example", and leaves out what is no host.
func hostList(list string) []string {
	var hosts []string
	for item := range strings.SplitSeq(list, ",") {
		item, _, _ = strings.Cut(strings.TrimSpace(item), "/")
		if colon := strings.LastIndexByte(item, ':'); colon >= 0 && (strings.Count(item, ":") == 1 || colon > 0 && item[colon-1] == ']') {
			item = item[:colon]
		}
		if host := normalHost(item); isHost(host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// inAddress returns the secrets that a URL holds by its form: a password, a token
// in place of the user, or the last part of a webhook. keyed says that the name
// over the URL promises a key in its path. judge rules on a password.
func (k *knowledge) inAddress(text string, a address, keyed bool, judge func(role, string) bool) []sighting {
	var out []sighting
	see := func(name string, at span) {
		value := text[at.start:at.end]
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		if name == "password" && judge(rolePassword, value) || opaque(value) && !k.placeholder(value) {
			out = append(out, sighting{Found{Name: name, Value: value, Homes: a.hosts}, at})
		}
	}
	whole := text[a.at.start:a.at.end]
	user, _, hasPassword := strings.Cut(text[a.user.start:a.user.end], ":")
	if hasPassword {
		see("password", span{a.user.start + len(user) + 1, a.user.end})
	}
	// The key in a Sentry DSN is public.
	if len(out) == 0 && user != "" && !strings.Contains(whole, "sentry") {
		see("token", span{a.user.start, a.user.start + len(user)})
	}
	if keyed || strings.Contains(whole, "://hooks.") || strings.Contains(whole, "/api/webhooks/") {
		end := skip(text[:a.rest.end], a.rest.start, func(c byte) bool { return c == '/' || isAlnum(c) || c == '-' || c == '_' })
		end = skipBack(text, end, func(c byte) bool { return c == '/' })
		if start := skipBack(text, end, func(c byte) bool { return c != '/' }); start > a.rest.start {
			see("webhook", span{start, end})
		}
	}
	return out
}
