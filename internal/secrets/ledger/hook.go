package ledger

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"vigil/internal/secrets/files"
	"vigil/internal/secrets/sources"
	"vigil/internal/support/userfs"
	"vigil/policy"

	"vigil/internal/support/lists"
)

// Inspect returns what sending the file, or all that is known to lie under the
// directory, would expose.
func (l *Ledger) Inspect(_ context.Context, uid uint32, path string) []policy.Path {
	a := l.account(uid)
	if sources.IsEnviron(path) {
		return a.paths(path, a.variables.ReadEnviron(Ref{UID: uid, Path: path}))
	}
	paths, err := a.inspect(path)
	if errors.Is(err, userfs.ErrNotRegular) {
		for _, inner := range a.exposingUnder(path) {
			more, _ := a.inspect(inner) // one that is gone exposes nothing
			paths = append(paths, more...)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return a.paths(path, a.derived.Expected(path))
	}
	return paths
}

// IsDerived reports whether a file is at path, and has a mark that Forget would drop.
func (l *Ledger) IsDerived(uid uint32, path string) bool {
	a := l.account(uid)
	f, err := a.files.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return len(a.derived.Read(f)) > 0
}

func (a *account) inspect(path string) ([]policy.Path, error) {
	f, err := a.files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	exposures, _ := a.examine(f, path, files.KindSeen) // what the user cannot read, the call cannot send
	return a.paths(f.Path, exposures), nil
}

// exposingUnder returns a few of the sources and derived files in a directory, choosing sources first.
func (a *account) exposingUnder(dir string) (paths []string) {
	const most = 64
	dir, _, _ = a.files.FS.Stat(dir) // "" contains nothing
	within := func(path string) bool { return userfs.Within(dir, path) }
	for _, e := range a.sources.Placed() {
		if e.Exposes() && within(e.Path()) {
			paths = append(paths, e.Path())
		}
	}
	for _, e := range a.derived.Select(within) {
		if e.IsDerived() {
			paths = append(paths, e.Path())
		}
	}
	return lists.SortedSet(paths[:min(len(paths), most)])
}

// Saw looks at a file whose secrets have shown in a tool's output. It becomes a
// source if an issuer's rule or a known fingerprint is found in it.
func (l *Ledger) Saw(_ context.Context, uid uint32, path string) {
	a := l.account(uid)
	if _, err := a.inspect(path); err == nil {
		_ = a.saver.save() // shown by Warnings, and tried again by Run
	}
}

// Declare makes a file a source whatever its name, if it holds secrets.
func (l *Ledger) Declare(_ context.Context, uid uint32, path string) error {
	a := l.account(uid)
	f, err := a.files.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	d := sources.Describe(&l.table, path)
	d.Kind = cmp.Or(d.Kind, files.KindDeclared)
	_, err = a.sources.Update(f, d)
	return cmp.Or(err, a.saver.save())
}

// Derive notes that the agent itself has written secrets to a file.
func (l *Ledger) Derive(ctx context.Context, uid uint32, path, call string, paths []policy.Path) {
	a := l.account(uid)
	f, err := a.files.Open(path)
	if err != nil {
		a.derived.Expect(path, paths)
		return
	}
	defer f.Close()
	ref := Ref{UID: uid, Path: f.Path, ID: f.ID, Ctime: f.Info.Ctime}
	l.Authored(ctx, ref)
	l.Wrote(ctx, ref, Writer{Call: call, Paths: paths})
	_ = l.Settle(ctx, call) // shown by Warnings, and tried again by Run
}

// Edited notes that the agent has replaced a file by an edited copy of it, which
// is a source or derived if the original was.
func (l *Ledger) Edited(ctx context.Context, uid uint32, path, call string) {
	a := l.account(uid)
	path, _, err := a.files.FS.Stat(path)
	if err != nil {
		return
	}
	a.sources.Refresh(path)
	var exposures []sources.Exposure
	for _, e := range a.derived.Select(func(other string) bool { return other == path }) {
		exposures = append(exposures, e.LastExposures()...)
	}
	if len(exposures) > 0 {
		l.Derive(ctx, uid, path, call, a.paths(path, exposures))
	}
}
