package hook

import (
	"maps"
	"slices"

	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

// isOutput reports whether a source is only a value that was seen in output.
func isOutput(s policy.Source) bool { return s.Kind() == policy.SourceOutput }

func valueIDs(matches ...[]fingerprint.Match) []string {
	ids := map[string]bool{}
	for _, some := range matches {
		for _, m := range some {
			ids[m.ID] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// provenance holds the ways by which each value came to be known.
type provenance map[string][]policy.Path

// paths lead to all the values matched.
func (p provenance) paths(matches ...[]fingerprint.Match) []policy.Path {
	var paths []policy.Path
	for _, id := range valueIDs(matches...) {
		paths = append(paths, p[id]...)
	}
	return paths
}
