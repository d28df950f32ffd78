package cli

import (
	"context"
	"errors"
	"io"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/views/replay"
)

// admittedRules returns the user's own rules, if there is a daemon to have any.
func (e *env) admittedRules(ctx context.Context) []graph.Rule {
	set, err := api.ListRules.Do(ctx, e.client(), api.None{})
	if _, down := errors.AsType[*api.DownError](err); err != nil && !down {
		printf(e.Stderr, "warning: replaying without any rules of your own: %s\n", err)
	}
	return api.ConvertAll(set.Rules, func(r api.Rule) graph.Rule { return graph.Rule(r) })
}

func printDrift(w io.Writer, d replay.Drift) {
	if d.RuleSet != "" {
		printf(w, "Your own rules were applied, as rule set %s.\n", d.RuleSet)
	}
	if len(d.Weeks) < 2 {
		return
	}
	printf(w, "\n  week of      calls  stopped     rate  by your rules\n")
	for _, week := range d.Weeks {
		note := ""
		if week.Drift != "" {
			note = "  " + week.Drift + " from the weeks before"
		}
		printf(w, "  %s  %6d  %7d  %6.2f%%  %13d%s\n", week.Start, week.Calls, week.Stops, 100*float64(week.Stops)/float64(week.Calls), week.Own, note)
	}
}
