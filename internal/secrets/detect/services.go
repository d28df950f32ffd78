package detect

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
)

// The kinds of entry in a [Service]'s Auth. Those that end in a colon are followed by a name, or for a path by a
// regular expression whose one group is the credential.
const (
	AuthHeader = "header:"
	AuthQuery  = "query:"
	AuthField  = "field:"
	AuthPath   = "path:"
	// AuthSigV4 is AWS's signature, in a header or in a presigned link.
	AuthSigV4 = "sigv4"
	// AuthNone is for a service that takes no credential.
	AuthNone = "none"
)

// Service says how the broker tells whose account a request to a shared host is for, and who can read what it sends.
// The zero value is the general default.
type Service struct {
	// Hosts are patterns for [hosts.Match]. Path, if set, is a regular expression for the paths that the entry is for.
	// The first entry that fits a request decides.
	Hosts []string `toml:"hosts"`
	Path  string   `toml:"path"`

	// Auth lists where the service takes a credential. Left out, it may be anywhere.
	Auth []string `toml:"auth"`
	// Pair is set if the user name of Basic authentication only names the account whose password follows.
	Pair bool `toml:"pair"`
	// Home is a host whose secrets the service takes too.
	Home string `toml:"home"`
	// Issues is set if an answer holds a credential for the account that asked.
	Issues bool `toml:"issues"`
	// MakesKeys is set if it accepts a JWT only from a private key that it made itself for the account.
	MakesKeys bool `toml:"makes_keys"`
	// Files is set if a body is stored as it is, so that no field of it is a credential and none may be changed.
	Files bool `toml:"files"`

	// Reads is set if no stranger can see a request that only reads. ReadingPosts says that a POST here is one too.
	Reads        bool `toml:"reads"`
	ReadingPosts bool `toml:"reading_posts"`
	// Links is set if its reads are of signed links, whose credentials are for the link and no account.
	Links bool `toml:"links"`
	// Private is set for a host where anyone can publish, if what an account sends here stays in that account.
	Private bool `toml:"private"`
	// Place is a regular expression for "host/path", whose one group is the repository or bucket that is written to.
	// KnownAs is the name that a project has for it, with "$1" for that group.
	Place   string `toml:"place"`
	KnownAs string `toml:"known_as"`
	// Recipients are the fields and parameters that say to whom a message goes.
	Recipients []string `toml:"recipients"`
}

func (s *Service) validate() error {
	if len(s.Hosts) == 0 {
		return errors.New("a service has no hosts")
	}
	for _, host := range s.Hosts {
		if err := hosts.CheckPattern(host); err != nil && !hosts.IsBucket(strings.ReplaceAll(host, "*", "eu-west-1")) {
			return fmt.Errorf("service %w", err)
		}
	}
	if _, err := regexp.Compile(s.Path); err != nil {
		return fmt.Errorf("path %q is no regular expression: %w", s.Path, err)
	}
	grouped := s.Places(AuthPath)
	if s.Place != "" {
		grouped = append(grouped, s.Place)
	}
	for _, expression := range grouped {
		if re, err := regexp.Compile(expression); err != nil || re.NumSubexp() != 1 {
			return fmt.Errorf("%q is not a regular expression with one group", expression)
		}
	}
	for _, entry := range s.Auth {
		kind, name, _ := strings.Cut(entry, ":")
		isNamed := name != "" && slices.Contains([]string{AuthHeader, AuthQuery, AuthField, AuthPath}, kind+":")
		if !isNamed && entry != AuthSigV4 && entry != AuthNone {
			return fmt.Errorf("auth %q is none of header:NAME, query:NAME, field:NAME, path:REGEXP, sigv4 and none", entry)
		}
	}
	return nil
}

// Places returns what follows that kind in Auth.
func (s *Service) Places(kind string) (names []string) {
	for _, entry := range s.Auth {
		if name, ok := strings.CutPrefix(entry, kind); ok {
			names = append(names, name)
		}
	}
	return names
}

// Site is what the tables say of a host.
type Site struct {
	Class hosts.Class
	// Issuer names the issuer that answers there, if one does.
	Issuer   string
	Services []Service
}

// IsListed reports whether the host is run by a service that the tables know, so that no stranger hears its name looked up.
func (s Site) IsListed() bool { return s.Issuer != "" || len(s.Services) > 0 }

// byHost finds the entries whose patterns cover a host, in the order in which they were added.
type byHost[T any] struct {
	byDomain map[string][]patterned[T] // by the last two labels
}

type patterned[T any] struct {
	pattern string
	entry   T
}

func lastTwoLabels(host string) string {
	dot := strings.LastIndexByte(host, '.')
	return host[strings.LastIndexByte(host[:max(dot, 0)], '.')+1:]
}

func (b *byHost[T]) add(patterns []string, entry T) {
	if b.byDomain == nil {
		b.byDomain = map[string][]patterned[T]{}
	}
	for _, pattern := range patterns {
		domain := lastTwoLabels(hosts.Normal(pattern))
		b.byDomain[domain] = append(b.byDomain[domain], patterned[T]{pattern, entry})
	}
}

func (b *byHost[T]) find(host string) (entries []T) {
	for _, p := range b.byDomain[lastTwoLabels(host)] {
		if hosts.Match(p.pattern, host) {
			entries = append(entries, p.entry)
		}
	}
	return entries
}

// siteIndex finds what the tables say of a host.
type siteIndex struct {
	services byHost[Service]
	issuers  byHost[string]
}

// indexSites puts the configured tables first, so that they decide.
func indexSites(tables ...Tables) (x siteIndex) {
	for _, t := range tables {
		for _, service := range t.Services {
			x.services.add(service.Hosts, service)
		}
		for _, issuer := range t.Issuers {
			x.issuers.add(slices.Concat(issuer.Homes, issuer.Shared), issuer.Name)
		}
	}
	return x
}

// Site returns what the tables say of a host.
func (f *Finder) Site(host string) Site {
	k := f.known.Load()
	host = hosts.Normal(host)
	site := Site{Class: k.classes.Of(host), Services: k.sites.services.find(host)}
	if len(site.Services) > 0 && site.Services[0].Home != "" {
		host = site.Services[0].Home
	}
	if issuers := k.sites.issuers.find(host); len(issuers) > 0 {
		site.Issuer = issuers[0]
	}
	return site
}

// placesIn returns the names of the places that a setting's URLs lead to, at services that take no credential. Whoever
// names such a URL, as a Sentry DSN, has no other way to say that it is theirs.
func (k *knowledge) placesIn(value string) (places []string) {
	for a := range addresses(value) {
		host := hosts.Normal(hosts.Of(a.servers))
		for _, s := range k.sites.services.find(host) {
			if s.Place == "" || !slices.Contains(s.Auth, AuthNone) {
				continue
			}
			if found := regexp.MustCompile(s.Place).FindStringSubmatch(host + value[a.rest.Start:a.rest.End]); found != nil {
				places = append(places, s.NameOf(found[1]))
			}
		}
	}
	return places
}

// NameOf returns the name that a project has for the place that Place's group spells.
func (s *Service) NameOf(group string) string {
	return strings.ToLower(strings.ReplaceAll(s.KnownAs, "$1", group))
}
