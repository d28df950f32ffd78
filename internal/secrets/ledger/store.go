package ledger

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"vigil/graph"
	"vigil/internal/secrets/keepers"
	"vigil/internal/support/procs"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// entry is a record or a mark.
type entry interface{ stored() graph.File }

func (r *record) stored() graph.File {
	f := graph.File{
		ID: r.key, Path: r.path, Handle: string(r.handle), Ctime: r.judged.ctime, Source: r.source, Authored: r.authored,
		Trusted: slices.Sorted(maps.Keys(r.trusted)), Name: r.name, Kind: string(r.kind), Format: string(r.format),
		Boot: procs.BootID(), Dev: r.id.Dev, Ino: r.id.Ino, Gen: r.id.Gen,
		Tainted: slices.Sorted(maps.Keys(r.tainted)),
	}
	if r.held {
		f.Ctime = -1
	}
	for _, source := range r.borrowed {
		f.Derived = append(f.Derived, graph.Derivation{Source: source, Carries: true})
	}
	return f
}

func (m *mark) stored() graph.File {
	f := graph.File{
		ID: m.key, Path: m.ref.Path, Handle: string(m.handle), Ctime: m.judged.ctime, Authored: m.authored,
		Boot: procs.BootID(), Dev: m.ref.ID.Dev, Ino: m.ref.ID.Ino, Gen: m.ref.ID.Gen,
	}
	for _, d := range m.derived {
		if d.counts() {
			f.Derived = append(f.Derived, graph.Derivation{Source: d.source, Hop: d.hop, Carries: d.carries || m.judged.ctime == 0 && d.carried})
		}
	}
	return f
}

// flush makes every change durable.
func (a *account) flush(ctx context.Context) error {
	a.saving.Lock()
	defer a.saving.Unlock()
	var (
		puts  []graph.File
		drops []string
	)
	a.state.Lock()
	taken := a.unsaved
	if len(taken) == 0 {
		a.state.Unlock()
		return nil
	}
	a.unsaved = map[string]entry{}
	for key, e := range taken {
		if e == nil {
			drops = append(drops, key)
		} else {
			puts = append(puts, e.stored())
		}
	}
	a.state.Unlock()
	for i := range puts {
		puts[i].Path = a.mask(puts[i].Path) // the handle finds it again
		puts[i].Name = a.mask(puts[i].Name)
	}
	err := errors.Join(a.mem.PutFiles(ctx, puts...), a.mem.DropFiles(ctx, drops...))
	a.failures.Record(opSave.For(a.uid), err)
	if err != nil {
		a.state.Lock()
		defer a.state.Unlock()
		maps.Copy(taken, a.unsaved)
		a.unsaved = taken
	}
	return err
}

// Restore has the kernel watch every file on record again, after a restart or a
// reboot, and judges the sources that changed meanwhile.
func (l *Ledger) Restore(ctx context.Context) error {
	var errs []error
	for _, user := range l.memory.Users() {
		a := l.account(user.UID())
		finder := relocator{account: a}
		var found []*record
		for _, stored := range user.Files() {
			if err := ctx.Err(); err != nil {
				return err
			}
			if r := a.restore(stored, &finder); r != nil {
				found = append(found, r)
			}
		}
		for _, r := range found {
			a.refresh(ctx, r.path)
		}
		errs = append(errs, a.flush(ctx))
	}
	return errors.Join(errs...)
}

func (a *account) restore(stored graph.File, finder *relocator) *record {
	r := record{
		key: stored.ID, path: stored.Path, handle: userfs.Handle(stored.Handle), source: stored.Source, authored: stored.Authored,
		held: stored.Ctime < 0, judged: stamp{stored.Ctime, true}, trusted: set[string]{}, tainted: set[string]{},
	}
	for _, claim := range stored.Tainted {
		r.tainted[claim] = true
	}
	for _, claim := range stored.Trusted {
		r.trusted[claim] = true
	}
	r.name, r.kind, r.format = stored.Name, kind(stored.Kind), keepers.Format(stored.Format)
	if stored.Boot == procs.BootID() {
		r.id = ID{Dev: stored.Dev, Ino: stored.Ino, Gen: stored.Gen}
	}
	f, err := finder.find(stored.Path, r.id, r.handle)
	gone := errors.Is(err, userfs.ErrGone)
	if gone {
		r.id = ID{}
	}
	if err == nil {
		defer f.Close()
		r.id, r.path, r.handle = f.id, f.Path, f.handle
	}
	if r.name == "" {
		a.restoreMark(stored, r, f, gone)
		return nil
	}
	// A record outlives its file, whose successor takes over its claims.
	if r.id == (ID{}) && a.orphaned(&r) && (gone || !a.unmounted(r.path)) {
		a.discard(stored.ID)
		return nil
	}
	for _, d := range stored.Derived {
		r.borrow(d.Source)
	}
	r.judged.firm = false // the rules may have changed too
	kept := &record{}
	a.state.Lock()
	a.records[r.key] = kept
	a.state.Unlock()
	a.commit(kept, r)
	return kept
}

func (a *account) restoreMark(stored graph.File, r record, f *file, gone bool) {
	if r.id == (ID{}) {
		// One on a disk that is not mounted now is tried again at the next start.
		if gone || r.handle == "" || !a.unmounted(r.path) {
			a.discard(stored.ID)
		}
		return
	}
	m := &mark{key: stored.ID, ref: Ref{UID: a.uid, Path: r.path, ID: r.id}, handle: r.handle, authored: stored.Authored, saved: true}
	for _, d := range stored.Derived {
		hop := a.mem.RecordWay(policy.Path{Source: policy.Source{ID: d.Source}, Hop: d.Hop, Via: d.Via})
		m.derived = append(m.derived, derivation{source: d.Source, hop: hop, carries: d.Carries, carried: d.Carries})
	}
	if f != nil && f.Info.Ctime == stored.Ctime && m.derived != nil {
		m.judged, m.sample = stampOf(f), sampleOf(f)
	}
	// An exposed call may have outlived the daemon.
	m.live = f != nil && f.written && f.Busy()
	a.state.Lock()
	defer a.state.Unlock()
	a.marks[r.id] = m
	if m.derived != nil {
		m.watch.set(a.Ledger, r.id)
	}
	if m.live {
		a.unsure[m] = true
	}
	if r.path != stored.Path || string(r.handle) != stored.Handle {
		a.save(m)
	}
}

// unmounted reports whether a missing file may lie on a disk that is not there now.
func (a *account) unmounted(path string) bool {
	dir, _ := a.fs.Nearest(path)
	for range a.fs.Walk(dir, userfs.Limits{Depth: 1, Entries: 1}) {
		return userfs.Matches([]string{"/media/**", "/mnt/**", "/run/media/**"}, path) && dir != filepath.Dir(path)
	}
	return dir != filepath.Dir(path) // an empty directory may be a mount point
}

func (a *account) discard(key string) {
	a.state.Lock()
	defer a.state.Unlock()
	a.unsaved[key] = nil
}

// relocator finds files after a restart. Where handles cannot be opened, it walks
// the tree around a missing file once, for all that are missing there.
type relocator struct {
	*account
	trees map[string]map[userfs.Handle]string
}

func (r *relocator) find(path string, id ID, handle userfs.Handle) (*file, error) {
	if handle == "" {
		if id == (ID{}) {
			return nil, os.ErrNotExist
		}
		return r.account.find(Ref{Path: path, ID: id}, "")
	}
	f, err := r.identify(r.fs.Open(path))
	if err == nil && f.handle == handle {
		return f, nil
	} else if err == nil {
		_ = f.Close()
	}
	f, err = r.identify(r.fs.OpenHandle(handle, path))
	if err == nil || errors.Is(err, userfs.ErrGone) && (r.sameDevice(Ref{Path: path}) || r.sameDevice(Ref{Path: path, ID: id})) {
		return f, err
	}
	if errors.Is(err, userfs.ErrGone) {
		return nil, os.ErrNotExist
	}
	return r.open(r.tree(path)[handle])
}

// tree lists the files of the repository around path, or of its folder.
func (r *relocator) tree(path string) map[userfs.Handle]string {
	root, _ := r.fs.Nearest(path)
	for dir := range userfs.Above(root) {
		if _, _, err := r.fs.Stat(filepath.Join(dir, ".git")); err == nil {
			root = dir
			break
		}
	}
	if r.trees[root] == nil {
		files := map[userfs.Handle]string{}
		for path := range r.fs.Walk(root, userfs.Limits{Depth: projectDepth, Entries: maxEntries}) {
			if f, err := r.fs.Open(path); err == nil {
				files[f.Handle()] = path
				_ = f.Close()
			}
		}
		if r.trees == nil {
			r.trees = map[string]map[userfs.Handle]string{}
		}
		r.trees[root] = files
	}
	return r.trees[root]
}
