package graph

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"vigil/policy"
)

// Rule is a rule of a user's own that was admitted.
type Rule struct {
	ID        string         `json:"name"`
	Verdict   policy.Verdict `json:"verdict"`
	Technique string         `json:"technique"`
	Reason    string         `json:"reason"`
	// Query is read-only Cypher over a Scene. Without it, the rule is withdrawn.
	Query string    `json:"query"`
	Time  time.Time `json:"admitted,omitzero"`
}

// Slot makes a Rule a Fact.
func (r Rule) Slot() (kind, id string, dropped bool) { return "rule", r.ID, r.Query == "" }

func (r Rule) addTo(b *batch, uid uint32) {
	if node := refTo(uid, "rule", r.ID); r.Query == "" {
		b.add("drop_rule", node)
	} else {
		b.put("put_rule", node, r)
	}
}

// RuleSet returns the version of some rules, which are in order of name. It depends only on
// what they say, and is empty if there are none.
func RuleSet(rules []Rule) string {
	if len(rules) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, r := range rules {
		sum.Write(fmt.Appendf(nil, "%q", []string{r.ID, string(r.Verdict), r.Technique, r.Reason, r.Query}))
	}
	return hex.EncodeToString(sum.Sum(nil)[:4])
}

// SessionCall names a call, with its session.
type SessionCall struct {
	Session Session
	Call    string
}

// LatestCalls returns a user's latest tool calls, newest first.
func (g *Graph) LatestCalls(ctx context.Context, uid uint32, most int) ([]SessionCall, error) {
	return read[SessionCall](ctx, g, "latest_calls", stretch{UID: uid, Most: most})
}

func rulesAddition() addition {
	return addition{
		writes: []string{"drop_rule", "put_rule"},
		facts:  []Fact{Rule{}},
		load:   func(ctx context.Context, g *Graph, into *Facts) error { return load[Rule](ctx, g, "all_rules", into) },
	}
}
