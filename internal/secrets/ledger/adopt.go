package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"vigil/internal/secrets/files"
	"vigil/internal/secrets/sources"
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

// candidate is one version of a file that agents wrote, in one user's account.
type candidate struct {
	account *account
	path    string
	id      ID
	ctime   int64
	review  sources.Review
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
	adopted := map[*account]bool{}
	for _, c := range candidates {
		errs, adopted[c.account] = append(errs, c.adopt()), true
	}
	for a := range adopted {
		errs = append(errs, a.saver.save())
	}
	return adoption, errors.Join(append(errs, l.parts.Authors.Save())...)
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
			c, err := a.candidate(s, inner)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return Adoption{}, nil, err
			}
			if c != nil {
				candidates = append(candidates, *c)
			}
		}
	}
	adoption := summarise(candidates)
	adoption.Path = s.accounts[0].labels.Mask(s.path)
	return adoption, candidates, nil
}

// files returns the regular files in the scope, sorted.
func (s scope) files() (paths []string, _ error) {
	if !s.isDir {
		return []string{s.path}, nil
	}
	entries := 0
	// Walk gives one folder half of the entries at most.
	for path, entry := range s.accounts[0].files.FS.Walk(s.path, userfs.Limits{Depth: adoptDepth, Entries: 2 * maxAdopted}) {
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
		_ = json.NewEncoder(digest).Encode([]any{c.account.uid, c.id, c.ctime, c.review.Text}) // none of these can fail
		if !c.review.Text.IsEmpty() {
			adoption.Files = append(adoption.Files, c.review.Text)
			continue
		}
		if adoption.CodeCount++; len(adoption.Code) < maxListed {
			adoption.Code = append(adoption.Code, c.review.Text.Path)
		}
		if c.derived {
			adoption.Derived++
		}
	}
	adoption.Version = hex.EncodeToString(digest.Sum(nil))
	return adoption
}

// candidate returns what there is to adopt in one file, or nil.
func (a *account) candidate(s scope, path string) (*candidate, error) {
	f, err := a.files.Open(path)
	if err != nil {
		if s.isDir || a != s.accounts[0] { // it is gone, or this user's agents cannot read it
			err = nil
		}
		return nil, err
	}
	defer f.Close()
	if !files.Controls(s.caller, f.Info) {
		return nil, nil
	}
	a.sources.Refresh(path)
	written := keepersAuthors{a}.ByAgent(f.File)
	if !written && !a.sources.HasAgentsClaims(f) {
		return nil, nil
	}
	if !f.Version().Firm {
		time.Sleep(files.Tick) // after which any write gives another ctime
	}
	review, err := a.sources.Review(f, path)
	if err != nil || !written && review.Text.IsEmpty() {
		return nil, err
	}
	if f.Busy() || f.Changed() {
		return nil, fmt.Errorf("%s is still being written, so nothing was adopted; try again when that has ended", review.Text.Path)
	}
	entry := a.derived.ByID(f.ID)
	return &candidate{account: a, path: path, id: f.ID, ctime: f.Info.Ctime, review: review, derived: entry.IsDerived()}, nil
}

// adopt credits the person with the candidate's version, and with no later one.
func (c candidate) adopt() error {
	a := c.account
	f, err := a.files.Open(c.path)
	if err != nil {
		return err
	}
	defer f.Close()
	var copyOf []string
	unchanged := f.ID == c.id && f.Info.Ctime == c.ctime
	if unchanged {
		copyOf, unchanged = a.sources.Adopt(f, c.review, func() bool { return a.vouch(f) })
	}
	if !unchanged {
		return fmt.Errorf("%s changed just now, and was not adopted; run the command again", c.review.Text.Path)
	}
	a.derived.ForgetIfOnlyFrom(f.ID, copyOf)
	a.sources.Refresh(c.path)
	return nil
}

// vouch clears every note that an agent wrote the file, so that a keeper may load it. It reports whether the file has
// stayed as it was; if not, it is an agent's again.
func (a *account) vouch(f *files.File) bool {
	// The file is looked at after authorship is cleared, so no write falls between.
	a.derived.ClearAuthorship(f.ID)
	a.authors.Vouch(f)
	if !f.Busy() && !f.Changed() {
		return true
	}
	ref := Ref{UID: a.uid, Path: f.Path, ID: f.ID}
	if a.sources.Has(f) {
		a.authors.AddEdit(ref)
	}
	a.derived.AddAuthorship(ref)
	a.authors.Retract(f)
	return false
}
