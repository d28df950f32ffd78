package web

import (
	"context"
	"errors"

	"vigil/internal/api"
	"vigil/internal/views/web/playground"
)

func stories(context.Context, visit, api.None) ([]playground.Story, error) {
	return playground.Stories()
}

type game struct {
	Story string `json:"story"`
	// Typed are the person's own calls, which follow the story's.
	Typed []playground.Step `json:"typed"`
}

type played struct {
	playground.Outcome
	Decision *explained `json:"decision,omitempty"`
}

func (s *Server) play(ctx context.Context, _ visit, g game) (all []played, err error) {
	select {
	case s.playing <- struct{}{}: // one scratch graph at a time
		defer func() { <-s.playing }()
	case <-ctx.Done():
		return nil, errors.New("the playground is busy; try again")
	}
	outcomes, err := playground.Play(ctx, s.daemon.Finder, g.Story, g.Typed)
	for _, outcome := range outcomes {
		p := played{Outcome: outcome}
		if outcome.Decision != nil {
			p.Decision = new(explainDecision(*outcome.Decision))
		}
		all = append(all, p)
	}
	return all, err
}
