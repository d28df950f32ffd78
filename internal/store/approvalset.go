package store

import (
	"iter"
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
	// bySource has the ids of the approvals that list each source.
	bySource map[string][]string
	// passing counts those for a project that are for one use or for a time.
	passing int
	// deadlines are when timed approvals end by the monotonic clock, which nobody sets.
	deadlines map[string]time.Time
	now       func() time.Time
	expiry    *time.Timer // fires when the next one lapses
}

func newApprovalSet(now func() time.Time, lapse func()) approvalSet {
	return approvalSet{
		byID: map[string]graph.Approval{}, bySource: map[string][]string{}, deadlines: map[string]time.Time{},
		now: now, expiry: time.AfterFunc(math.MaxInt64, lapse),
	}
}

func (s *approvalSet) add(a graph.Approval) {
	s.remove(a.ID)
	s.byID[a.ID] = a
	for _, source := range a.Sources {
		s.bySource[source] = append(s.bySource[source], a.ID)
	}
	if isPassing(a) {
		s.passing++
	}
	if !a.Until.IsZero() {
		s.deadlines[a.ID] = time.Now().Add(min(a.Until.Sub(s.now()), a.Until.Sub(a.Time)))
	}
}

func (s *approvalSet) remove(id string) {
	a := s.byID[id]
	for _, source := range a.Sources {
		if s.bySource[source] = slices.DeleteFunc(s.bySource[source], func(other string) bool { return other == id }); len(s.bySource[source]) == 0 {
			delete(s.bySource, source)
		}
	}
	if isPassing(a) {
		s.passing--
	}
	delete(s.byID, id)
	delete(s.deadlines, id)
}

func isPassing(a graph.Approval) bool { return a.Project.Exists() && (a.Once || !a.Until.IsZero()) }

// of yields the approvals in force that list a source.
func (s *approvalSet) of(sourceID string) iter.Seq[graph.Approval] {
	return func(yield func(graph.Approval) bool) {
		for _, id := range s.bySource[sourceID] {
			if a := s.byID[id]; s.inForce(a) && !yield(a) {
				return
			}
		}
	}
}

// hostsFor returns the hosts approved for a source by its id.
func (s *approvalSet) hostsFor(sourceID string) (approved []string) {
	for a := range s.of(sourceID) {
		if a.Host != "" {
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
