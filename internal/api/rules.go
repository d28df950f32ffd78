package api

import (
	"vigil/internal/guards/deps"
	"vigil/internal/guards/rules"
)

// The routes for a user's own rules, their install scripts and the advisor. Each reaches only the
// caller's data, even for root.
const (
	Rules      Call[None, rules.Set]            = "rules"
	TestRule   Stream[rules.Trial, rules.Check] = "rules.test"
	RemoveRule Call[string, rules.Set]          = "rules.remove" // by name
	Scripts    Call[None, []deps.Script]        = "scripts"
	Brief      Call[string, Briefing]           = "brief" // by the decision's id
)

// Briefing is what the advisor may be told of a decision, and where the advisor is.
type Briefing struct {
	Decision string `json:"decision"`
	Text     string `json:"text"`
	// URL is empty if there is no advisor.
	URL   string `json:"url"`
	Model string `json:"model"`
}
