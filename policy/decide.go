package policy

import (
	"fmt"
	"slices"
)

// The stable names of the rules that the engine applies.
const (
	RuleAtHome    = "secret-at-home"         // allowed: it belongs there
	RuleProject   = "project-host"           // allowed: the host is its project's, or for a weak mark the sender's
	RuleDeadEnd   = "dead-end"               // allowed: no stranger can read it back
	RuleLocal     = "secret-used-locally"    // allowed: it stays on the machine
	RuleFamiliar  = "familiar-host"          // allowed: a keeper that only may carry it
	RuleForeign   = "secret-to-foreign-host" // stopped by the cut
	RuleUntrusted = "untrusted-destination"  // asked: only untrusted content named the destination
)

// UntrustedSource stands for untrusted content among a ruling's sources, so that
// a person can approve a destination that it named.
const UntrustedSource = string(SourceUnknown) + ":untrusted-content"

// Facts are all that a ruling rests on. They are about a proposed call, or else about a socket or a name lookup.
type Facts struct {
	Layer Layer
	// To is everywhere that the data would go. It is empty for a call that stays on the machine.
	To []Destination

	// Here is the sender's project.
	Here Workplace
	// Paths end at the process that connects or looks a name up.
	Paths []Path

	// Call is the proposed call, and Arguments are all its top-level ones, with secrets or without.
	Call      Node
	Arguments []Argument
	// Suspicion says, in a sentence, why a person should look at the call even if no secret's path leads through it.
	// Suspect is the destination that it is about.
	Suspicion string
	Suspect   Destination

	// Brokering is for a socket or a lookup whose one destination is a shared host. Request is set at LayerBroker.
	Brokering Brokering
	Request   *Request
	against   []objection
}

// Argument is one top-level argument of a proposed call.
type Argument struct {
	Name  string
	Holds []Holding
}

// Holding is a secret in an argument.
type Holding struct {
	// ID is the caller's number for it, by which an Outcome names it.
	ID    int
	Paths []Path
	// Fixed is set when redacting it would change what the call does: it picks the destination, or is in code.
	Fixed bool
}

// Outcome is a ruling, and what it takes to carry it out.
type Outcome struct {
	Ruling
	// To is the destination that the ruling is about: the first that is in the way, if any is.
	To Destination
	// Redactions are the holdings whose flow the cut stops at their arguments.
	Redactions []int
	// Approved are the sources that pass, and for which a person approved one of the destinations.
	Approved []string
	// Excused are those approved destinations, at a shared host.
	Excused []Destination
}

// Decide builds the influence network of the facts, cuts it, and reads the ruling off the cut. No flow allows. An
// even flow from a call redacts what the cut holds, and any other flow denies. A suspicion turns anything short of
// a denial into a question, which keeps the redactions.
func Decide(f Facts) Outcome {
	o := Outcome{Ruling: Ruling{Verdict: Allow}}
	if f.Request != nil {
		f.layOutRequest()
	}
	if b := build(&f); len(b.ways) > 0 {
		o = b.outcome(&f)
	}
	if f.Suspicion != "" && o.Verdict != Deny {
		o.Verdict, o.Rule, o.Reason, o.Sources, o.To = Ask, RuleUntrusted, f.Suspicion, []string{UntrustedSource}, f.Suspect
	}
	return o
}

// isProposed reports whether the facts are of something that has parts, and has not happened yet.
func (f *Facts) isProposed() bool { return f.Layer == LayerHook || f.Layer == LayerBroker }

// outcome cuts the network, and reads the ruling off the cut.
func (b *builder) outcome(f *Facts) (o Outcome) {
	flow, reached := b.minCut()
	var stopped, passed, broken, kept []Path // secrets, and then bounds
	for _, w := range b.ways {
		switch isBound := w.Source.Kind() == SourceBound; {
		case isBound && reached[w.start]:
			broken = append(broken, w.Path)
		case isBound:
			kept = append(kept, w.Path)
		case reached[w.start]:
			stopped = append(stopped, w.Path)
		default:
			passed = append(passed, w.Path)
		}
	}
	o.Ruling = Ruling{Verdict: Allow, Sources: sourceIDs(stopped), Held: howHeld(stopped), Network: b.shown(reached, len(stopped) > 0)}
	o.Approved = sourceIDs(slices.DeleteFunc(slices.Clone(passed), func(p Path) bool { return !p.Source.isApprovedForAny(f.To) }))
	if len(f.To) > 0 {
		o.To = f.To[max(0, slices.IndexFunc(f.To, func(d Destination) bool { return f.isInTheWay(d, stopped) }))]
	}
	switch {
	case flow == 0 && len(passed) > 0:
		o.Rule, o.Reason = f.whyAllowed(passed)
	case flow == 0 && len(kept) > 0 && !o.To.Local:
		o.Rule, o.Reason = RuleWithin, fmt.Sprintf("The contract lists %s.", o.To.Name())
	case flow == 0:
	case len(stopped) == 0:
		o.Ruling = Ruling{Verdict: Deny}
		o.Rule, o.Reason = whyOutOfBounds(broken[0], o.To)
	case !f.isProposed():
		o.Verdict, o.Flow, o.Rule, o.Reason = Deny, flow, RuleForeign, f.whyStopped(sender(stopped), stopped)
		if len(broken) == 0 && f.mayJoin(stopped) {
			o.Joins = f.Here.Project
		}
		if len(broken) > 0 { // no approval lifts a bound, so the ruling names no source
			_, reason := whyOutOfBounds(broken[0], o.To)
			o.Reason, o.Sources = o.Reason+" "+reason, nil
		}
	default:
		o.Verdict, o.Flow, o.Rule, o.Reason = Deny, flow, RuleForeign, f.whyStopped("The call", stopped)
		if flow%2 == 0 {
			o.Verdict = Rewrite
			o.Redact, o.Redactions = b.redactions(reached)
		}
	}
	if f.isForBroker() && len(broken) == 0 {
		f.explainShared(&o, stopped, passed)
	}
	return o
}

// redactions names the arguments whose edges the cut holds, and the holdings whose flow gets as far as those.
func (b *builder) redactions(reached []bool) (arguments []string, holdings []int) {
	for _, e := range b.Edges {
		if e.Cut {
			arguments = append(arguments, b.Nodes[e.From].Label)
		}
	}
	for _, w := range b.ways {
		if reached[w.start] {
			holdings = append(holdings, w.holding)
		}
	}
	return arguments, slices.Compact(holdings)
}

func howHeld(stopped []Path) Held {
	isOwn := func(p Path) bool {
		for i := len(p.Via) - 1; i > 0; i-- {
			if p.Via[i].Kind == KindCall {
				return p.Via[i-1].Kind != KindProcess
			} else if p.Via[i].Kind != KindProcess {
				break
			}
		}
		return true
	}
	switch {
	case slices.ContainsFunc(stopped, func(p Path) bool { return p.Carries }):
		return HeldSurely
	case len(stopped) > 0 && !slices.ContainsFunc(stopped, isOwn):
		return HeldBySibling
	}
	return HeldPerhaps
}

func sourceIDs(paths []Path) (ids []string) {
	for _, p := range paths {
		ids = append(ids, p.Source.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (s Source) isApprovedForAny(to []Destination) bool {
	return slices.ContainsFunc(to, s.isApprovedFor)
}
