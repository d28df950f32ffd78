package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"vigil/graph"
	"vigil/internal/api"
)

// mostDerived is how many derived files are listed: a build can make thousands.
const mostDerived = 200

func (s *Server) listing(ctx context.Context, v visit) (api.Protected, error) {
	all, err := s.daemon.Secrets.List(ctx, v.Peer, api.None{})
	for _, protected := range all {
		if protected.UID == v.of {
			return protected, err
		}
	}
	return api.Protected{}, err
}

type sourceRow struct {
	api.Source
	Homes   []string `json:"homes"`
	Derived int      `json:"derived"`
}

func (s *Server) sources(ctx context.Context, v visit, _ api.None) (rows []sourceRow, err error) {
	listing, err := s.listing(ctx, v)
	derived := map[string]int{}
	for _, file := range listing.Derived {
		for _, id := range file.Sources {
			derived[id]++
		}
	}
	for _, source := range listing.Sources {
		rows = append(rows, sourceRow{source, source.Homes(), derived[source.ID]})
	}
	return rows, err
}

type sourcePage struct {
	Source    sourceRow         `json:"source"`
	Files     []api.DerivedFile `json:"files"`
	Approvals []graph.Approval  `json:"approvals"`
	Readers   []graph.Reader    `json:"readers"`
	// Unread says why the readers are missing, if they are.
	Unread string `json:"unread,omitempty"`
}

func (s *Server) source(ctx context.Context, v visit, wanted byID) (page sourcePage, err error) {
	listing, err := s.listing(ctx, v)
	if err != nil {
		return page, err
	}
	source := api.Source{Source: s.daemon.Memory.User(v.of).Source(wanted.ID)}
	if i := slices.IndexFunc(listing.Sources, func(l api.Source) bool { return l.ID == wanted.ID }); i >= 0 {
		source = listing.Sources[i]
	}
	files := slices.DeleteFunc(listing.Derived, func(f api.DerivedFile) bool { return !slices.Contains(f.Sources, wanted.ID) })
	page.Source, page.Files = sourceRow{source, source.Homes(), len(files)}, files[:min(len(files), mostDerived)]
	page.Approvals = s.approvals(v.of, wanted.ID)

	g, err := s.history(ctx)
	if err == nil {
		page.Readers, err = g.Readers(ctx, v.of, wanted.ID, cmp.Or(source.Path, wanted.ID), pageSize)
	}
	if err != nil {
		page.Unread = err.Error()
	} else if len(source.Secrets)+len(files)+len(page.Approvals)+len(page.Readers) == 0 {
		return sourcePage{}, fmt.Errorf("no secret is known in %q", wanted.ID)
	}
	return page, nil
}
