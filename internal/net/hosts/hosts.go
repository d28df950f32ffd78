// Package hosts is the one place that parses, matches and classes a host. It imports nothing of VIGIL's.
package hosts

import (
	"net/netip"
	"regexp"
	"strings"
	"sync"
)

const (
	// maxName is the length of the longest name in DNS.
	maxName = 253
	// maxSpelled is the length of the longest host that is read from a target. One past maxName cannot be
	// looked up, but may be a secret that a call tries to send.
	maxSpelled = 4096
)

// Normal gives the one spelling of a name or an address: lower case, with no final dot, brackets or zone,
// and a mapped IPv4 address as plain IPv4.
func Normal(host string) string {
	host = strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[] \t\r\n")), ".")
	if strings.Contains(host, ":") {
		if addr, err := netip.ParseAddr(host); err == nil {
			return addr.Unmap().WithZone("").String()
		}
	}
	return host
}

// IsAddress reports whether a host is an IP address.
func IsAddress(host string) bool {
	if host == "" || host[0] > '9' && !strings.Contains(host, ":") { // a name, for which the parser would make an error
		return false
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

// Valid reports whether a host is an address, or has the form of a name in DNS.
func Valid(host string) bool { return isName(host) || IsAddress(host) }

func isName(host string) bool {
	hasLetter, before := false, byte('.')
	for _, c := range []byte(host) {
		isLetter := (c|0x20)-'a' < 26
		mayStartLabel := isLetter || c-'0' < 10 || c == '_'
		if !mayStartLabel && (before == '.' || c != '-' && c != '.') {
			return false
		}
		hasLetter, before = hasLetter || isLetter, c
	}
	return hasLetter && before != '.' && len(host) <= maxName
}

// spelledName is wider than a name in DNS, since data that is put in a name may be in any alphabet.
var spelledName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_=+-]+(\.[\pL\pN_=+-]+)*\.?$`) })

// Of returns the host in a URL, in "user@host:path" or in a bare "host:port", in the letter case that it was
// written in. It is "" if the host is not plain to see.
func Of(target string) string {
	target = strings.TrimSpace(target)
	if scheme, rest, ok := strings.Cut(target, "://"); ok && !strings.ContainsAny(scheme, "/?#") {
		if strings.EqualFold(scheme, "file") {
			return ""
		}
		target = rest
	}
	if end := strings.IndexAny(target, "/?#"); end >= 0 {
		target = target[:end]
	}
	// Programs disagree on whether a backslash ends the host.
	if strings.Contains(target, `\`) {
		return ""
	}
	target = target[strings.LastIndexByte(target, '@')+1:]
	if isIPv6 := strings.Contains(target, ":") && IsAddress(target); isIPv6 {
		return target
	}
	if inner, ok := strings.CutPrefix(target, "["); ok {
		if inner, _, _ = strings.Cut(inner, "]"); IsAddress(inner) {
			return inner
		}
	}
	if host, _, _ := strings.Cut(target, ":"); isName(host) || len(host) <= maxSpelled && spelledName().MatchString(host) {
		return host
	}
	return ""
}
