package daemon

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strconv"
	"sync/atomic"
	"time"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/guards/deps"
	"vigil/internal/guards/rules"
	"vigil/internal/net/hosts"
	"vigil/internal/support/health"
	"vigil/internal/views/advisor"
)

func (d *daemon) rulesPart() part {
	var settings atomic.Pointer[config.Advisor]
	return part{
		routes: []api.Route{
			api.Rules.Route(api.Person, func(_ context.Context, peer api.Peer, _ api.None) (rules.Set, error) {
				return d.rules.List(peer.UID), nil
			}),
			api.TestRule.Route(api.Person, d.testRule).Large(),
			api.RemoveRule.Route(api.Person, func(ctx context.Context, peer api.Peer, name string) (rules.Set, error) {
				err := d.rules.Remove(ctx, peer.UID, name)
				return d.rules.List(peer.UID), err
			}),
			api.Scripts.Route(api.Anyone, d.scripts),
			api.Brief.Route(api.Person, func(ctx context.Context, peer api.Peer, id string) (api.Briefing, error) {
				return d.brief(ctx, peer, id, *settings.Load())
			}),
		},
		configure: func(c config.Config) error {
			settings.Store(&c.Advisor)
			return d.rules.SetTables(c.Agents)
		},
		warnings: func(peer api.Peer) []health.Warning {
			if err := d.rules.Failure(peer.UID); err != nil {
				return []health.Warning{{
					Code: health.RulesUnanswered,
					Text: "Your own rules gave no answer on the latest call, so it was asked about. `vigil log` says why, and `vigil rules remove` withdraws a rule.",
				}}
			}
			return nil
		},
	}
}

func (d *daemon) testRule(ctx context.Context, peer api.Peer, trial rules.Trial, send func(rules.Check) error) error {
	home := "/home/user"
	if account, err := user.LookupId(strconv.FormatUint(uint64(peer.UID), 10)); err == nil {
		home = account.HomeDir
	}
	return d.rules.Test(ctx, peer.UID, home, trial, send)
}

// caughtUp gives the latest history a moment to reach the graph, and bounds the read that follows.
func (d *daemon) caughtUp(ctx context.Context) (context.Context, context.CancelFunc) {
	flushing, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = d.memory.Flush(flushing) // the read reports a graph that is down
	return context.WithTimeout(ctx, 5*time.Second)
}

func (d *daemon) scripts(ctx context.Context, peer api.Peer, _ api.None) ([]deps.Script, error) {
	ctx, cancel := d.caughtUp(ctx)
	defer cancel()
	runs, err := d.graph.ScriptRuns(ctx, peer.UID)
	secret := map[string]bool{}
	for _, source := range d.memory.User(peer.UID).Sources() {
		secret[source.ID] = true
	}
	for _, file := range d.memory.User(peer.UID).Files() {
		secret[file.Path] = secret[file.Path] || file.Source || len(file.Derived) > 0
	}
	remote := func(host string) bool { return !hosts.IsOwn(host) }
	return deps.Scripts(runs, func(path string) bool { return secret[path] }, remote), err
}

func (d *daemon) brief(ctx context.Context, peer api.Peer, id string, settings config.Advisor) (api.Briefing, error) {
	ctx, cancel := d.caughtUp(ctx)
	defer cancel()
	decision, err := d.why(ctx, peer, id)
	if err != nil {
		return api.Briefing{}, err
	}
	if decision.UID != peer.UID {
		return api.Briefing{}, fmt.Errorf("decision %s is another user's, and only they can send it to the advisor", decision.ID)
	}
	later, err := d.graph.CallsAfter(ctx, peer.UID, decision.Session, decision.Call)
	if err != nil {
		return api.Briefing{}, err
	}
	_, calls, err := d.graph.Timeline(ctx, peer.UID, decision.Session, later, advisor.Context+1)
	if err != nil && !errors.Is(err, graph.ErrNotFound) {
		return api.Briefing{}, err
	}
	text := advisor.Brief(decision, calls, d.memory.User(peer.UID).Mask)
	url, err := settings.URL()
	return api.Briefing{Decision: decision.ID, Text: text, URL: url, Model: settings.Model}, err
}
