package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"vigil/internal/secrets/authorship"
	"vigil/internal/secrets/keepers"
	"vigil/internal/support/userfs"
)

const (
	// maxAdopted and adoptDepth bound a folder that is adopted at once.
	maxAdopted, adoptDepth = 200_000, 64
	// maxListed bounds the files that an Adoption names only as code.
	maxListed = 40
)

// Adoption is what agents wrote in a file or a folder, which a person can make
// their own. It holds no secret.
type Adoption struct {
	Path string `json:"path"`
	// Files are the sources, start-up files and configuration in which agents said something.
	Files []AdoptedFile `json:"files,omitempty"`
	// Code names the first of the CodeCount other files that agents wrote.
	Code      []string `json:"code,omitempty"`
	CodeCount int      `json:"code_count,omitzero"`
	// Derived counts those of the other files that are derived too, and stay so.
	Derived int `json:"derived,omitzero"`
	// Version changes with any of the files.
	Version string `json:"version"`
}

// AdoptedFile is what agents said in one file.
type AdoptedFile struct {
	Path string `json:"path"`
	// Hosts become homes for all the file's secrets.
	Hosts []string `json:"hosts,omitempty"`
	// Secrets are those that an agent wrote, copied in or renamed.
	Secrets []AdoptedSecret `json:"secrets,omitempty"`
	// Settings are a keeper's settings and a start-up file's variables.
	Settings []string `json:"settings,omitempty"`
}

// AdoptedSecret is a secret with the homes that it gains, and gives to the file.
type AdoptedSecret struct {
	Name  string   `json:"name"`
	Homes []string `json:"homes,omitempty"`
	// From is the source that an agent copied it from.
	From string `json:"from,omitempty"`
}

// candidate is one version of a file that agents wrote, in one user's account.
type candidate struct {
	account *account
	path    string
	id      ID
	ctime   int64
	claims  set[string] // all that it says, if it has a record
	said    AdoptedFile
	derived bool
}

// Review lists what Adopt would make the person's.
func (l *Ledger) Review(ctx context.Context, caller uint32, path string) (Adoption, error) {
	adoption, _, err := l.review(ctx, caller, path)
	return adoption, err
}

// Adopt makes what agents wrote in a file or a folder count as the person's, if it
// is still the version that Review listed.
func (l *Ledger) Adopt(ctx context.Context, caller uint32, path, version string) (Adoption, error) {
	adoption, candidates, err := l.review(ctx, caller, path)
	if err != nil {
		return Adoption{}, err
	}
	if adoption.Version != version {
		return Adoption{}, fmt.Errorf("%s has changed since it was listed, so nothing was adopted; run the command again", path)
	}
	var errs []error
	changed := set[*account]{}
	for _, c := range candidates {
		errs, changed[c.account] = append(errs, c.adopt(ctx)), true
	}
	for a := range changed {
		errs = append(errs, a.flush(ctx))
	}
	return adoption, errors.Join(append(errs, l.authors.Save())...)
}

func (l *Ledger) review(ctx context.Context, caller uint32, path string) (Adoption, []candidate, error) {
	s, err := l.scopeOf(caller, path)
	if err != nil {
		return Adoption{}, nil, err
	}
	paths, err := s.files()
	if err != nil {
		return Adoption{}, nil, err
	}
	var candidates []candidate
	for _, inner := range paths {
		for _, a := range s.accounts {
			c, err := a.candidate(ctx, s, inner)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return Adoption{}, nil, err
			}
			if c != nil {
				candidates = append(candidates, *c)
			}
		}
	}
	adoption := summarise(candidates)
	adoption.Path = s.accounts[0].mask(s.path)
	return adoption, candidates, nil
}

// files returns the regular files in the scope, sorted.
func (s scope) files() (paths []string, _ error) {
	if !s.isDir {
		return []string{s.path}, nil
	}
	entries := 0
	// Walk gives one folder half of the entries at most.
	for path, entry := range s.accounts[0].fs.Walk(s.path, userfs.Limits{Depth: adoptDepth, Entries: 2 * maxAdopted}) {
		if entries++; entries > maxAdopted {
			return nil, fmt.Errorf("%s holds more than %d files; name a folder in it", s.path, maxAdopted)
		}
		if entry.Type().IsRegular() {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths, nil
}

func summarise(candidates []candidate) (adoption Adoption) {
	digest := sha256.New()
	for _, c := range candidates {
		_ = json.NewEncoder(digest).Encode([]any{c.account.uid, c.id, c.ctime, c.said}) // none of these can fail
		if len(c.said.Hosts)+len(c.said.Secrets)+len(c.said.Settings) > 0 {
			adoption.Files = append(adoption.Files, c.said)
			continue
		}
		if adoption.CodeCount++; len(adoption.Code) < maxListed {
			adoption.Code = append(adoption.Code, c.said.Path)
		}
		if c.derived {
			adoption.Derived++
		}
	}
	adoption.Version = hex.EncodeToString(digest.Sum(nil))
	return adoption
}

// candidate returns what there is to adopt in one file, or nil.
func (a *account) candidate(ctx context.Context, s scope, path string) (*candidate, error) {
	f, err := a.open(path)
	if err != nil {
		if s.isDir || a != s.accounts[0] { // it is gone, or this user's agents cannot read it
			err = nil
		}
		return nil, err
	}
	defer f.Close()
	if !controls(s.caller, f.Info) {
		return nil, nil
	}
	a.refresh(ctx, path)
	c := &candidate{account: a, path: path, id: f.id, ctime: f.Info.Ctime, said: AdoptedFile{Path: a.mask(path)}}
	known := a.entries(f.id)
	c.derived = known.mark.derived != nil
	r := &known.record
	if r.handle != f.handle {
		r = &record{}
	}
	written := a.ByAgent(f.File)
	if !written && len(r.tainted) == 0 {
		return nil, nil
	}
	if !stampOf(f).firm {
		time.Sleep(tick) // after which any write gives another ctime
	}
	if r.key != "" && r.kind != kindOpaque {
		if err := c.read(r, f); err != nil {
			return nil, err
		}
	}
	if !written && len(c.said.Hosts)+len(c.said.Secrets)+len(c.said.Settings) == 0 {
		return nil, nil
	}
	if f.Busy() || f.Changed() {
		return nil, fmt.Errorf("%s is still being written, so nothing was adopted; try again when that has ended", c.said.Path)
	}
	return c, nil
}

// read notes a file's claims, and words those that are not the person's yet.
func (c *candidate) read(r *record, f *file) error {
	a := c.account
	data, err := f.ReadAll(maxSource)
	if err != nil {
		return err
	}
	content := a.content(r, data)
	c.claims = a.claims(r, content.Hosts, content.Secrets, data)
	for _, host := range content.Hosts {
		if !r.trusted[a.hostClaim(host)] {
			c.said.Hosts = append(c.said.Hosts, host)
		}
	}
	hosts := slices.Clone(c.said.Hosts)
	for _, secret := range content.Secrets {
		id := a.valueID(secret)
		adopted := AdoptedSecret{Name: secret.Name}
		adopted.Homes = slices.DeleteFunc(secret.Homes, func(home string) bool { return r.trusted[homeClaim+id+"@"+home] })
		if lender := a.lender(id, r.key); slices.Contains(r.borrowed, lender) {
			adopted.From = a.source(lender).Label
		}
		if len(adopted.Homes) > 0 || !r.trusted[valueClaim+id] {
			c.said.Secrets, hosts = append(c.said.Secrets, adopted), append(hosts, adopted.Homes...)
		}
	}
	if slices.ContainsFunc(hosts, func(host string) bool { return a.mask(host) != host }) {
		return fmt.Errorf("a host in %s has a secret in its name, so nothing was adopted; take that host out first", c.said.Path)
	}
	if r.format != "" {
		for _, s := range keepers.Parse(r.format, data) {
			if !r.trusted[a.settingClaim(s)] {
				c.said.Settings = append(c.said.Settings, a.wordSetting(s))
			}
		}
		c.said.Settings = sortedSet(c.said.Settings)
	}
	if r.setsVariables() {
		for line := range strings.Lines(string(data)) {
			if names, claims := a.variableClaims(line); slices.ContainsFunc(claims, func(claim string) bool { return !r.trusted[claim] }) {
				c.said.Settings = append(c.said.Settings, a.wordVariables(names, line))
			}
		}
	}
	return nil
}

// A password that is too weak to be fingerprinted is not shown either.
var (
	credentialName = regexp.MustCompile(`(?i)(token|password|passwd|_pass|_pwd|secret|auth|key|key-data|header)$`)
	urlLogin       = regexp.MustCompile(`://[^/?#\\\s@]*@`)
)

const notShown = "(not shown)"

func (a *account) wordSetting(s keepers.Setting) string {
	switch {
	case s.Key == keepers.Unreadable:
		return "text that cannot be read as settings"
	case credentialName.MatchString(s.Key):
		s.Value = notShown
	}
	return a.withoutSecrets(s.Key + " = " + s.Value)
}

func (a *account) wordVariables(names []string, line string) string {
	if slices.ContainsFunc(names, credentialName.MatchString) {
		line = strings.Join(names, ", ") + " = " + notShown
	}
	return a.withoutSecrets(strings.TrimSpace(line))
}

func (a *account) withoutSecrets(text string) string {
	text = a.mask(text)
	for _, secret := range a.finder.Output(text) {
		text = strings.ReplaceAll(text, secret.Value, notShown)
	}
	return urlLogin.ReplaceAllLiteralString(text, "://"+notShown+"@")
}

// adopt credits the person with the candidate's version, and with no later one.
func (c candidate) adopt(ctx context.Context) error {
	a := c.account
	f, err := a.open(c.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if f.id != c.id || f.Info.Ctime != c.ctime || !c.credit(f) {
		return fmt.Errorf("%s changed just now, and was not adopted; run the command again", c.said.Path)
	}
	a.refresh(ctx, c.path)
	return nil
}

// credit reports whether the file stayed as it was.
func (c candidate) credit(f *file) bool {
	a := c.account
	a.judging.Lock()
	defer a.judging.Unlock()
	// The file is looked at after authorship is cleared, so no write falls between.
	a.vouch(f)
	changed := f.Busy() || f.Changed()
	r := a.known(f)
	a.state.Lock()
	defer a.state.Unlock()
	if changed {
		ref := Ref{UID: a.uid, Path: f.Path, ID: f.id}
		if r != nil {
			remember(a.touched, f.id, ref)
		}
		a.markAuthored(ref)
		a.authors.Add(authorship.ID(f.id))
		return false
	}
	if r == nil {
		return true
	}
	// A copy that is adopted is a source of its own, and no longer its lenders'.
	if m := a.marks[f.id]; m != nil && m.derived != nil && r.borrowed != nil {
		if !slices.ContainsFunc(m.derived, func(d derivation) bool { return d.source != r.key && !slices.Contains(r.borrowed, d.source) }) {
			a.lift(m, 0)
		}
	}
	trusted, tainted := maps.Clone(c.claims), maps.Clone(r.tainted)
	if trusted == nil {
		trusted = set[string]{}
	}
	maps.Copy(trusted, r.trusted)
	for claim := range c.claims {
		delete(tainted, a.taintOf(claim))
	}
	r.trusted, r.tainted, r.onArrival = trusted, tainted, nil
	r.authored, r.held, r.judged = false, false, stamp{}
	return true
}

// vouch clears every note that an agent wrote the file, so that a keeper may load
// it. The caller holds judging.
func (a *account) vouch(f *file) {
	a.state.Lock()
	if m := a.marks[f.id]; m != nil && m.authored {
		m.authored = false
		m.version++
		a.save(m)
	}
	delete(a.touched, f.id)
	a.state.Unlock()
	a.authors.Vouch(authorship.ID(f.id))
	_ = a.kernel.Accounted(f.id) // if the flag stays, so does the distrust
}
