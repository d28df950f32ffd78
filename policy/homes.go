package policy

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// AtHome reports whether the source's secrets may be sent to the destination.
//
// The machine itself and a host that a person approved are always homes.
// So is a host where every secret belongs. Unless anyone can publish there, it
// is enough that a person named the host, or wrote one secret that belongs there.
func (s Source) AtHome(to Destination) bool {
	if to.Local || to.Among(s.Approved) {
		return true
	}
	if len(s.Secrets) == 0 {
		return false
	}
	chosenByPerson := to.Among(s.Named) ||
		slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return !secret.ByAgent && to.Among(secret.Homes) })
	if chosenByPerson && !to.Public {
		return true
	}
	return !slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return !to.Among(secret.Homes) })
}

// Homes lists, sorted, every host that the source may be at home at. AtHome has
// the last word, since it asks more of a host where anyone can publish.
func (s Source) Homes() []string {
	homes := slices.Clone(s.Approved)
	if len(s.Secrets) > 0 {
		homes = append(homes, s.Named...)
	}
	var agents []string
	for _, secret := range s.Secrets {
		if secret.ByAgent {
			agents = append(agents, secret.Homes...)
		} else {
			homes = append(homes, secret.Homes...)
		}
	}
	slices.Sort(agents)
	for _, home := range slices.Compact(agents) {
		if !slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return !slices.Contains(secret.Homes, home) }) {
			homes = append(homes, home)
		}
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// Allowed reports whether the path may go on to the destination: its source is
// at home there, or the host is familiar and the path only may carry the secret.
func (p Path) Allowed(to Destination) bool {
	return p.Source.AtHome(to) || (to.Familiar && !p.Carries)
}

// Among reports whether one of the patterns, as MatchHost reads them, covers the
// destination's name or its address.
func (d Destination) Among(patterns []string) bool {
	name, addr := d.Host, ""
	if d.Addr.IsValid() {
		addr = d.Addr.String()
		// A sender can claim any address as its server's name. The real one counts.
		if _, err := netip.ParseAddr(NormalHost(name)); err == nil {
			name = ""
		}
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return MatchHost(pattern, name) || MatchHost(pattern, addr)
	})
}

// Name is the host's name, or its address when no name is known. It is what a
// person approves.
func (d Destination) Name() string {
	if d.Host == "" && d.Addr.IsValid() {
		return d.Addr.Unmap().String()
	}
	return d.Host
}

// String gives the destination for people, as "drop.example:443 (192.0.2.7)".
func (d Destination) String() string {
	name := d.Name()
	if name == "" {
		return "an unknown destination"
	}
	text := name
	if d.Port != 0 {
		text = net.JoinHostPort(name, strconv.Itoa(int(d.Port)))
	}
	if addr := d.Addr.Unmap(); addr.IsValid() && addr.String() != name {
		text += " (" + addr.String() + ")"
	}
	return text
}

// NormalHost gives the one spelling of a host name or address: lower case, with
// no final dot, brackets or zone, and a mapped IPv4 address as plain IPv4.
func NormalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[] \t\r\n")), ".")
	if strings.Contains(host, ":") {
		if addr, err := netip.ParseAddr(host); err == nil {
			return addr.Unmap().WithZone("").String()
		}
	}
	return host
}

// region is the shape of a cloud region's label, such as "eu-west-1".
var region = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-[0-9]+$`)

// MatchHost reports whether the pattern covers the host. A pattern is a name, an
// address, "*.example.com" for the subdomains of a name at any depth, or
// "sts.*.example.com", where the star stands for one cloud region's label.
//
// A leading star never reaches into a domain where anyone can get a subdomain:
// "*.amazonaws.com" does not cover a stranger's "loot.s3.amazonaws.com".
func MatchHost(pattern, host string) bool {
	pattern, host = NormalHost(pattern), NormalHost(host)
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
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	suffix, _ := publicsuffix.PublicSuffix(host)
	return len(suffix) < len(after)-1
}
