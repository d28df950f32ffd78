package ledger

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/support/userfs"
	"vigil/policy"
)

// Inspect returns what sending the file, or all that is known to lie under the
// directory, would expose.
func (l *Ledger) Inspect(ctx context.Context, uid uint32, path string) []policy.Path {
	a := l.account(uid)
	if isEnviron(path) {
		return a.readEnviron(ctx, Ref{UID: uid, Path: path})
	}
	paths, err := a.inspect(ctx, path)
	if errors.Is(err, userfs.ErrNotRegular) {
		for _, inner := range a.under(path) {
			more, _ := a.inspect(ctx, inner) // one that is gone exposes nothing
			paths = append(paths, more...)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		a.state.Lock()
		promised := a.promised[path]
		a.state.Unlock()
		return a.paths(path, promised)
	}
	return paths
}

func (a *account) inspect(ctx context.Context, path string) ([]policy.Path, error) {
	f, err := a.open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	held, _ := a.examine(ctx, f, path, kindSeen) // what the user cannot read, the call cannot send
	return a.paths(f.Path, held), nil
}

// under returns a few of the sources and derived files in a directory, sources first.
func (a *account) under(dir string) (paths []string) {
	const most = 64
	dir, _, _ = a.fs.Stat(dir) // "" contains nothing
	a.state.Lock()
	defer a.state.Unlock()
	for path, r := range a.byPath {
		if len(paths) < most && r.derivations() != nil && userfs.Within(dir, path) {
			paths = append(paths, path)
		}
	}
	for _, m := range a.marks {
		if len(paths) < most && m.derived != nil && userfs.Within(dir, m.ref.Path) {
			paths = append(paths, m.ref.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Saw judges a file whose secrets have shown in a tool's output. It becomes a
// source if an issuer's rule or a known fingerprint is found in it.
func (l *Ledger) Saw(ctx context.Context, uid uint32, path string) {
	a := l.account(uid)
	if _, err := a.inspect(ctx, path); err == nil {
		_ = a.flush(ctx) // shown by Warnings, and tried again by Run
	}
}

// Declare makes a file a source whatever its name, if it holds secrets.
func (l *Ledger) Declare(ctx context.Context, uid uint32, path string) error {
	a := l.account(uid)
	f, err := a.open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	h, _ := a.hintFor(path)
	h.kind = cmp.Or(h.kind, kindDeclared)
	_, err = a.judge(ctx, f, h)
	return cmp.Or(err, a.flush(ctx))
}

// Derive notes that the agent itself has written secrets to a file.
func (l *Ledger) Derive(ctx context.Context, uid uint32, path, call string, paths []policy.Path) {
	a := l.account(uid)
	f, err := a.open(path)
	if err != nil {
		var held []derivation
		for _, p := range paths {
			held = merge(held, derivation{source: p.Source.ID, hop: a.mem.RecordWay(p), carries: true})
		}
		a.state.Lock()
		defer a.state.Unlock()
		remember(a.promised, path, held)
		return
	}
	defer f.Close()
	ref := Ref{UID: uid, Path: f.Path, ID: f.id, Ctime: f.Info.Ctime}
	l.Authored(ctx, ref)
	l.Wrote(ctx, ref, Writer{Call: call, Paths: paths})
	_ = l.Settle(ctx, call) // shown by Warnings, and tried again by Run
}

// Edited notes that the agent has replaced a file by an edited copy of it, which
// is a source or derived if the original was.
func (l *Ledger) Edited(ctx context.Context, uid uint32, path, call string) {
	a := l.account(uid)
	path, _, err := a.fs.Stat(path)
	if err != nil {
		return
	}
	a.refresh(ctx, path)
	var held []derivation
	a.state.Lock()
	for _, m := range a.marks {
		if m.ref.Path == path {
			held = append(held, m.derived...)
			if m.deleted {
				held = append(held, m.past...)
			}
		}
	}
	a.state.Unlock()
	if held = slices.DeleteFunc(held, func(d derivation) bool { return !d.counts() }); len(held) > 0 {
		l.Derive(ctx, uid, path, call, a.paths(path, held))
	}
}

// Listing is what is protected for one user. It holds no values.
type Listing struct {
	Sources []ListedSource `json:"sources"`
	Derived []DerivedFile  `json:"derived"`
}

// ListedSource is a source, with the place where its file is now.
type ListedSource struct {
	policy.Source
	Path string `json:"path,omitempty"`
}

// DerivedFile is a file that exposes its readers to other sources.
type DerivedFile struct {
	Path    string   `json:"path"`
	Sources []string `json:"sources"`
	// Carries is set if a fingerprint is in it.
	Carries bool `json:"carries"`
}

// List returns a user's sources and derived files, by id and by path. A source
// whose file is gone is listed too, since its secrets are still protected.
func (l *Ledger) List(uid uint32) Listing {
	a := l.account(uid)
	listing := Listing{Sources: []ListedSource{}, Derived: []DerivedFile{}}
	places, held := map[string]string{}, map[string][]derivation{}
	a.state.Lock()
	for _, r := range a.records {
		if r.source {
			places[r.key] = r.path
		}
		held[r.path] = append(held[r.path], r.derivations()...)
	}
	for _, m := range a.marks {
		if !a.passing(m) {
			held[m.ref.Path] = append(held[m.ref.Path], m.derived...)
		}
	}
	a.state.Unlock()
	exists := func(path string) bool {
		_, _, err := a.fs.Stat(path)
		return err == nil
	}
	for _, source := range a.mem.Sources() {
		listed := ListedSource{Source: source}
		if exists(places[source.ID]) {
			listed.Path = a.mask(places[source.ID])
		}
		// A copy that an editor left behind and then deleted is not worth a line.
		if listed.Path != "" || len(source.Secrets) > 0 && !strings.Contains(filepath.Base(source.ID), "#") {
			listing.Sources = append(listing.Sources, listed)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(held)) {
		file := DerivedFile{Path: a.mask(path)}
		for _, p := range a.paths(path, held[path]) {
			if p.Via != nil {
				file.Sources, file.Carries = append(file.Sources, p.Source.ID), file.Carries || p.Carries
			}
		}
		if file.Sources != nil && exists(path) {
			listing.Derived = append(listing.Derived, file)
		}
	}
	return listing
}
