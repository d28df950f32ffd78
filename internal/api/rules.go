package api

import (
	"time"

	"vigil/policy"
)

// The routes for a user's own rules. Each reaches only the caller's, even for root.
const (
	ListRules    Call[None, RuleSet]          = "rules"
	TryRule      Stream[RuleTrial, RuleCheck] = "rules.test"
	WithdrawRule Call[string, RuleSet]        = "rules.remove" // by name
)

// RuleSet is a user's rules by name, and their version.
type RuleSet struct {
	Version string `json:"version"`
	Rules   []Rule `json:"rules"`
}

// Rule is a rule of a user's own that was admitted.
type Rule struct {
	ID        string         `json:"name"`
	Verdict   policy.Verdict `json:"verdict"`
	Technique string         `json:"technique"`
	Reason    string         `json:"reason"`
	Query     string         `json:"query"`
	Time      time.Time      `json:"admitted,omitzero"`
}

// RuleTrial asks for a rule to be tested.
type RuleTrial struct {
	Name string `json:"name"`
	Text string `json:"text"`
	// Alarms is the highest rate of false alarms, as a percentage.
	Alarms float64 `json:"alarms"`
	// DryRun leaves a rule that passes out of force.
	DryRun bool `json:"dry_run"`
}

// RuleCheck is one step of a test. The first that fails is the last.
type RuleCheck struct {
	Name   string `json:"check"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
	// Alarms quotes some ordinary calls that the rule found.
	Alarms []string `json:"alarms,omitempty"`
}
