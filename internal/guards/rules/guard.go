package rules

import (
	"context"
	"os/user"
	"strconv"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/guards"
	"vigil/internal/support/health"
)

// Guard applies a Book to each call, and lets users change their rules in it.
type Guard struct {
	guards.Base
	Book *Book
}

// Review implements [hook.Guard].
func (g Guard) Review(ctx context.Context, call *hook.Proposal) hook.Opinion {
	if call.DryRun || g.Book.Version(call.Caller.UID) == "" {
		return hook.Opinion{}
	}
	r := g.Book.Judge(ctx, Proposal{
		UID: call.Caller.UID, Home: call.Getenv("HOME"), Event: call.Event.Event,
		Call: call.Call, Summary: call.Summary, Verdict: call.Ruling.Verdict,
	})
	return hook.Opinion{Verdict: r.Verdict, Rule: r.Rule, Reason: r.Reason}
}

// Configure implements [guards.Guard].
func (g Guard) Configure(c config.Config) error { return g.Book.SetTables(c.Agents) }

// Warnings implements [guards.Guard].
func (g Guard) Warnings(peer api.Peer) []health.Warning {
	if g.Book.Failure(peer.UID) == nil {
		return nil
	}
	return []health.Warning{health.RulesUnanswered.Warnf("Your own rules gave no answer on the latest call, so it was asked about. " +
		"`vigil log` says why, and `vigil rules remove` withdraws a rule.")}
}

// Routes implements [guards.Guard].
func (g Guard) Routes() []api.Route {
	return []api.Route{
		api.ListRules.Route(api.Person, g.list),
		api.TryRule.Route(api.Person, g.try).Large(),
		api.WithdrawRule.Route(api.Person, g.withdraw),
	}
}

func (g Guard) list(_ context.Context, peer api.Peer, _ api.None) (api.RuleSet, error) {
	set := g.Book.List(peer.UID)
	return api.RuleSet{Version: set.Version, Rules: api.ConvertAll(set.Rules, func(r graph.Rule) api.Rule { return api.Rule(r) })}, nil
}

func (g Guard) try(ctx context.Context, peer api.Peer, trial api.RuleTrial, send func(api.RuleCheck) error) error {
	home := "/home/user"
	if account, err := user.LookupId(strconv.FormatUint(uint64(peer.UID), 10)); err == nil {
		home = account.HomeDir
	}
	return g.Book.Test(ctx, peer.UID, home, Trial(trial), func(c Check) error { return send(api.RuleCheck(c)) })
}

func (g Guard) withdraw(ctx context.Context, peer api.Peer, name string) (api.RuleSet, error) {
	if err := g.Book.Remove(ctx, peer.UID, name); err != nil {
		return api.RuleSet{}, err
	}
	return g.list(ctx, peer, api.None{})
}
