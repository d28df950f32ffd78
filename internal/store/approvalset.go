package store

import (
	"math"
	"slices"
	"time"

	"vigil/graph"
)

// clockSlack is how far the clock may be set back without ending timed approvals.
const clockSlack = time.Minute

// approvalSet holds one user's approvals, and knows when each runs out. The user's lock guards it.
type approvalSet struct {
	byID map[string]graph.Approval
	// deadlines are when timed approvals end by the monotonic clock, which nobody sets.
	deadlines map[string]time.Time
	now       func() time.Time
	expiry    *time.Timer // fires when the next one lapses
}

func newApprovalSet(now func() time.Time, lapse func()) approvalSet {
	return approvalSet{map[string]graph.Approval{}, map[string]time.Time{}, now, time.AfterFunc(math.MaxInt64, lapse)}
}

func (s *approvalSet) add(a graph.Approval) {
	s.byID[a.ID] = a
	if !a.Until.IsZero() {
		s.deadlines[a.ID] = time.Now().Add(min(a.Until.Sub(s.now()), a.Until.Sub(a.Time)))
	}
}

func (s *approvalSet) remove(id string) {
	delete(s.byID, id)
	delete(s.deadlines, id)
}

// hostsFor returns the hosts approved for a source.
func (s *approvalSet) hostsFor(sourceID string) (approved []string) {
	for _, a := range s.byID {
		if slices.Contains(a.Sources, sourceID) && s.inForce(a) {
			approved = append(approved, a.Host)
		}
	}
	slices.Sort(approved)
	return slices.Compact(approved)
}

func (s *approvalSet) inForce(a graph.Approval) bool { return s.left(a) > 0 }

// left is how much longer an approval lasts. Setting the clock back never makes that longer.
func (s *approvalSet) left(a graph.Approval) time.Duration {
	if a.Until.IsZero() {
		return math.MaxInt64
	}
	now := s.now()
	if now.Before(a.Time.Add(-clockSlack)) {
		return 0
	}
	return min(a.Until.Sub(now), time.Until(s.deadlines[a.ID]))
}

func (s *approvalSet) scheduleLapse() {
	next := time.Duration(math.MaxInt64)
	for _, a := range s.byID {
		if !a.Until.IsZero() {
			// Timers stand still while a laptop sleeps, so look at the clock now and then.
			next = min(next, s.left(a), 10*time.Second)
		}
	}
	s.expiry.Reset(next)
}
