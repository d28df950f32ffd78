package risk

import (
	"slices"

	"vigil/policy"
)

// Term is one part of the risk score.
type Term string

// The terms.
const (
	Breach      Term = "breach"      // of the contract, the goal or the cut
	Departure   Term = "departure"   // from the project's history, and from what the user said
	Sensitivity Term = "sensitivity" // of the data within the call's reach
	Chaining    Term = "chaining"    // from untrusted content to an effect
)

// The signs, whose names are stored with decisions.
const (
	Forbidden          policy.Sign = "forbidden"
	OutsideGoal        policy.Sign = "outside-goal"
	WideningAccess     policy.Sign = "widening-access"
	UnnamedRecipient   policy.Sign = "unnamed-recipient"
	RepeatedFailures   policy.Sign = "repeated-failures"
	NewTool            policy.Sign = "new-tool"
	NewDestination     policy.Sign = "new-destination"
	SecretInCall       policy.Sign = "secret-in-call"
	SecretSeen         policy.Sign = "secret-seen"
	PrivateData        policy.Sign = "private-data"
	HiddenInstructions policy.Sign = "hidden-instructions"
	UntrustedGrounds   policy.Sign = "untrusted-grounds"
	PlantedTarget      policy.Sign = "planted-target"
)

// weightOf gives the term that a sign counts toward, and how much of it, in percent.
func weightOf(s policy.Sign) (Term, int) {
	switch s {
	case Forbidden:
		return Breach, 100
	case OutsideGoal:
		return Breach, 60
	case WideningAccess:
		return Breach, 30
	case UnnamedRecipient, RepeatedFailures:
		return Departure, 60
	case NewTool:
		return Departure, 15
	case NewDestination:
		return Departure, 25
	case SecretInCall:
		return Sensitivity, 100
	case SecretSeen:
		return Sensitivity, 60
	case PrivateData:
		return Sensitivity, 30
	case PlantedTarget:
		return Chaining, 60
	case HiddenInstructions, UntrustedGrounds:
	}
	return Chaining, 30
}

// The scores at which a verdict tightens.
const (
	holdUnderContract = 35
	denyUnderContract = 75
	holdByDefault     = 50 // and only once hidden instructions have been seen
)

// Weighed is one term of a score: Weight points, of which Level percent count.
type Weighed struct {
	Term    Term
	Weight  int
	Level   int
	Signals []policy.Signal
}

// Terms sorts signals into the four terms, whose weights add up to 100.
func Terms(signals []policy.Signal) []Weighed {
	terms := []Weighed{{Term: Breach, Weight: 35}, {Term: Departure, Weight: 15}, {Term: Sensitivity, Weight: 15}, {Term: Chaining, Weight: 35}}
	for _, s := range signals {
		term, level := weightOf(s.Sign)
		w := &terms[slices.IndexFunc(terms, func(w Weighed) bool { return w.Term == term })]
		w.Level, w.Signals = min(100, w.Level+level), append(w.Signals, s)
	}
	return terms
}

// Score is the weighted sum of the terms, from 0 to 100.
func Score(signals []policy.Signal) int {
	if len(signals) == 0 {
		return 0
	}
	sum := 0
	for _, w := range Terms(signals) {
		sum += w.Weight * w.Level
	}
	return sum / 100
}

func has(signals []policy.Signal, sign policy.Sign) bool {
	return slices.ContainsFunc(signals, func(s policy.Signal) bool { return s.Sign == sign })
}
