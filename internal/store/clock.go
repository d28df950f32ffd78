package store

import (
	"math"
	"time"

	"vigil/graph"
)

// clockSlack is how far the clock may be set back without ending timed approvals.
const clockSlack = time.Minute

// now is the time of day, at the precision that the graph keeps.
func (m *Store) now() time.Time {
	now := m.clock().UnixMicro()
	for earliest := m.earliest.Load(); now < earliest && !m.earliest.CompareAndSwap(earliest, now); {
		earliest = m.earliest.Load()
	}
	return time.UnixMicro(now)
}

// inForce never lets a timed approval last longer because the clock was set back.
// The caller holds the lock.
func (u *User) inForce(a graph.Approval) bool { return u.left(a) > 0 }

// left is how much longer an approval lasts.
func (u *User) left(a graph.Approval) time.Duration {
	if a.Until.IsZero() {
		return math.MaxInt64
	}
	now := u.memory.now()
	if now.Before(a.Time.Add(-clockSlack)) {
		return 0
	}
	return min(a.Until.Sub(now), time.Until(u.deadlines[a.ID]))
}

// startTimer notes when an approval ends by the monotonic clock, which nobody sets.
func (u *User) startTimer(a graph.Approval) {
	if !a.Until.IsZero() {
		u.deadlines[a.ID] = time.Now().Add(min(a.Until.Sub(u.memory.now()), a.Until.Sub(a.Time)))
	}
}
