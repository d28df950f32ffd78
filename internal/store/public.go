package store

import "slices"

// SetPublic says which values a source marks for browsers, in place of what it said before. A value is no secret
// while any source marks it: it has no sources, even if it once had.
//
// This is not stored. The file's claims are, and whoever restores those says it again.
func (u *User) SetPublic(sourceID string, valueIDs []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.public.set(sourceID, valueIDs)
}

// IsPublic reports whether some source marks the value with this id for browsers.
func (u *User) IsPublic(valueID string) bool {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return u.public.has(valueID)
}

// publicValues are the values that sources mark for browsers. The zero value has none.
type publicValues struct {
	bySource map[string][]string
	marks    map[string]int // by value
}

func (p *publicValues) has(valueID string) bool { return p.marks[valueID] > 0 }

func (p *publicValues) set(sourceID string, valueIDs []string) {
	for _, id := range p.bySource[sourceID] {
		if p.marks[id]--; p.marks[id] == 0 {
			delete(p.marks, id)
		}
	}
	delete(p.bySource, sourceID)
	if len(valueIDs) == 0 {
		return
	}
	if p.marks == nil {
		p.bySource, p.marks = map[string][]string{}, map[string]int{}
	}
	p.bySource[sourceID] = slices.Clone(valueIDs)
	for _, id := range valueIDs {
		p.marks[id]++
	}
}
