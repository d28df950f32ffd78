package ledger

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"vigil/internal/secrets/files"
	"vigil/internal/support/userfs"

	"vigil/internal/support/lists"
)

// scope is a file or a folder that a person speaks for.
type scope struct {
	caller uint32
	path   string // with links resolved
	isDir  bool
	// accounts are those that the person's word changes: their own, or under root
	// the owner's and then any other that has an entry there.
	accounts []*account
}

// scopeOf checks that the caller owns the path, or is root.
func (l *Ledger) scopeOf(caller uint32, path string) (scope, error) {
	if !filepath.IsAbs(path) {
		return scope{}, fmt.Errorf("%q is not an absolute path", path)
	}
	resolved, info, err := userfs.New(caller).Stat(path)
	if err != nil {
		return scope{}, err
	}
	if !files.Controls(caller, info) {
		return scope{}, fmt.Errorf("%s belongs to another user, and only its owner or root can speak for it", path)
	}
	s := scope{caller: caller, path: resolved, isDir: info.IsDir(), accounts: []*account{l.account(info.Owner)}}
	if caller == 0 {
		others := slices.DeleteFunc(l.all(), func(a *account) bool { return a.uid == info.Owner || a.entriesUnder(resolved) == nil })
		slices.SortFunc(others, func(a, b *account) int { return int(a.uid) - int(b.uid) })
		s.accounts = append(s.accounts, others...)
	}
	return s, nil
}

// entriesUnder returns the paths of the sources and derived files at or under a path.
func (a *account) entriesUnder(root string) (paths []string) {
	within := func(path string) bool { return userfs.Within(root, path) }
	for _, e := range a.sources.Placed() {
		if within(e.Path()) {
			paths = append(paths, e.Path())
		}
	}
	for _, e := range a.derived.Select(within) {
		paths = append(paths, e.Path())
	}
	return lists.SortedSet(paths)
}

// Forget makes a file, or each of the caller's files in a folder, derived no
// longer. A source stays one, and what an agent wrote stays the agent's.
func (l *Ledger) Forget(_ context.Context, caller uint32, path string) error {
	s, err := l.scopeOf(caller, path)
	if err != nil {
		return err
	}
	var dropped, source bool
	for _, a := range s.accounts {
		paths := []string{s.path}
		if s.isDir {
			paths = a.entriesUnder(s.path)
		}
		for _, inner := range paths {
			f, failed := a.files.Open(inner)
			if failed != nil { // it is gone, or this user's agents cannot read it
				continue
			}
			if files.Controls(caller, f.Info) {
				wasDerived, isSource := a.forget(f)
				dropped, source = dropped || wasDerived, source || isSource
			}
			_ = f.Close()
		}
		err = errors.Join(err, a.saver.save())
	}
	switch {
	case dropped:
		return err
	case source && !s.isDir:
		return fmt.Errorf("%s is a source, and stays one while it holds secrets: `vigil approve ID` lets them go to one host, "+
			"and `vigil approve --from FILE` adopts the hosts that an agent wrote in it", path)
	}
	return fmt.Errorf("%s has no mark to forget: `vigil secrets` lists the derived files, "+
		"and `vigil approve --from FILE` adopts what an agent wrote", path)
}

func (a *account) forget(f *files.File) (wasDerived, isSource bool) {
	a.sources.Refresh(f.Path)
	wasInDoubt, isSource := a.sources.ForgetDoubt(f)
	return a.derived.Forget(f.ID) || wasInDoubt, isSource
}
