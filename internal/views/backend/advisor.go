package backend

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/store"
	"vigil/internal/views/advisor"
)

// Advisor describes a user's decisions for the advisor, which the vigil command then asks.
type Advisor struct {
	Store     *store.Store
	Graph     *graph.Graph
	Decisions *Decisions

	settings atomic.Pointer[config.Advisor]
}

// Configure takes where the advisor is. It must be called before a route is served.
func (a *Advisor) Configure(c config.Config) error {
	a.settings.Store(&c.Advisor)
	return nil
}

// Routes returns the routes that it serves.
func (a *Advisor) Routes() []api.Route { return []api.Route{api.Brief.Route(api.Person, a.brief)} }

func (a *Advisor) brief(ctx context.Context, peer api.Peer, id string) (api.Briefing, error) {
	ctx, cancel := a.Store.CaughtUp(ctx)
	defer cancel()
	decision, err := a.Decisions.Find(ctx, peer, id)
	if err != nil {
		return api.Briefing{}, err
	}
	if decision.UID != peer.UID {
		return api.Briefing{}, fmt.Errorf("decision %s is another user's, and only they can send it to the advisor", decision.ID)
	}
	later, err := a.Graph.CallsAfter(ctx, peer.UID, decision.Session, decision.Call)
	if err != nil {
		return api.Briefing{}, err
	}
	_, calls, err := a.Graph.Timeline(ctx, peer.UID, decision.Session, later, advisor.Context+1)
	if err != nil && !errors.Is(err, graph.ErrNotFound) {
		return api.Briefing{}, err
	}
	text := advisor.Brief(decision, calls, a.Store.User(peer.UID).Mask)
	settings := a.settings.Load()
	url, err := settings.URL()
	return api.Briefing{Decision: decision.ID, Text: text, URL: url, Model: settings.Model}, err
}
