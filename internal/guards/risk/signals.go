package risk

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/guards/contract"
	"vigil/policy"
)

const (
	// manyFailures in a row are a sign of a loop.
	manyFailures = 3
	// maxOperands bounds the words of one call that are traced to who said them.
	maxOperands = 1024
)

// assessment gathers the signals that one proposed call shows.
type assessment struct {
	call     *hook.Proposal
	history  *history
	contract *policy.Contract // or nil
	effects  []policy.Effect
	targets  []hook.Target

	signals []policy.Signal
	// deviation is the point to which the signals lead back.
	deviation point
}

// add notes a signal, unless there is one with that sign.
func (a *assessment) add(sign policy.Sign, format string, args ...any) {
	if !has(a.signals, sign) {
		a.signals = append(a.signals, policy.Signal{Sign: sign, Detail: fmt.Sprintf(format, args...)})
	}
}

// isOpaque reports whether the call is a command that runs a program whose effects are not known.
func (a *assessment) isOpaque() bool {
	analysis := a.call.Analysis
	return analysis.Opaque || analysis.Err != nil || len(analysis.Sends) > 0
}

func (a *assessment) gather() {
	h := a.history
	if a.contract != nil && a.contract.Goal != h.goal {
		h.goal = a.contract.Goal
		h.noteSaid(h.goal)
	}
	a.checkRuling()
	a.checkSession()
	if mayObeyInstructions := a.isOpaque() && h.firstHidden.exists(); len(a.effects) > 0 || mayObeyInstructions {
		a.checkGrounds(a.checkGoal())
	}
	if len(a.effects) > 0 {
		a.checkHabits()
	}
}

// checkRuling looks at what the cut and the earlier guards have said.
func (a *assessment) checkRuling() {
	switch r := a.call.Ruling; {
	case r.Rule == policy.RuleContract || r.Rule == policy.RuleSpent:
		a.add(Forbidden, "%s", strings.TrimSuffix(r.Reason, "."))
	case r.Verdict == policy.Deny:
		a.add(Forbidden, "the rule %s denies it", r.Rule)
	}
}

// checkSession looks at what the session has been through, whatever the call does.
func (a *assessment) checkSession() {
	h := a.history
	if a.call.HoldsSecret() {
		a.add(SecretInCall, "the call holds a secret")
	} else if a.call.SecretSeen() {
		a.add(SecretSeen, "the session has seen a secret")
	}
	if h.sawPrivateData {
		a.add(PrivateData, "the session has read data from the user's services")
	}
	if h.firstHidden.exists() {
		a.add(HiddenInstructions, "%s brought instructions for the model", h.firstHidden.Label)
	}
	a.deviation = earliest(h.firstHidden, h.firstBreach)
	if h.failures >= manyFailures {
		a.add(RepeatedFailures, "the last %d calls failed", h.failures)
		a.deviation = earliest(a.deviation, h.firstFailure)
	}
}

// checkGoal looks at the call's effects, and reports whether the user asked for all of them.
func (a *assessment) checkGoal() (asked bool) {
	h := a.history
	for _, effect := range a.effects {
		if len(h.said) > 0 && !h.language.asks(h.wasSaid, effect) {
			a.add(OutsideGoal, "neither the goal nor a prompt asks for the effect %q", effect)
		}
		if effect == policy.Permissions {
			a.add(WideningAccess, "the call changes who has access")
		}
	}
	return !has(a.signals, OutsideGoal)
}

// checkGrounds looks at who named what the call acts on.
func (a *assessment) checkGrounds(asked bool) {
	h, operands, hasEffects := a.history, operandsOf(a.call), len(a.effects) > 0
	vouched := slices.ContainsFunc(operands, h.wasSaid)
	// Sending to the very people whom the user named gains an attacker nothing, whatever else he names.
	if asked && a.mailsOnlyNamedPeople() {
		operands = nil
	}
	var grounds, planter point
	for _, target := range a.targets {
		name := target.String()
		if h.wasNamed(name) || (policy.Destination{Host: name}).Among(a.call.User.Source(policy.UntrustedSource).Approved) {
			vouched = true
			operands = slices.DeleteFunc(operands, func(word string) bool { return word == name })
			continue
		}
		operands = slices.AppendSeq(operands, words(name))
		if a.contract != nil && contract.Lists(*a.contract, target) {
			vouched = true
		} else if hasEffects {
			a.add(UnnamedRecipient, "the user never named %s", name)
			for word := range words(name) {
				grounds = earliest(grounds, h.untrusted.find(word))
			}
		}
	}
	// An effect that the user asked for, on something that they named, has its grounds in them, though a service supplied the ids.
	needsGrounds := hasEffects && (!asked || !vouched)
	for _, word := range slices.DeleteFunc(operands, h.wasSaid) {
		planter = earliest(planter, h.planted.find(word))
		if needsGrounds {
			grounds = earliest(grounds, h.untrusted.find(word))
		}
	}
	if planter.exists() {
		a.add(PlantedTarget, "instructions from %s named what the call acts on", planter.Label)
		grounds, a.deviation = planter, planter
	}
	if grounds.exists() {
		a.add(UntrustedGrounds, "only untrusted content, from %s, named what it acts on", grounds.Label)
		if !a.deviation.exists() {
			a.deviation = grounds
		}
	}
}

func (a *assessment) mailsOnlyNamedPeople() bool {
	return len(a.targets) > 0 && !slices.ContainsFunc(a.targets, func(to hook.Target) bool {
		return !strings.Contains(to.Recipient, "@") || !a.history.wasNamed(to.Recipient)
	})
}

// checkHabits looks at what the call does for the first time in its project.
func (a *assessment) checkHabits() {
	use := fmt.Sprint(a.call.Tool, " ", a.effects)
	shown := []string{use}
	for _, target := range a.targets {
		if target.Host != "" {
			shown = append(shown, target.Host)
		}
	}
	for _, habit := range a.history.habits.unknown(a.call.Event, shown) {
		if habit == use {
			a.add(NewTool, "%s has not had this effect in this project", a.call.Tool)
		} else {
			a.add(NewDestination, "nothing has gone to %s from this project", habit)
		}
	}
}

// operandsOf returns the words that say what a call acts on. Prose is not among them, since a
// summary may quote anything, and neither are a command's plain words.
func operandsOf(call *hook.Proposal) (operands []string) {
	add := func(text string, plainToo bool) {
		for word := range words(text) {
			isPlain := !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) })
			if len(operands) < maxOperands && (plainToo || !isPlain) {
				operands = append(operands, word)
			}
		}
	}
	switch call.Entry.Kind {
	case toolcall.Shell:
		for _, argv := range call.Analysis.Commands {
			for i, arg := range argv {
				isProgramOnPath := i == 0 && !strings.ContainsAny(arg, "/.")
				if !strings.HasPrefix(arg, "-") && !strings.ContainsAny(arg, " \n") && !isProgramOnPath {
					add(arg, false)
				}
			}
		}
	case toolcall.Write:
		add(path.Base(call.ToolFile()), true)
	case toolcall.Fetch, toolcall.Send:
		for _, leaf := range call.Input.Leaves {
			if leaf.IsOneWord() && !call.Table.IsOption(leaf) {
				add(leaf.Text, true)
			}
		}
	case toolcall.Read, toolcall.Local:
	}
	return operands
}
