package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"vigil/graph"
	"vigil/internal/net/hosts"

	"vigil/internal/support/lists"

	"vigil/internal/support/wake"
)

// Approve puts an approval of the user a.UID in force, durably, and returns it with its ID and Time. It replaces an
// earlier one of the same host, sources and project.
func (m *Store) Approve(_ context.Context, a graph.Approval) (graph.Approval, error) {
	a.ID, a.Time, a.Host = newID(), m.now(), hosts.Normal(a.Host)
	a.Sources = lists.SortedSet(a.Sources)
	switch {
	case a.Joins && (!a.Project.Exists() || len(a.Sources) == 0 || a.Once):
		return graph.Approval{}, errors.New("joining takes a source and a project, and is not for one use")
	case a.Host == "" && !a.Joins:
		return graph.Approval{}, errors.New("there is no destination to approve")
	case strings.Contains(a.Host, "*"): // a call chose this name, and it would match as a pattern
		return graph.Approval{}, fmt.Errorf("%q is not one host, so it cannot be approved", a.Host)
	case len(a.Sources) == 0 && !a.Project.Exists():
		return graph.Approval{}, errors.New("there is no source to approve the destination for")
	case !a.Until.IsZero() && !a.Time.Before(a.Until):
		return graph.Approval{}, errors.New("the approval would already have lapsed")
	}
	u := m.User(a.UID)
	return a, u.change(func(put func(graph.Record)) {
		for id, old := range u.approvals.byID {
			sameProject := old.Joins == a.Joins && (old.Project == a.Project || old.Project.Is(a.Project))
			if old.Host == a.Host && sameProject && slices.Equal(old.Sources, a.Sources) {
				put(graph.DroppedApproval{ID: id})
			}
		}
		put(a)
		u.approvals.scheduleLapse()
	})
}

// Approvals returns the approvals in force that viewer may see, oldest first.
// Root sees every user's.
func (m *Store) Approvals(viewer uint32) []graph.Approval {
	var approvals []graph.Approval
	for _, u := range m.visibleTo(viewer) {
		u.mu.RLock()
		for _, a := range u.approvals.byID {
			if u.approvals.inForce(a) {
				approvals = append(approvals, a)
			}
		}
		u.mu.RUnlock()
	}
	slices.SortFunc(approvals, func(a, b graph.Approval) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return approvals
}

// Revoke withdraws, durably, the approval with this id or all that answered
// the decision with this id, and returns the first. The error wraps graph.ErrNotFound if viewer sees none.
func (m *Store) Revoke(_ context.Context, viewer uint32, id string) (graph.Approval, error) {
	typed := canonicalID(id)
	named := slices.DeleteFunc(m.Approvals(viewer), func(a graph.Approval) bool { return typed == "" || a.ID != typed && a.Decision != typed })
	if len(named) == 0 {
		return graph.Approval{}, fmt.Errorf("approval %q: %w", id, graph.ErrNotFound)
	}
	return named[0], m.User(named[0].UID).change(func(put func(graph.Record)) {
		for _, a := range named {
			put(graph.DroppedApproval{ID: a.ID})
		}
	})
}

// Lapsed receives after an approval has run out, or facts were recovered from the
// graph, so that verdicts can be reconsidered. It is for one receiver.
func (m *Store) Lapsed() <-chan struct{} { return m.lapsed }

// UseApprovals spends, durably, the single-use approvals that let any of these
// sources go to host. It reports whether there were any.
func (u *User) UseApprovals(sourceIDs []string, host string) (spent bool) {
	host = hosts.Normal(host)
	_ = u.change(func(put func(graph.Record)) { // a failure shows in Health
		for id, a := range u.approvals.byID {
			covers := func(source string) bool { return u.projects.covers(a, source) }
			if a.Once && a.Host == host && slices.ContainsFunc(sourceIDs, covers) {
				put(graph.DroppedApproval{ID: id})
				spent = true
			}
		}
	})
	return spent
}

// lapse drops the approvals that have run out, so that setting the clock back
// cannot revive them.
func (u *User) lapse() {
	_ = u.change(func(put func(graph.Record)) { // a failure shows in Health
		for id, a := range u.approvals.byID {
			if !u.approvals.inForce(a) {
				put(graph.DroppedApproval{ID: id})
				wake.Up(u.store.lapsed)
			}
		}
		u.approvals.scheduleLapse()
	})
}
