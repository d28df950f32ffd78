package store_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"vigil/graph"
)

func (s *fixture) approve(t *testing.T, a graph.Approval) graph.Approval {
	t.Helper()
	a.UID, a.Sources = alice, []string{"/a", "/b"}
	a, err := s.Approve(t.Context(), a)
	must(t, err)
	return a
}

func TestApprovalLastsUntilItsOwnerRevokesIt(t *testing.T) {
	s := open(t)
	s.approve(t, graph.Approval{Host: "ci.example", Once: true})
	a := s.approve(t, graph.Approval{Host: "CI.example."})
	s.restart(t)
	same(t, "spent", s.User(alice).UseApprovals([]string{"/a"}, "ci.example"), false)
	same(t, "root's list", s.Approvals(root), []graph.Approval{a})
	same(t, "another's list", s.Approvals(bob), nil)
	same(t, "its source", s.User(alice).Source("/b").Approved, []string{"ci.example"})
	same(t, "another source", s.User(alice).Source("/c").Approved, nil)
	same(t, "another's source", s.User(bob).Source("/b").Approved, nil)

	for viewer, id := range map[uint32]string{bob: a.ID, alice: ""} {
		if _, err := s.Revoke(t.Context(), viewer, id); !errors.Is(err, graph.ErrNotFound) {
			t.Errorf("user %d revoking %q: got %v", viewer, id, err)
		}
	}
	_, err := s.Revoke(t.Context(), alice, strings.ToUpper(a.ID))
	must(t, err)
	s.restart(t)
	same(t, "after revoking", s.Approvals(root), nil)
}

func TestSingleUseApprovalIsSpentOnlyByItsOwnUse(t *testing.T) {
	s := open(t)
	s.approve(t, graph.Approval{Host: "ci.example", Once: true})
	u := s.User(alice)
	same(t, "another host", u.UseApprovals([]string{"/a"}, "other.example"), false)
	same(t, "another source", u.UseApprovals([]string{"/c"}, "ci.example"), false)
	same(t, "its own", u.UseApprovals([]string{"/a"}, "ci.example"), true)
	s.restart(t)
	same(t, "left", s.User(alice).Source("/a").Approved, nil)
}

func TestTimedApprovalLapses(t *testing.T) {
	s := open(t)
	s.approve(t, graph.Approval{Host: "long.example", Until: time.Now().Add(time.Hour)})
	s.approve(t, graph.Approval{Host: "short.example", Until: time.Now().Add(300 * time.Millisecond)})
	<-s.Lapsed()
	same(t, "left", s.User(alice).Source("/a").Approved, []string{"long.example"})
}

func TestSenselessApprovalsAreRefused(t *testing.T) {
	s := open(t)
	for cause, a := range map[string]graph.Approval{
		"no destination": {Sources: []string{"/a"}},
		"not one host":   {Host: "*.example", Sources: []string{"/a"}},
		"no source":      {Host: "ci.example"},
		"lapsed":         {Host: "ci.example", Sources: []string{"/a"}, Until: time.Now().Add(-time.Second)},
	} {
		if _, err := s.Approve(t.Context(), a); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
