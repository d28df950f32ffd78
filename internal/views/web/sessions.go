package web

import (
	"context"
	"errors"
	"fmt"

	"vigil/graph"
)

// paging picks one page of a list, counting from the newest.
type paging struct {
	ID   string `json:"id"`
	Page uint16 `json:"page"`
	// Call, if set, picks the page that it is on.
	Call string `json:"call"`
}

func (p paging) skip() int { return int(p.Page) * pageSize }

type sessionList struct {
	Sessions []graph.SessionSummary `json:"sessions"`
	More     bool                   `json:"more"`
}

func (s *Server) sessions(ctx context.Context, v visit, p paging) (sessionList, error) {
	g, err := s.history(ctx)
	if err != nil {
		return sessionList{}, err
	}
	all, err := g.Sessions(ctx, v.of, p.skip(), pageSize+1)
	return sessionList{all[:min(len(all), pageSize)], len(all) > pageSize}, err
}

type sessionPage struct {
	Summary graph.SessionSummary `json:"summary"`
	Calls   []graph.Activity     `json:"calls"` // oldest first
	Page    uint16               `json:"page"`
	More    bool                 `json:"more"`
}

func (s *Server) session(ctx context.Context, v visit, p paging) (page sessionPage, err error) {
	g, err := s.history(ctx)
	if err != nil {
		return page, err
	}
	if p.Call != "" {
		later, err := g.CallsAfter(ctx, v.of, p.ID, p.Call)
		if err != nil {
			return page, err
		}
		p.Page = uint16(later / pageSize)
	}
	page.Page = p.Page
	page.Summary, page.Calls, err = g.Timeline(ctx, v.of, p.ID, p.skip(), pageSize)
	if errors.Is(err, graph.ErrNotFound) {
		err = fmt.Errorf("there is no session %q; it may be older than the history that is kept", p.ID)
	}
	page.More = page.Summary.Calls > p.skip()+pageSize
	return page, err
}
