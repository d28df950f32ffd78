package replay

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"vigil/graph"
	"vigil/internal/guards/rules"
	"vigil/internal/support/attack"
	"vigil/policy"
)

// Drift is how the rate of stops changes from week to week, under one set of rules.
type Drift struct {
	// RuleSet is the version of the user's own rules, if any were applied.
	RuleSet string `json:"rule_set,omitempty"`
	Weeks   []Week `json:"weeks,omitempty"`
}

// Week counts the calls from a Monday, in UTC. Calls with no time are in no week.
type Week struct {
	Start string `json:"start"`
	Calls int    `json:"calls"`
	Stops int    `json:"stops"`
	// Own counts the stops by the user's own rules.
	Own int `json:"own"`
	// Drift is "up" or "down" if the rate is further from that of all earlier weeks than chance explains.
	Drift string `json:"drift,omitempty"`
}

// count adds a call, and its decision if it had one.
func (d *Drift) count(when time.Time, decision *graph.Decision) {
	if when.IsZero() {
		return
	}
	when = when.UTC()
	start := when.AddDate(0, 0, -(int(when.Weekday())+6)%7).Format(time.DateOnly)
	at, known := slices.BinarySearchFunc(d.Weeks, start, func(w Week, start string) int { return strings.Compare(w.Start, start) })
	if !known {
		d.Weeks = slices.Insert(d.Weeks, at, Week{Start: start})
	}
	week := &d.Weeks[at]
	if week.Calls++; decision != nil && decision.Verdict != policy.Allow {
		if week.Stops++; attack.IsUserRule(decision.Rule) {
			week.Own++
		}
	}
}

// compare marks the weeks that drift: by a two-proportion test at three standard errors, with the
// continuity correction that keeps one stop in a quiet week from counting.
func (d *Drift) compare() {
	var calls, stops float64
	for i, week := range d.Weeks {
		n, k := float64(week.Calls), float64(week.Stops)
		if pooled := (stops + k) / (calls + n); calls > 0 {
			change, spread := k/n-stops/calls, 1/n+1/calls
			switch {
			case math.Abs(change)-spread/2 <= 3*math.Sqrt(pooled*(1-pooled)*spread):
			case change > 0:
				d.Weeks[i].Drift = "up"
			default:
				d.Weeks[i].Drift = "down"
			}
		}
		calls, stops = calls+n, stops+k
	}
}

// withRules puts the user's own rules in force in a scratch memory.
func withRules(ctx context.Context, parts rules.Parts, uid uint32, o Options) (*rules.Book, error) {
	parts.Lib, parts.Patience = o.Lib, 10*time.Second
	book, err := rules.Open(ctx, parts, o.Agents)
	if err != nil {
		return nil, err
	}
	for _, r := range o.Rules {
		if err := book.Put(ctx, uid, r); err != nil {
			_ = book.Close() // the first error says more
			return nil, err
		}
	}
	return book, nil
}
