package ledger

import (
	"maps"
	"slices"
	"strings"

	"vigil/internal/secrets/sources"
	"vigil/policy"
)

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
	return Listing{Sources: a.listSources(), Derived: a.listDerived()}
}

func (a *account) listSources() []ListedSource {
	all, places := a.store.Sources(), map[string]string{}
	for _, e := range a.sources.All() {
		if e.IsSource() {
			places[e.Key()] = e.Path()
		}
		if e.IsUninspected() {
			id := sources.Uninspected(e.Key())
			all, places[id] = append(all, a.labels.Source(id)), e.Path()
		}
	}
	slices.SortFunc(all, func(a, b policy.Source) int { return strings.Compare(a.ID, b.ID) })
	list := []ListedSource{}
	for _, source := range all {
		listed := ListedSource{Source: source}
		if a.files.Exists(places[source.ID]) {
			listed.Path = a.labels.Mask(places[source.ID])
		}
		// A copy that an editor left behind and then deleted is not worth a line.
		if listed.Path != "" || len(source.Secrets) > 0 && !sources.HasNumberedID(source.ID) {
			list = append(list, listed)
		}
	}
	return list
}

func (a *account) listDerived() []DerivedFile {
	exposures := map[string][]sources.Exposure{}
	for _, e := range a.sources.All() {
		exposures[e.Path()] = append(exposures[e.Path()], e.Exposures()...)
	}
	for _, e := range a.derived.Select(func(path string) bool { return !a.table.IsTransient(path) }) {
		if e.IsJudged() { // most of the others will turn out to be plain
			exposures[e.Path()] = append(exposures[e.Path()], e.Exposures()...)
		}
	}
	list := []DerivedFile{}
	for _, path := range slices.Sorted(maps.Keys(exposures)) {
		file := DerivedFile{Path: a.labels.Mask(path)}
		for _, p := range a.paths(path, exposures[path]) {
			if p.Via != nil {
				file.Sources, file.Carries = append(file.Sources, p.Source.ID), file.Carries || p.Carries
			}
		}
		if file.Sources != nil && a.files.Exists(path) {
			list = append(list, file)
		}
	}
	return list
}
