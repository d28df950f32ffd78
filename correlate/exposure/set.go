package exposure

import (
	"maps"
	"slices"
	"strings"

	"vigil/correlate/tree"
	"vigil/policy"
)

// maxSources is how many sources a call is told apart by. One more counts as unknown.
const maxSources = 256

// exposure is one way from a source to a call. Its Via holds only the file, value or call that it came by.
type exposure struct {
	policy.Path
	reader *policy.Node // the process that brought it in, if known
}

// set holds exposures by their source, and by which of its secrets are meant.
type set map[string]exposure

func keyOf(source policy.Source) string {
	var key strings.Builder
	key.WriteString(source.ID)
	for _, secret := range source.Secrets {
		key.WriteString("\x00" + secret.ID)
	}
	return key.String()
}

func (s set) has(source policy.Source) bool {
	_, has := s[keyOf(source)]
	return has
}

// add keeps the stronger of two ways from one source, and reports whether anything changed.
func (s *set) add(e exposure) bool {
	key := keyOf(e.Source)
	if old, known := (*s)[key]; known && (old.Carries || !e.Carries) {
		return false
	}
	if *s == nil {
		*s = set{}
	}
	(*s)[key] = e
	return true
}

// through extends each exposure, in a fixed order.
func (s set) through(k *tree.Call, processes []policy.Node) (paths []policy.Path) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		paths = append(paths, s[key].through(k, processes))
	}
	return paths
}

// through extends the path over a call, and then over some of its processes.
func (e exposure) through(k *tree.Call, processes []policy.Node) policy.Path {
	path := e.Path
	path.Via = slices.Clone(e.Via)
	if e.reader != nil && !slices.Contains(processes, *e.reader) {
		path.Via = append(path.Via, *e.reader)
	}
	for _, node := range append([]policy.Node{k.Node()}, processes...) {
		if !slices.Contains(path.Via, node) {
			path.Via = append(path.Via, node)
		}
	}
	return path
}
