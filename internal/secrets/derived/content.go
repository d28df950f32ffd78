package derived

import (
	"errors"
	"slices"
	"time"

	"vigil/internal/secrets/files"
	"vigil/internal/secrets/inspect"
	"vigil/internal/secrets/sources"
)

// finding is what a look at a file has shown.
type finding struct {
	exposures   []sources.Exposure
	authored    bool
	writerHolds bool
	uninspected bool
	sample      sample
	version     files.Version
}

// Read returns what a reader of the file is exposed to, going by its entry and its content.
func (s *Set) Read(f *files.File) []sources.Exposure {
	s.mu.Lock()
	e := s.entries[f.ID]
	s.mu.Unlock()
	if e == nil {
		return nil
	}
	return s.look(e, f, true)
}

// Fingerprints returns the sources whose fingerprints are in a file that has no entry.
func (s *Set) Fingerprints(f *files.File) []sources.Exposure {
	exposures, _ := s.search(f, nil, true)
	return exposures
}

// look brings an entry up to date with its file. Only for a reader is a version that made the worker fail tried again.
func (s *Set) look(e *Entry, f *files.File, forReader bool) []sources.Exposure {
	defer s.searching.Lock(f.ID)()
	was := s.snapshot(e)
	if was.uninspected && forReader {
		was.version = files.Version{}
	}
	found := s.assess(&was, f)
	hasSourceEntry := s.parts.HasSourceEntry(f.ID)

	s.mu.Lock()
	defer s.mu.Unlock()
	if e.changes == was.changes {
		s.enter(e, f, found, hasSourceEntry)
	} else if e.writerMayHold { // written again meanwhile
		for _, x := range e.exposures {
			if x.Counts() {
				found.exposures = sources.Merge(found.exposures, x)
			}
		}
	}
	return found.exposures
}

func (s *Set) snapshot(e *Entry) Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *e
}

// assess says what a file is derived from now.
func (s *Set) assess(e *Entry, f *files.File) finding {
	found := finding{
		exposures: e.exposures, authored: e.authored, uninspected: e.uninspected, sample: e.sample,
		writerHolds: e.writerMayHold && f.Busy(), version: f.Version(),
	}
	switch {
	case e.isOtherFile(f) && !e.writerMayHold:
		found.exposures, found.authored, found.uninspected = nil, false, false
	case e.IsDerived() && !e.version.Covers(f.Info.Ctime):
		// With the kernel's flag cleared, a change that does not set it is a person's.
		rewrittenByPerson := !e.writerMayHold && !f.Written && e.sample.isGoneFrom(f)
		found.exposures, found.uninspected = s.search(f, e.exposures, rewrittenByPerson || s.parts.Table.IsCache(f.Path))
		found.authored = e.authored && !rewrittenByPerson
		if found.exposures != nil {
			found.sample = sampleOf(f)
		}
	}
	// Whatever an uninspected file comes to hold within the same ctime, it is secret.
	found.version.Firm = found.uninspected || found.version.Firm && !f.Changed()
	return found
}

// search is the rule for derived files. A file carries each source whose fingerprint is in it, and may carry its
// writers' other sources unless they are exempt. Where it cannot be searched whole, or the source could not be inspected,
// it holds what its writer did. If the worker failed on it, it is also a source with no homes.
func (s *Set) search(f *files.File, written []sources.Exposure, allExempt bool) (kept []sources.Exposure, uninspected bool) {
	ids, err := s.parts.Reader.Search(f)
	present := map[string]bool{}
	for _, id := range ids {
		explained := false
		for _, source := range s.parts.Store.SourcesOf(id) {
			if slices.ContainsFunc(written, func(x sources.Exposure) bool { return x.Source == source.ID }) {
				present[source.ID], explained = true, true
			}
		}
		if origin := sources.OriginOf(s.parts.Store, id, ""); !explained && origin != "" {
			present[origin] = true
			written = sources.Merge(written, sources.Exposure{Source: origin, Exempt: true})
		}
	}
	uninspected = errors.Is(err, inspect.ErrFailed)
	if uninspected { // as an exempt one, it ends with the first search that succeeds
		written = sources.Merge(written, sources.Exposure{Source: sources.Uninspected(s.parts.Mask(f.Path)), Carries: true, Exempt: true})
	}
	for _, x := range written {
		cannotTell := err != nil || sources.IsUninspected(x.Source)
		x.Carries = present[x.Source] || cannotTell && x.WriterCarried || err != nil && x.Carries
		if x.Carries || !x.Exempt && !allExempt || uninspected {
			kept = append(kept, x)
		}
	}
	return kept, uninspected
}

// enter notes a finding in its entry. The caller holds mu.
func (s *Set) enter(e *Entry, f *files.File, found finding, hasSourceEntry bool) {
	needsSaving := !e.saved || e.isMovedTo(f) || e.differsFrom(found)
	e.ref.Path, e.handle, e.sample, e.authored, e.checked = f.Path, f.Handle, found.sample, found.authored, time.Now()
	if found.writerHolds && found.exposures == nil {
		return // the fingerprint may be yet to come
	}
	e.exposures, e.version, e.uninspected = found.exposures, found.version, found.uninspected
	if !e.IsDerived() {
		if needsSaving {
			s.clearDerived(e, 0)
		}
		delete(s.unchecked, e)
		return
	}
	if !found.writerHolds {
		e.writerMayHold, e.calls = false, nil
		delete(s.unchecked, e)
		// Package sources clears the flag on its own files. If it stays set, the file only stays derived through a
		// person's rewrite.
		if f.Written && !hasSourceEntry && s.parts.Kernel.Accounted(f.ID) == nil {
			e.authored, needsSaving = true, true
		}
	}
	if needsSaving && (e.saved || s.isLasting(f)) {
		s.save(e)
	}
}

func (e *Entry) isMovedTo(f *files.File) bool { return e.ref.Path != f.Path || e.handle != f.Handle }

func (e *Entry) differsFrom(found finding) bool {
	neverSearched := e.version.Ctime == 0
	same := func(a, b sources.Exposure) bool { return a.Source == b.Source && a.Carries == b.Carries }
	return neverSearched || e.authored != found.authored || !slices.EqualFunc(e.exposures, found.exposures, same)
}

// isLasting is false of a client's scratch file, until it has stayed for a while with something in it.
func (s *Set) isLasting(f *files.File) bool {
	return !s.parts.Table.IsTransient(f.Path) || f.Info.Size > 0 && time.Since(time.Unix(0, f.Info.Btime)) > SweepEvery
}
