package web

import (
	"context"
	"slices"
	"strings"

	"vigil/graph"
	"vigil/internal/views/explain"
	"vigil/policy"
)

const (
	// pageSize is how many rows of a list one answer holds.
	pageSize = 50
	// A search looks at the working set's decisions, or else at one stretch of the
	// graph's. The page asks for the next, so no search holds up the graph for long.
	stretch = 1000
)

// search selects decisions. Its zero value selects all.
type search struct {
	// Text is words that must all appear, in any case.
	Text string `json:"text"`
	// Verdict can also be "stops", for all but allow.
	Verdict policy.Verdict `json:"verdict"`
	Layer   policy.Layer   `json:"layer"`
	Source  string         `json:"source"`
	// After and Before are places in the log, and are left out. Zero is no limit.
	After  int64 `json:"after"`
	Before int64 `json:"before"`
}

func (q search) selects(d graph.Decision) bool {
	switch {
	case q.Layer != "" && q.Layer != d.Layer, q.Source != "" && !slices.Contains(d.Sources, q.Source):
		return false
	case q.Verdict != "" && q.Verdict != d.Verdict && (q.Verdict != "stops" || d.Verdict == policy.Allow):
		return false
	case q.Text == "":
		return true
	}
	technique, _ := explain.Of(d)
	text := strings.ToLower(strings.Join(append([]string{
		d.ID, d.Tool, d.Summary, d.To.Host, d.To.Name(), d.Rule, d.Reason, d.Session, d.ToolUseID, technique.ID,
	}, d.Sources...), "\n"))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(q.Text)), func(word string) bool { return !strings.Contains(text, word) })
}

// found is part of a search's result.
type found struct {
	Decisions []graph.Decision `json:"decisions"` // newest first
	// Newest is where the log ends. Next is the Before that goes on, or 0 at the end.
	Newest int64 `json:"newest"`
	Next   int64 `json:"next"`
}

func (s *Server) decisions(ctx context.Context, v visit, q search) (f found, err error) {
	least := 1 // the working set gives all that it has, which just after a start is none
	if q.Before == 0 && q.After == 0 {
		least = pageSize
	}
	some, err := s.daemon.Memory.User(v.of).Decisions(ctx, least)
	if len(some) == 0 {
		return f, err
	}
	f.Newest, f.Next = some[len(some)-1].Seq, some[0].Seq
	if q.Before > 0 && q.Before <= f.Next {
		g, err := s.history(ctx)
		if err != nil {
			return f, err
		}
		width := int64(stretch)
		if q == (search{Before: q.Before}) {
			width = pageSize // nothing is filtered out
		}
		// Where history was pruned or dropped, a stretch is empty.
		for some, f.Next = nil, q.Before; len(some) == 0 && f.Next > 1; width *= 2 {
			if some, err = g.Decisions(ctx, v.of, f.Next-width, f.Next-1); err != nil {
				return f, err
			}
			f.Next -= width
		}
	}
	for _, d := range slices.Backward(some) {
		if d.Seq <= q.After || q.Before > 0 && d.Seq >= q.Before || !q.selects(d) {
			continue
		}
		if len(f.Decisions) == pageSize {
			f.Next = d.Seq + 1
			break
		}
		f.Decisions = append(f.Decisions, d)
	}
	if f.Next <= q.After+1 {
		f.Next = 0
	}
	return f, nil
}

// explained is a decision with its cut in words, and its chain.
type explained struct {
	graph.Decision
	// Cuts says, for each edge of the network, what cutting it means. It is empty for one that is not cut.
	Cuts  []string       `json:"cuts"`
	Chain []explain.Step `json:"chain"`
}

func explainDecision(d graph.Decision) explained {
	e := explained{Decision: d, Cuts: make([]string, len(d.Network.Edges)), Chain: explain.Chain(d)}
	for i, edge := range d.Network.Edges {
		if edge.Cut {
			e.Cuts[i] = explain.Cut(d, edge)
		}
	}
	return e
}

type decisionPage struct {
	Decision explained `json:"decision"`
	// Approvals are those in force that let any of its sources go to its destination.
	Approvals []graph.Approval `json:"approvals"`
	// Activity is what its call did, if the graph has that.
	Activity []graph.Activity `json:"activity"`
}

func (s *Server) decision(ctx context.Context, v visit, wanted byID) (page decisionPage, err error) {
	d, err := s.daemon.Decisions.Find(ctx, v.Peer, wanted.ID)
	if err != nil {
		return page, err
	}
	page.Decision = explainDecision(d)
	page.Approvals = slices.DeleteFunc(s.approvals(d.UID, d.Sources...), func(a graph.Approval) bool { return !d.To.Among([]string{a.Host}) })
	// A stop can be read and approved while the graph is down, which the page's status shows.
	ctx, cancel := context.WithTimeout(ctx, activityLimit)
	defer cancel()
	if g, err := s.history(ctx); err == nil {
		page.Activity, _ = g.Activities(ctx, d.UID, d.Call)
	}
	return page, nil
}

// approvals returns a user's approvals that cover any of these sources.
func (s *Server) approvals(uid uint32, sources ...string) (all []graph.Approval) {
	for _, a := range s.daemon.Memory.Approvals(uid) {
		if a.UID == uid && slices.ContainsFunc(a.Sources, func(id string) bool { return slices.Contains(sources, id) }) {
			all = append(all, a)
		}
	}
	return all
}
