package sources

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"vigil/internal/secrets/files"
	"vigil/internal/secrets/toolconfig"

	"vigil/internal/support/lazy"
	"vigil/internal/support/lists"
)

// AgentsText is what agents said in one file. It holds no secret.
type AgentsText struct {
	Path string `json:"path"`
	// Hosts become homes for all the file's secrets.
	Hosts []string `json:"hosts,omitempty"`
	// Secrets are those that an agent wrote, copied in or renamed.
	Secrets []AgentsSecret `json:"secrets,omitempty"`
	// Settings are a keeper's settings and a start-up file's variables.
	Settings []string `json:"settings,omitempty"`
}

// IsEmpty reports whether agents said nothing.
func (t AgentsText) IsEmpty() bool { return len(t.Hosts)+len(t.Secrets)+len(t.Settings) == 0 }

// AgentsSecret is a secret with the homes that it gains, and gives to the file.
type AgentsSecret struct {
	Name  string   `json:"name"`
	Homes []string `json:"homes,omitempty"`
	// From is the source that an agent copied it from.
	From string `json:"from,omitempty"`
}

// Review is one version of a file, as a person is shown it before they adopt it.
type Review struct {
	Text   AgentsText
	claims set[string] // all that it says
}

// HasAgentsClaims reports whether agents have ever said anything in the file.
func (s *Set) HasAgentsClaims(f *files.File) bool { return len(s.index.of(f).tainted) > 0 }

// Review words the claims of a file that are not the person's yet. path is the one to show.
func (s *Set) Review(f *files.File, path string) (Review, error) {
	labels, e := s.labels(), s.index.of(f)
	r := Review{Text: AgentsText{Path: labels.Mask(path)}}
	if !e.Exists() || e.kind == files.KindOpaque {
		return r, nil
	}
	data, err := f.ReadAll(maxSource)
	if err != nil {
		return r, err
	}
	said, err := s.analyzer.parse(e, content{file: f, data: data})
	if err != nil {
		return r, fmt.Errorf("%s: %w", r.Text.Path, err)
	}
	r.claims = s.claims.of(e, said, data)
	for _, host := range said.hosts {
		if !e.trusted[s.claims.host(host)] {
			r.Text.Hosts = append(r.Text.Hosts, host)
		}
	}
	hosts := slices.Clone(r.Text.Hosts)
	for _, secret := range said.secrets {
		id := s.claims.valueID(secret)
		shown := AgentsSecret{Name: secret.Name}
		shown.Homes = slices.DeleteFunc(secret.Homes, func(home string) bool { return e.trusted[homeClaim(id, home)] })
		if origin := OriginOf(s.parts.Store, id, e.key); slices.Contains(e.copiedFrom, origin) {
			shown.From = labels.Source(origin).Label
		}
		if len(shown.Homes) > 0 || !e.trusted[valueClaim(id)] {
			r.Text.Secrets, hosts = append(r.Text.Secrets, shown), append(hosts, shown.Homes...)
		}
	}
	if slices.ContainsFunc(hosts, func(host string) bool { return labels.Mask(host) != host }) {
		return r, fmt.Errorf("a host in %s has a secret in its name, so nothing was adopted; take that host out first", r.Text.Path)
	}
	for _, setting := range said.settings {
		if !e.trusted[s.claims.setting(setting)] {
			r.Text.Settings = append(r.Text.Settings, labels.setting(setting))
		}
	}
	r.Text.Settings = lists.SortedSet(r.Text.Settings)
	if e.setsVariables() {
		for line := range strings.Lines(string(data)) {
			names, claims := s.claims.variables(line)
			if slices.ContainsFunc(claims, func(claim string) bool { return !e.trusted[claim] }) {
				r.Text.Settings = append(r.Text.Settings, labels.variables(names, line))
			}
		}
	}
	return r, nil
}

// Adopt credits the person with a reviewed version, if vouch reports that the file still has it. vouch runs while the
// file's entry cannot change.
//
// A copy that is adopted is a source of its own. For one, Adopt returns its id and those of the sources that it was copied from.
func (s *Set) Adopt(f *files.File, r Review, vouch func() bool) (copyOf []string, ok bool) {
	old, unlock := s.lockOwnEntry(f)
	defer unlock()
	if !vouch() {
		return nil, false
	}
	if !old.Exists() {
		return nil, true
	}
	e := *old
	e.trusted, e.tainted = set[string]{}, maps.Clone(old.tainted)
	maps.Copy(e.trusted, old.trusted)
	for claim := range r.claims {
		e.trusted[claim] = true
		delete(e.tainted, s.claims.taintOf(claim))
	}
	e.onArrival, e.version = nil, files.Version{}
	e.authored, e.agentHolds, e.uncredited = false, false, false
	s.put(e, s.index.currentGeneration())
	if old.copiedFrom != nil {
		copyOf = append(slices.Clone(old.copiedFrom), old.key)
	}
	return copyOf, true
}

// ForgetDoubt takes a person's word that what replaced a file's secrets does not encode them. It reports whether
// that was in doubt, and whether the file exposes its readers even so.
func (s *Set) ForgetDoubt(f *files.File) (wasInDoubt, exposes bool) {
	old, unlock := s.lockOwnEntry(f)
	defer unlock()
	if !old.tainted[doubtClaim] || old.isSource {
		return false, old.Exposes()
	}
	e := *old
	e.tainted = maps.Clone(old.tainted)
	delete(e.tainted, doubtClaim)
	s.put(e, s.index.currentGeneration())
	return true, e.Exposes()
}

// lockOwnEntry is lockEntry for a caller that makes no entry, and takes none over.
func (s *Set) lockOwnEntry(f *files.File) (_ *Entry, unlock func()) {
	unlockInode := s.inodeLocks.Lock(f.ID)
	e, unlockKey := s.lockKeyOf(func() *Entry { return s.index.of(f) })
	return e, func() { unlockKey(); unlockInode() }
}

// A password that is too weak to be fingerprinted is not shown either.
var (
	credentialName = lazy.Regexp(`(?i)(token|password|passwd|_pass|_pwd|secret|auth|key|key-data|header)$`)
	urlLogin       = lazy.Regexp(`://[^/?#\\\s@]*@`)
)

const notShown = "(not shown)"

func (l Labeler) setting(s toolconfig.Setting) string {
	switch {
	case s.Key == toolconfig.Unreadable:
		return "text that cannot be read as settings"
	case credentialName().MatchString(s.Key):
		s.Value = notShown
	}
	return l.withoutSecrets(s.Key + " = " + s.Value)
}

func (l Labeler) variables(names []string, line string) string {
	if slices.ContainsFunc(names, credentialName().MatchString) {
		line = strings.Join(names, ", ") + " = " + notShown
	}
	return l.withoutSecrets(strings.TrimSpace(line))
}

func (l Labeler) withoutSecrets(text string) string {
	text = l.Mask(text)
	for _, secret := range l.Finder.Output(text) {
		text = strings.ReplaceAll(text, secret.Value, notShown)
	}
	return urlLogin().ReplaceAllLiteralString(text, "://"+notShown+"@")
}
