package sources

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"vigil/graph"
	"vigil/internal/secrets/files"
	"vigil/internal/secrets/toolconfig"
	"vigil/internal/support/userfs"
)

const (
	// agentsVersion is stored in place of a ctime while the file's next version must be credited to an agent.
	agentsVersion = -1
	// maxSwept bounds the entries that one sweep looks at.
	maxSwept = 2000
)

// TakeUnsaved adds to changes, by id, the entries that have changed since it was last called. nil is one that was dropped.
func (s *Set) TakeUnsaved(changes map[string]*graph.File) {
	for key, e := range s.index.takeUnsaved() {
		changes[key] = nil
		if e != nil {
			changes[key] = e.stored()
		}
	}
}

func (e *Entry) stored() *graph.File {
	f := files.Stored(e.key, e.path, e.id, e.handle)
	f.Name, f.Kind, f.Format = e.name, string(e.kind), string(e.format)
	f.Ctime, f.Source, f.Authored, f.Uninspected = e.version.Ctime, e.isSource, e.authored, e.uninspected
	f.Trusted, f.Tainted = slices.Sorted(maps.Keys(e.trusted)), slices.Sorted(maps.Keys(e.tainted))
	if e.agentHolds || e.uncredited {
		f.Ctime = agentsVersion
	}
	for _, source := range e.copiedFrom {
		f.Derived = append(f.Derived, graph.Derivation{Source: source, Carries: true})
	}
	return f
}

// IsStoredEntry reports whether a stored file is one of a Set's.
func IsStoredEntry(stored graph.File) bool { return stored.Name != "" }

// Restore takes back a stored entry. It is out of date until its file is read, since the tables may have changed too.
func (s *Set) Restore(stored graph.File, now files.Location) {
	e := Entry{
		key: stored.ID, path: now.Path, name: stored.Name, kind: files.Kind(stored.Kind), format: toolconfig.Format(stored.Format),
		id: now.ID, handle: now.Handle, version: files.Version{Ctime: stored.Ctime},
		isSource: stored.Source, authored: stored.Authored, uninspected: stored.Uninspected,
		trusted: setOf(stored.Trusted), tainted: setOf(stored.Tainted),
	}
	if stored.Ctime == agentsVersion {
		e.uncredited, e.agentHolds = e.uninspected, !e.uninspected
	}
	for _, d := range stored.Derived {
		e.addCopiedFrom(d.Source)
	}
	defer s.keyLocks.Lock(e.key)()
	// An entry outlives its file, whose successor takes over its claims.
	if e.id.IsZero() && s.isOrphaned(&e) && (now.Deleted || !s.parts.Files.MayBeUnmounted(e.path)) {
		s.index.drop(e.key)
		return
	}
	s.parts.Store.SetPublic(e.key, e.publicValues())
	s.put(e, s.index.currentGeneration())
}

func setOf(list []string) set[string] {
	all := make(set[string], len(list))
	for _, item := range list {
		all[item] = true
	}
	return all
}

// Sweep drops the entries of deleted files that can have no successor.
func (s *Set) Sweep() {
	entries := s.index.all()
	for _, e := range entries[:min(len(entries), maxSwept)] {
		if !s.isOrphaned(e) || !s.isDeleted(e) {
			continue
		}
		unlock := s.keyLocks.Lock(e.key)
		if s.index.withKey(e.key) == e {
			s.index.drop(e.key)
		}
		unlock()
	}
}

// isOrphaned reports whether no file could take the entry over: its folder is
// gone, or it was only made for a replaced inode.
func (s *Set) isOrphaned(e *Entry) bool {
	return e.path == "" || HasNumberedID(e.key) || !s.parts.Files.Exists(filepath.Dir(e.path))
}

func (s *Set) isDeleted(e *Entry) bool {
	f, err := s.parts.Files.Find(e.ref(), e.handle)
	if err == nil {
		_ = f.Close()
	}
	return errors.Is(err, userfs.ErrGone)
}
