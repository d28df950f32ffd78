// Package detect recognises secrets in plain text: in sources, in variables and in tools' output.
package detect

import (
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/lex"
)

// Found is one secret in plain text. Do not keep or log it.
type Found struct {
	// Name is the key that it is stored under, or the rule that found it.
	Name  string
	Value string
	// Homes are IssuerHomes, and the hosts that the text ties to this very secret.
	Homes []string
	// IssuerHomes come from the tables, so whoever wrote the text did not choose the hosts.
	IssuerHomes []string
}

// Content is what a source holds.
type Content struct {
	Secrets []Found
	// Hosts are all the hosts that the source names, outside its comments and its settings for browsers.
	Hosts []string
	// Public are the values that it marks for browsers. Those that look secret are among Secrets too, since the mark
	// counts only if a person made it. Those with no name are public by their form: the ids of access keys.
	Public []Found
}

// Finder recognises secrets. It is safe for concurrent use.
type Finder struct {
	known atomic.Pointer[knowledge]
}

// NewFinder returns a finder that knows the embedded tables and the extra ones.
func NewFinder(extra Tables) (*Finder, error) {
	f := new(Finder)
	if err := f.SetTables(extra); err != nil {
		return nil, err
	}
	return f, nil
}

// SetTables replaces the extra tables. After an error the former ones stay in force.
func (f *Finder) SetTables(extra Tables) error {
	if err := extra.Validate(); err != nil {
		return err
	}
	if reflect.ValueOf(extra).IsZero() {
		f.known.Store(embeddedKnowledge())
	} else {
		f.known.Store(learn(extra))
	}
	return nil
}

// Extra returns the extra tables in force, which the caller must not change. The pointer changes when they do.
func (f *Finder) Extra() *Tables { return f.known.Load().extra }

// Public reports whether anyone can publish at the host.
func (f *Finder) Public(host string) bool { return f.Class(host) == hosts.Public }

// Class says who can read what the host is sent.
func (f *Finder) Class(host string) hosts.Class { return f.known.Load().classes.Of(host) }

// harvest gathers secrets and hosts, each once.
type harvest struct {
	known *knowledge
	file  string

	secrets []Found
	index   map[string]int // in secrets, by value
	hosts   []string
	public  []Found
	// browserHosts are those in settings for browsers. They may be one secret's home, but the source does not name them.
	browserHosts map[string]bool
	// accountHosts are homes for an issuer's secrets.
	accountHosts map[*Issuer][]string
}

func (f *Finder) harvest(file string) *harvest {
	return &harvest{known: f.known.Load(), file: file, index: map[string]int{}}
}

// maxTied bounds the hosts tied to one secret.
const maxTied = 32

// add records a secret and the hosts tied to it. The first name for a value stays.
func (h *harvest) add(name, value string, tied ...string) {
	i, seen := h.index[value]
	if !seen {
		i = len(h.secrets)
		h.index[value] = i
		h.secrets = append(h.secrets, Found{Name: name, Value: value})
	}
	found := &h.secrets[i]
	if found.IssuerHomes == nil {
		found.IssuerHomes = h.known.issuers.homes(h.file, name, value)
	}
	found.Homes = append(found.Homes, tied[:min(len(tied), maxTied)]...)
}

// nameHosts records the hosts in a setting.
func (h *harvest) nameHosts(setting string, list []string) {
	if !IsForBrowsers(setting) {
		h.hosts = append(h.hosts, list...)
		return
	}
	if h.browserHosts == nil {
		h.browserHosts = map[string]bool{}
	}
	for _, host := range list {
		h.browserHosts[host] = true
	}
}

func (h *harvest) content() Content {
	for i := range h.secrets {
		found := &h.secrets[i]
		if h.accountHosts != nil {
			for _, issuer := range h.known.issuers.issuersOf(h.file, found.Name, found.Value) {
				found.Homes = append(found.Homes, h.accountHosts[issuer]...)
			}
		}
		for _, home := range found.Homes {
			if !h.browserHosts[home] {
				h.hosts = append(h.hosts, home)
			}
		}
		found.Homes = sorted(append(found.Homes, found.IssuerHomes...))
		found.Name = label(found.Name)
	}
	return Content{Secrets: h.secrets, Hosts: sorted(h.hosts), Public: h.public}
}

// label makes a name fit to be stored: short, printable and no secret itself.
func label(name string) string {
	if name == "" || len(name) > 80 || !lex.Every(name, func(c byte) bool { return c-' ' < 95 }) || lex.LongestRandomField(name) >= 20 {
		return "secret"
	}
	return strings.Clone(name) // a copy, so that it does not keep the whole text in memory
}

// sorted returns each string once, detached from the text that it was cut from.
func sorted(list []string) []string {
	slices.Sort(list)
	list = slices.Compact(list)
	for i := range list {
		list[i] = strings.Clone(list[i])
	}
	return list
}
