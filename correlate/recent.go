package correlate

import (
	"iter"
	"maps"
	"slices"
)

// recentLimit is how many entries a recent map is sure to keep.
const recentLimit = 4096

// recent is a map that forgets what has not been put for a long time, and so holds at most twice
// recentLimit entries. The zero value is empty.
type recent[K comparable, V any] struct {
	young, old map[K]V
}

func (r *recent[K, V]) get(key K) (V, bool) {
	if value, ok := r.young[key]; ok {
		return value, true
	}
	value, ok := r.old[key]
	return value, ok
}

func (r *recent[K, V]) put(key K, value V) {
	if r.young == nil || len(r.young) >= recentLimit {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
}

// values yields every value, some perhaps twice.
func (r *recent[K, V]) values() iter.Seq[V] {
	return slices.Values(slices.AppendSeq(slices.Collect(maps.Values(r.young)), maps.Values(r.old)))
}
