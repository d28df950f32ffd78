package broker

import (
	"slices"
	"strings"
	"sync"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/standin"
	"vigil/internal/support/lazy"
)

// Secret is one for which an agent's calls are given a stand-in. Do not store or log it.
type Secret struct {
	Value string
	// Homes are where it is swapped: what [Broker.HomesOf] returned, or the machine of a netrc entry.
	Homes []string
	// Ports are those beside 443 at which its homes serve HTTPS.
	Ports []uint16
}

// Terms are what the broker knows of an agent whose calls trust it. They never change.
type Terms struct {
	broker *Broker
	uid    uint32
	// secrets are by their stand-ins, which standIns lists.
	secrets  map[string]Secret
	standIns []string
	roots    func() roots
	// lookups has, for each public registry, the paths that no stranger can see requested.
	lookups map[string]string
}

// Terms returns those for an agent with this environment, whose calls get stand-ins for these secrets. It does no I/O.
// The environment is the person's own, as it was before VIGIL changed it.
func (b *Broker) Terms(uid uint32, env []string, secrets []Secret) *Terms {
	t := &Terms{broker: b, uid: uid, secrets: map[string]Secret{}, lookups: map[string]string{}}
	t.roots = sync.OnceValue(func() roots { return b.readRoots(uid, Authorities{Env: env}) })
	for _, secret := range secrets {
		standIn := standin.Of(b.parts.Users(uid).Index(), secret.Value)
		known, isKnown := t.secrets[standIn]
		if !isKnown {
			t.standIns = append(t.standIns, standIn)
		}
		t.secrets[standIn] = Secret{secret.Value, slices.Concat(known.Homes, secret.Homes), slices.Concat(known.Ports, secret.Ports)}
	}
	return t
}

// IsTrustedIn reports whether a program with this environment may still be pointed at one of the broker's files.
func (t *Terms) IsTrustedIn(env []string) bool {
	return slices.ContainsFunc(env, func(entry string) bool { return strings.Contains(entry, t.broker.parts.Dir) })
}

// IsShared reports whether the broker tells whose account a request to a host is for.
func (b *Broker) IsShared(host string) bool { return isShared(b.parts.Finder.Site(host)) }

// IsShared is the broker's.
func (t *Terms) IsShared(host string) bool { return t.broker.IsShared(host) }

// AddRegistry has new terms treat a package manager's public registry as a shared service, at which these paths only read.
func (t *Terms) AddRegistry(host, lookups string) { t.lookups[host] = lookups }

// IsRegistry reports whether AddRegistry was given the host.
func (t *Terms) IsRegistry(host string) bool { return t.lookups[host] != "" }

// site returns what is known of a host. The tables name no registry.
func (t *Terms) site(host string) detect.Site {
	site := t.broker.parts.Finder.Site(host)
	if t.IsRegistry(host) && !isShared(site) {
		auth := []string{detect.AuthHeader + "Authorization"}
		site.Class = hosts.Public
		site.Services = []detect.Service{{Path: t.lookups[host], Auth: auth, Reads: true, ReadingPosts: true}, {Auth: auth}}
	}
	return site
}

// isShared is false of a shared host that the tables say no more of. It may be a stranger's own, as a tunnel's or a bin's is.
func isShared(site detect.Site) bool { return site.Class >= hosts.Shared && site.IsListed() }

// NamesAt returns the names of the secrets whose stand-ins are swapped at a host.
func (t *Terms) NamesAt(host string) (names []string) {
	user, site := t.broker.parts.Users(t.uid), t.broker.parts.Finder.Site(host)
	for _, standIn := range t.standIns {
		if secret := t.secrets[standIn]; isHome(secret.Homes, host, site) {
			for _, path := range user.PathsOf(user.Index().ID(secret.Value)) {
				if len(path.Source.Secrets) == 1 && !slices.Contains(names, path.Source.Secrets[0].Name) {
					names = append(names, path.Source.Secrets[0].Name)
				}
			}
		}
	}
	return names
}

// Files writes the files that make the agent's calls trust the broker. It reads the person's own.
func (t *Terms) Files() (Files, error) { return t.broker.writeUsersFiles(t.uid, t.roots()) }

// HasStandIns reports whether the agent's calls get any.
func (t *Terms) HasStandIns() bool { return len(t.secrets) > 0 }

// Ports returns those at which connections may be for the broker.
func (t *Terms) Ports() []uint16 {
	ports := []uint16{HTTPSPort}
	for _, secret := range t.secrets {
		ports = append(ports, secret.Ports...)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// IsHome reports whether a host is the home of a stand-in.
func (t *Terms) IsHome(host string) bool {
	if !t.HasStandIns() {
		return false
	}
	site := t.broker.parts.Finder.Site(host)
	for _, secret := range t.secrets {
		if isHome(secret.Homes, host, site) {
			return true
		}
	}
	return false
}

// isHome reports whether one of the homes is the host, or one whose secrets its service takes.
func isHome(homes []string, host string, site detect.Site) bool {
	return slices.ContainsFunc(homes, func(home string) bool {
		return hosts.Match(home, host) || slices.ContainsFunc(site.Services, func(s detect.Service) bool { return hosts.Match(home, s.Home) })
	})
}

// Revise makes the worker of the agent's user have its requests ruled on afresh, from now on.
func (t *Terms) Revise() { t.broker.workers.revise(t.uid) }

var (
	// tokenName matches the names of secrets that are presented as they are, and otherName those that sign, unlock or log in.
	tokenName = lazy.Regexp(`(?i)(^|_)(token|pat|key|apikey)(_?\d+)?$`)
	otherName = lazy.Regexp(`(?i)secret|password|private|sign|webhook|encrypt|refresh|dsn|verif`)
	// neverSent matches those that are not sent with a request even if they have an issuer's prefix.
	neverSent = lazy.Regexp(`(?i)client_?secret|sign|webhook|encrypt|refresh|private|verif`)
)

// HomesOf returns the hosts at which the broker can swap an exported secret's stand-in. With none, a call must have the
// real value or nothing: it is for a database, a body or a signature, or a program reads what it says.
func (b *Broker) HomesOf(found detect.Found) (homes []string) {
	name, value := found.Name, found.Value
	isAWS := strings.HasPrefix(name, "AWS_") && (strings.HasSuffix(name, "_SECRET_ACCESS_KEY") || strings.HasSuffix(name, "_SESSION_TOKEN"))
	isToken := detect.HasIssuersPrefix(value) && !neverSent().MatchString(name) || tokenName().MatchString(name) && !otherName().MatchString(name)
	isWord := lex.Every(value, func(c byte) bool { return lex.IsBase64(c) || strings.IndexByte(".:=", c) >= 0 })
	if !isAWS && !isToken || !isWord || isJWT(value) {
		return nil
	}
	for _, home := range found.Homes {
		takesItInTheBody := slices.ContainsFunc(b.parts.Finder.Site(home).Services, func(s detect.Service) bool {
			return s.Path == "" && len(s.Auth) > 0 && strings.HasPrefix(s.Auth[0], detect.AuthField)
		})
		// A connection to this machine, or to an address, has no name for the broker to go by.
		if takesItInTheBody || hosts.IsLoopback(home) || hosts.IsAddress(home) {
			return nil
		}
		homes = append(homes, home)
	}
	return homes
}
