package sources

import (
	"slices"
	"strings"

	"vigil/policy"
)

// Exposure is one source that the reader of a file is exposed to.
type Exposure struct {
	Source string
	// Hop is the last step before the file, in the graph.
	Hop string
	// Direct is set if the file is the source.
	Direct bool
	// Carries is set if the source's fingerprint is in the file, or may be.
	Carries bool
	// WriterCarried is set if the process that wrote the file carried the source.
	WriterCarried bool
	// Exempt is set if it counts only where the fingerprint is there.
	Exempt bool
	// Sticky is set if it rests on more than this file's content, as on the other pieces of a secret. It lasts until the
	// file is rewritten whole.
	Sticky bool
}

// Counts is false of an exposure that waits for a fingerprint to be found.
func (x Exposure) Counts() bool { return x.Carries || !x.Exempt }

// Itself is the exposure of a file that is the source with this id.
func Itself(sourceID string) Exposure { return Exposure{Source: sourceID, Carries: true, Direct: true} }

// Uninspected returns the id of the source that a file is while the worker has failed on it. Nothing is listed under
// that id, so it has no homes. path must be masked.
func Uninspected(path string) string {
	return uninspectedPrefix + path
}

// IsUninspected reports whether an id is one of [Uninspected]'s. Such a source's secrets may have no fingerprints.
func IsUninspected(sourceID string) bool { return strings.HasPrefix(sourceID, uninspectedPrefix) }

var uninspectedPrefix = policy.SourceUnknown.ID("the uninspected content of ")

// Merge returns a new list with one exposure for each source.
func Merge(list []Exposure, x Exposure) []Exposure {
	i := slices.IndexFunc(list, func(other Exposure) bool { return other.Source == x.Source })
	if i < 0 {
		return append(slices.Clip(list), x)
	}
	list = slices.Clone(list)
	old := &list[i]
	old.Carries, old.WriterCarried, old.Exempt = old.Carries || x.Carries, old.WriterCarried || x.WriterCarried, old.Exempt && x.Exempt
	old.Sticky = old.Sticky || x.Sticky
	return list
}
