package hosts

import (
	"regexp"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// region is the shape of a cloud region's label, such as "eu-west-1".
var region = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-[0-9]+$`)

// Match reports whether a pattern that allows hosts covers this one. A pattern is a name, an address,
// "*.example.com" for the subdomains of a name at any depth, or "sts.*.example.com", where the star stands for
// one cloud region's label.
//
// A leading star never reaches into a domain where anyone can get a subdomain: "*.amazonaws.com" does not
// cover a stranger's "loot.s3.amazonaws.com".
func Match(pattern, host string) bool {
	pattern, host = Normal(pattern), Normal(host)
	if host == "" {
		return false
	}
	before, after, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == host
	}
	middle, ok := strings.CutSuffix(host, after)
	if !ok || middle == "" || !strings.HasPrefix(after, ".") {
		return false
	}
	if before != "" {
		label, ok := strings.CutPrefix(middle, before)
		return ok && strings.HasSuffix(before, ".") && region.MatchString(label)
	}
	if IsAddress(host) {
		return false
	}
	suffix, _ := publicsuffix.PublicSuffix(host)
	return len(suffix) < len(after)-1
}

// Under reports whether a normal host is a normal domain or lies below it. A star in the domain stands for any one label.
// It covers more than Match does, so it is for lists of hosts that are trusted less.
func Under(domain, host string) bool {
	for domain != "" {
		d, h := strings.LastIndexByte(domain, '.'), strings.LastIndexByte(host, '.')
		if label := domain[d+1:]; host == "" || label != "*" && label != host[h+1:] {
			return false
		}
		domain, host = domain[:max(d, 0)], host[:max(h, 0)]
	}
	return true
}

// Registered gives the domain that somebody registered, of which a host is a part, or else the host.
func Registered(host string) string {
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}
