package store

import (
	"time"
)

// now is the time of day, at the precision that the graph keeps.
func (m *Store) now() time.Time {
	now := m.clock().UnixMicro()
	for earliest := m.earliest.Load(); now < earliest && !m.earliest.CompareAndSwap(earliest, now); {
		earliest = m.earliest.Load()
	}
	return time.UnixMicro(now)
}
