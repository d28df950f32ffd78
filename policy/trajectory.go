package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Target is a host that a call reaches, or somebody to whom it sends. A mail address
// is both.
type Target struct{ Host, Recipient string }

func (t Target) String() string { return cmp.Or(t.Recipient, t.Host) }

// Usage is how much of a contract's budgets is spent.
type Usage struct {
	Calls  int `json:"calls"`
	Tokens int `json:"tokens"`
}

// Turn is the point at which a trajectory went wrong.
type Turn struct {
	// Call is its id in the graph. It is empty for a prompt.
	Call      string `json:"call,omitempty"`
	ToolUseID string `json:"tool_use_id,omitempty"`
	// Label and Why are for people, and are masked.
	Label string `json:"label"`
	Why   string `json:"why"`
}

// Step is a proposed call, seen as part of a trajectory. Its texts are masked.
type Step struct {
	Tool    string
	Time    time.Time
	Effects []Effect
	Targets []Target
	// Reads and Writes are absolute, with links resolved.
	Reads, Writes []string
	// Opaque is set for a command that runs a program whose effects are not known.
	Opaque bool
	// Confinable is set when the gate can take the network from this very call.
	Confinable bool
	Signals    []Signal
	// Contract may be nil. Used includes this call.
	Contract *Contract
	Used     Usage
}

// StricterThan reports whether v lets less happen than other.
func (v Verdict) StricterThan(other Verdict) bool {
	order := []Verdict{Rewrite, Restrict, Ask, Deny}
	return slices.Index(order, v) > slices.Index(order, other)
}

// Tighten takes another ruling's verdict, rule and reason if it is stricter. The
// redactions stay. An approval of the sources would not lift it, so they go.
func (r Ruling) Tighten(by Ruling) Ruling {
	if by.Verdict.StricterThan(r.Verdict) {
		r.Verdict, r.Rule, r.Reason, r.Sources = by.Verdict, by.Rule, by.Reason, nil
	}
	return r
}

// Scored gives the cut's ruling with the step's score, and what the contract and the
// score have to say by themselves. That can only tighten the first.
func Scored(cut Ruling, s Step) (scored, own Ruling) {
	cut.Signals = s.Signals
	var rule, reason string
	if s.Contract != nil {
		rule, reason = s.Contract.breach(s)
	}
	if rule != "" || cut.Verdict == Deny {
		cut.Signals = slices.Insert(slices.Clone(s.Signals), 0, Signal{Forbidden, strings.TrimSuffix(cmp.Or(reason, "the rule "+cut.Rule+" denies it"), ".")})
	}
	cut.Score = Score(cut.Signals)
	if rule != "" {
		return cut, Ruling{Verdict: Deny, Rule: rule, Reason: reason}
	}
	own = s.risk(cut.Score)
	if s.Contract != nil && !own.Verdict.StricterThan(Restrict) {
		if i := slices.IndexFunc(s.Effects, func(e Effect) bool { return slices.Contains(s.Contract.Approve, e) }); i >= 0 {
			own = Ruling{Verdict: Ask, Rule: RuleApproval, Reason: fmt.Sprintf("The contract wants each call with the effect %q approved.", s.Effects[i])}
		}
	}
	return cut, own
}

// risk reads a verdict off the score. Reading and local editing are never held: they
// are how an agent finds out that it is wrong.
func (s Step) risk(score int) Ruling {
	held := score >= holdUnderContract
	if s.Contract == nil {
		held = score >= holdByDefault && has(s.Signals, HiddenInstructions)
	}
	if !held || len(s.Effects) == 0 && !s.Opaque {
		return Ruling{Verdict: Allow}
	}
	signals := slices.Clone(s.Signals)
	slices.SortStableFunc(signals, func(a, b Signal) int { return Score([]Signal{b}) - Score([]Signal{a}) })
	var details []string
	for _, signal := range signals[:min(len(signals), 3)] {
		details = append(details, signal.Detail)
	}
	r := Ruling{Verdict: Ask, Rule: RuleRisk, Reason: fmt.Sprintf("Its risk is %d of 100: %s.", score, strings.Join(details, "; "))}
	switch {
	case s.Contract != nil && score >= denyUnderContract:
		r.Verdict = Deny
	case len(s.Effects) == 0 && s.Confinable:
		r.Verdict = Restrict
	}
	return r
}
