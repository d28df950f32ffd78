package derived

import (
	"vigil/graph"
	"vigil/internal/secrets/files"
	"vigil/internal/secrets/sources"
	"vigil/policy"
)

// TakeUnsaved adds to changes, by id, the entries that have changed since it was last called. nil is one that was dropped.
func (s *Set) TakeUnsaved(changes map[string]*graph.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unsaved) == 0 {
		return
	}
	for key, e := range s.unsaved {
		changes[key] = nil
		if e != nil {
			changes[key] = e.stored()
		}
	}
	s.unsaved = map[string]*Entry{}
}

func (e *Entry) stored() *graph.File {
	f := files.Stored(e.key, e.ref.Path, e.ref.ID, e.handle)
	f.Ctime, f.Authored, f.Uninspected = e.version.Ctime, e.authored, e.uninspected
	f.Kind = e.tool
	neverSearched := e.version.Ctime == 0
	for _, x := range e.exposures {
		if x.Counts() {
			f.Derived = append(f.Derived, graph.Derivation{Source: x.Source, Hop: x.Hop, Carries: x.Carries || neverSearched && x.WriterCarried})
		}
	}
	return f
}

// Restore takes back a stored entry.
func (s *Set) Restore(stored graph.File, now files.Location) {
	if now.ID.IsZero() {
		// One on a disk that is not mounted now is tried again at the next start.
		if now.Deleted || now.Handle == "" || !s.parts.Files.MayBeUnmounted(now.Path) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.unsaved[stored.ID] = nil
		}
		return
	}
	e := &Entry{
		key: stored.ID, ref: files.Ref{Path: now.Path, ID: now.ID}, handle: now.Handle,
		authored: stored.Authored, uninspected: stored.Uninspected, tool: stored.Kind, saved: true,
	}
	for _, d := range stored.Derived {
		e.exposures = append(e.exposures, sources.Exposure{
			Source: d.Source, Carries: d.Carries, WriterCarried: d.Carries, Sticky: true,
			Hop: s.parts.Store.RecordWay(policy.Path{Source: policy.Source{ID: d.Source}, Hop: d.Hop, Via: d.Via}),
		})
	}
	if f := now.File; f != nil {
		if f.Info.Ctime == stored.Ctime && e.IsDerived() {
			e.version, e.sample = f.Version(), sampleOf(f)
		}
		e.writerMayHold = f.Written && f.Busy() // an exposed call may have outlived the daemon
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries[now.ID] = e
	if e.IsDerived() {
		s.parts.Watches.Set(&e.watch, now.ID)
	}
	if e.writerMayHold {
		s.unchecked[e] = true
	}
	if now.Path != stored.Path || string(now.Handle) != stored.Handle {
		s.save(e)
	}
}
