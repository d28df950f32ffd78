package ledger

import (
	"context"
	"slices"
	"strings"

	"vigil/internal/secrets/derived"
	"vigil/internal/secrets/files"
	"vigil/internal/secrets/sources"
	"vigil/internal/support/lazy"
	"vigil/policy"
)

// miss says why the version of a file that a call read cannot be looked at. Its text is part of a source's id.
type miss string

const (
	vanished   miss = "vanished"
	unreadable miss = "could not be read"
	changed    miss = "changed"
)

// template matches the files that show which settings there are, and are meant to be published.
var template = lazy.Regexp(`(?i)\.(example|sample|template|dist)$`)

// Read returns what a reader of the file is exposed to.
func (l *Ledger) Read(_ context.Context, ref Ref) []policy.Path {
	a := l.account(ref.UID)
	exposures := a.read(ref)
	if a.isLoadedAgain(ref, exposures) {
		exposures = slices.DeleteFunc(slices.Clone(exposures), isWeak)
	}
	if slices.ContainsFunc(exposures, func(x sources.Exposure) bool { return x.Direct }) {
		a.surveyor.Wake() // the reader may be about to rewrite the project's files
	}
	return a.paths(ref.Path, exposures)
}

func isWeak(x sources.Exposure) bool { return !x.Carries }

// isLoadedAgain reports whether a weakly marked file is read by the tool that wrote it as its own cache or state.
func (a *account) isLoadedAgain(ref Ref, exposures []sources.Exposure) bool {
	if !slices.ContainsFunc(exposures, isWeak) {
		return false
	}
	e := a.derived.ByID(ref.ID)
	return e.Tool() != "" && e.Tool() == a.table.ToolOf(ref.By, ref.Path) && a.files.IsPlausibleCache(ref.Path)
}

func (a *account) read(ref Ref) []sources.Exposure {
	if sources.IsEnviron(ref.Path) {
		return a.variables.ReadEnviron(ref)
	}
	known := a.known(ref.ID)
	if a.isCurrent(&known, ref) {
		if known.source.IsSource() {
			a.sources.AwaitPlacement(ref.ID)
		}
		exposures := append(known.source.Exposures(), known.derived.Exposures()...)
		if len(exposures) == 0 {
			a.watches.Ignore(ref.ID, ref.Ctime)
		}
		return exposures
	}
	handle := known.source.Handle()
	if handle == "" {
		handle = known.derived.Handle()
	}
	f, err := a.files.Find(ref, handle)
	if err != nil {
		return a.assume(ref, &known, nil, vanished)
	}
	defer f.Close()
	exposures, err := a.examine(f, ref.Path, files.KindNone)
	switch {
	case err != nil && len(exposures) == 0:
		return a.assume(ref, &known, nil, unreadable)
	case f.Info.Ctime != ref.Ctime || f.Changed():
		return a.assume(ref, &known, exposures, changed)
	case len(exposures) == 0 && f.Version().Firm:
		a.watches.Ignore(f.ID, f.Info.Ctime)
	}
	return exposures
}

// knowledge is all that is known of an inode.
type knowledge struct {
	source  *sources.Entry
	derived derived.Entry
	clean   files.Version
}

// known asks sources first: before an entry there passes to another inode, it leaves word with the other two.
func (a *account) known(id ID) (k knowledge) {
	k.source = a.sources.ByID(id)
	k.derived = a.derived.ByID(id)
	k.clean, _ = a.clean.Get(id)
	return k
}

// isCurrent reports whether the version that a call read has been looked at, so that no I/O is needed.
func (a *account) isCurrent(k *knowledge, ref Ref) bool {
	if !k.derived.IsCurrent(ref.Ctime) {
		return false
	}
	if k.source.IsCurrent(ref.Ctime) || k.clean.Covers(ref.Ctime) {
		return true
	}
	mayBeSource := k.source.Exists() || a.table.Roles(ref.Path)&files.RoleSource != 0
	return k.derived.IsDerived() && !mayBeSource
}

// examine looks at an open file that was reached by the path name. A file whose
// name says nothing is taken to be of the kind otherwise.
func (a *account) examine(f *files.File, name string, otherwise files.Kind) (exposures []sources.Exposure, err error) {
	d := sources.Describe(a.table, name)
	if !d.IsOfNote() {
		d = sources.Describe(a.table, f.Path)
	}
	written := a.derived.ByID(f.ID)
	hasSourceEntry, hasDerivedEntry := a.sources.Has(f), written.Exists()
	isOpaque := d.Kind == files.KindOpaque && !hasSourceEntry || d.Kind == files.KindNone && a.table.IsTranscript(f, name)
	mayBeSource := d.Kind != files.KindNone || hasSourceEntry || otherwise != files.KindNone && !written.IsDerived()
	reportedForNoName := a.table.Roles(name)&files.RoleSource == 0
	switch {
	case isOpaque:
		exposures = []sources.Exposure{sources.Itself(a.labels.Mask(d.Name))}
	case mayBeSource:
		if d.Kind == files.KindNone {
			d.Kind = otherwise
		}
		var e *sources.Entry
		e, err = a.sources.Update(f, d)
		exposures = e.Exposures()
	case reportedForNoName && !hasDerivedEntry:
		hasDerivedEntry = a.derived.Recover(f)
		if !hasDerivedEntry { // another user's entry has it watched
			exposures = a.derived.Fingerprints(f)
		}
	}
	if hasDerivedEntry {
		return append(exposures, a.derived.Read(f)...), err
	}
	if len(exposures) == 0 && err == nil && !hasSourceEntry {
		a.clean.Add(f.ID, f.Version())
	}
	return exposures, err
}

// assume adds to a file's present exposures what the version that a call read may have held.
func (a *account) assume(ref Ref, k *knowledge, exposures []sources.Exposure, why miss) []sources.Exposure {
	if ref.Empty {
		return exposures
	}
	exposures = slices.Concat(exposures, k.source.Exposures(), k.derived.Assume(ref.Ctime, why == changed))

	kind := a.table.KindOf(ref.Path)
	isSource := slices.ContainsFunc(exposures, func(x sources.Exposure) bool { return x.Direct })
	// What a file holds after a change says nothing of what it held before, if that was never read.
	firstReadAfterChange := why == changed && kind == files.KindSource && !k.source.IsSource() && !k.derived.HasPast()
	wasLookedAt := k.source.Ctime() == ref.Ctime || k.clean.Ctime == ref.Ctime
	if isSource && !firstReadAfterChange || wasLookedAt {
		return exposures
	}
	successor := a.sources.At(ref.Path)
	if why == vanished && successor.IsSource() { // one of several saves in a row
		return append(exposures, successor.Exposures()...)
	}
	// A checkout and a merge replace a template faster than it can be looked at.
	if template().MatchString(ref.Path) && !successor.Exposes() {
		return exposures
	}
	switch kind {
	case files.KindOpaque:
		return append(exposures, sources.Itself(a.labels.Mask(ref.Path)))
	case files.KindSource:
		return append(exposures, sources.Itself(missedVersion(a.labels.Mask(ref.Path), why)))
	default:
		return exposures
	}
}

// missedVersion returns the id of the source that stands for a version which could not be looked at.
func missedVersion(maskedPath string, why miss) string {
	return policy.SourceUnknown.ID(maskedPath + " " + string(why))
}

// directFirst returns one exposure for each source, starting with the file's own.
func directFirst(exposures []sources.Exposure) (merged []sources.Exposure) {
	if len(exposures) < 2 {
		return exposures
	}
	for _, direct := range []bool{true, false} {
		for _, x := range exposures {
			if x.Direct == direct {
				merged = sources.Merge(merged, x)
			}
		}
	}
	return merged
}

// paths turns a file's exposures into one path for each source.
func (a *account) paths(path string, exposures []sources.Exposure) (paths []policy.Path) {
	var own policy.Source
	for _, x := range directFirst(exposures) {
		p := policy.Path{Source: a.labels.Source(x.Source), Carries: x.Carries}
		if x.Direct {
			own = p.Source
		} else {
			masked := a.labels.Mask(path)
			// A variable, or a value from a prompt, that now lives in this source goes where the source goes.
			movedIn := p.Source.Kind() != policy.SourceFile && holdsAll(own, p.Source)
			// An edit in place reads a version that is gone before it can be looked at.
			editedInPlace := strings.HasPrefix(x.Source, missedVersion(masked, ""))
			if movedIn || editedInPlace {
				continue
			}
			p.Hop, p.Via = x.Hop, []policy.Node{{Kind: policy.KindFile, ID: masked, Label: a.labels.Label(path)}}
		}
		paths = append(paths, p)
	}
	return paths
}

func holdsAll(outer, inner policy.Source) bool {
	return inner.Secrets != nil && !slices.ContainsFunc(inner.Secrets, func(s policy.Secret) bool {
		return !slices.ContainsFunc(outer.Secrets, func(o policy.Secret) bool { return o.ID == s.ID })
	})
}
