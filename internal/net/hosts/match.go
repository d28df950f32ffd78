package hosts

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// The wildcards of a pattern.
const (
	anyDepth  = "*."      // at its start: one label or more
	anyRegion = "*"       // as a later label: a cloud region
	anyLabel  = "{label}" // exactly one label
)

// region is the shape of a cloud region's label, such as "eu-west-1".
var region = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-[0-9]+$`)

// Match reports whether a pattern that allows hosts covers this one. A pattern is a name, an address,
// "*.example.com" for the subdomains of a name at any depth, "sts.*.example.com", where the star stands for
// one cloud region's label, or "{label}.example.com" for exactly one label.
//
// A leading star never reaches into a domain where anyone can get a subdomain: "*.amazonaws.com" does not
// cover a stranger's "loot.s3.amazonaws.com".
func Match(pattern, host string) bool {
	pattern, host = Normal(pattern), Normal(host)
	if !strings.ContainsAny(pattern, "*{") {
		return host != "" && pattern == host
	}
	domain, deep := strings.CutPrefix(pattern, anyDepth)
	before := host
	for rest := domain; rest != ""; {
		var want, label string
		rest, want = cutLastLabel(rest)
		if before, label = cutLastLabel(before); !labelFits(want, label) {
			return false
		}
	}
	if IsAddress(host) || deep != (before != "") || !strings.Contains(pattern, ".") {
		return false
	}
	if !deep {
		return true
	}
	suffix, _ := publicsuffix.PublicSuffix(host)
	return len(suffix) < len(host)-len(before)-1
}

func cutLastLabel(name string) (rest, label string) {
	dot := strings.LastIndexByte(name, '.')
	return name[:max(dot, 0)], name[dot+1:]
}

// labelFits reports whether a pattern's label covers a host's.
func labelFits(want, label string) bool {
	switch want {
	case anyLabel:
		return label != ""
	case anyRegion:
		return region.MatchString(label)
	}
	return want == label
}

// googleAPIs is on the public suffix list because of the buckets two labels below it. One label below it, all is Google's.
const googleAPIs = anyLabel + ".googleapis.com"

// CheckPattern says why a pattern for [Match] cannot be used. The error quotes it.
func CheckPattern(pattern string) error {
	normal := Normal(pattern)
	domain, deep := strings.CutPrefix(normal, anyDepth)
	labels := strings.Split(domain, ".")
	wild := -1 // the last label that stands for any
	for i, label := range labels {
		switch {
		case label == anyLabel:
			labels[i], wild = "x", i
		case label == anyRegion && i > 0 && i < len(labels)-1:
			labels[i] = "eu-west-1"
		}
	}
	if !Valid(strings.Join(labels, ".")) {
		return fmt.Errorf("%q is not a host name; leave out any scheme, port or path", pattern)
	}
	if (deep || wild >= 0) && normal != googleAPIs && isOpenToAll(strings.Join(labels[wild+1:], ".")) {
		return fmt.Errorf("%q covers a domain where anyone can get a subdomain; name each host", pattern)
	}
	return nil
}

// isOpenToAll reports whether anyone can get a name right below a domain. One such as "internal" is a network's own.
func isOpenToAll(domain string) bool {
	suffix, _ := publicsuffix.PublicSuffix("x." + domain)
	_, icann := publicsuffix.PublicSuffix(domain)
	return domain == "" || len(suffix) >= len(domain) && (strings.Contains(domain, ".") || icann)
}

// Registered gives the domain that somebody registered, of which a host is a part, or else the host.
func Registered(host string) string {
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}
