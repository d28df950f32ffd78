// Package risk scores each call by the session that led to it: what the user asked for, what untrusted content said,
// and what is new to the project. Past a threshold it restricts the call, asks about it or denies it.
package risk

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/guards"
	"vigil/internal/guards/contract"
	"vigil/internal/guards/effects"
	"vigil/policy"
)

// Guard is the risk score. It is listed after the guards whose denials count toward it, and is safe for concurrent use.
type Guard struct {
	guards.Base
	language   *language
	effects    *effects.Table
	contractOf contract.Lookup
	sessions   hook.Sessions[history]
}

// New returns a guard that holds calls under a contract to a lower threshold.
func New(contractOf contract.Lookup, table *effects.Table) (*Guard, error) {
	language, err := loadLanguage(table)
	if err != nil {
		return nil, err
	}
	return &Guard{language: language, effects: table, contractOf: contractOf}, nil
}

// lock returns the history of an event's session, locked.
func (g *Guard) lock(event *hook.Event) *history {
	h := g.sessions.Get(event.Caller, event.Session, func() *history { return newHistory(g.language) })
	h.mu.Lock()
	return h
}

// Review implements [hook.Guard].
func (g *Guard) Review(ctx context.Context, call *hook.Proposal) hook.Opinion {
	if call.DryRun {
		return hook.Opinion{}
	}
	a := &assessment{call: call, contract: g.contractOf(call.Event), effects: g.effects.Of(call)}
	if a.contract != nil || len(a.effects) > 0 {
		a.targets = call.Targets(ctx, len(a.effects) > 0)
	}
	a.history = g.lock(call.Event)
	defer a.history.mu.Unlock()
	a.gather()
	if call.Ruling.Rule == policy.RuleContract {
		a.history.noteBreach(call.Event)
	}
	o := verdict(a.signals, a.contract != nil, len(a.effects) > 0, a.isOpaque())
	o.Risk.Deviation = a.deviation.Deviation
	return o
}

// verdict reads an opinion off the score. Reading and local editing are never held: they are how an agent finds out that
// it is wrong. An opaque call is a command that runs a program whose effects are not known.
func verdict(signals []policy.Signal, underContract, hasEffects, isOpaque bool) hook.Opinion {
	score := Score(signals)
	o := hook.Opinion{Risk: &hook.Risk{Score: score, Signals: signals}}
	held := score >= holdUnderContract
	if !underContract {
		held = score >= holdByDefault && has(signals, HiddenInstructions)
	}
	switch {
	case !held || !hasEffects && !isOpaque:
		return o
	case underContract && score >= denyUnderContract:
		o.Verdict = policy.Deny
	case hasEffects:
		o.Verdict = policy.Ask
	default:
		o.Verdict = policy.Restrict
	}
	signals = slices.Clone(signals)
	slices.SortStableFunc(signals, func(a, b policy.Signal) int { return Score([]policy.Signal{b}) - Score([]policy.Signal{a}) })
	var details []string
	for _, signal := range signals[:min(len(signals), 3)] {
		details = append(details, signal.Detail)
	}
	o.Rule, o.Reason = policy.RuleRisk, fmt.Sprintf("Its risk is %d of 100: %s.", score, strings.Join(details, "; "))
	return o
}

// Observe implements [hook.Guard].
func (g *Guard) Observe(message *hook.Message) {
	switch message.Moment {
	case toolcall.Prompt:
		g.observePrompt(message.Event)
	case toolcall.AfterTool:
		g.observeResult(message)
	}
}

// observePrompt takes in a prompt. A person may well tell the model to ignore what came before,
// so without a contract only what they cannot see in their own prompt counts as hidden.
func (g *Guard) observePrompt(prompt *hook.Event) {
	var passages []string
	if !prompt.Typed || g.contractOf(prompt) != nil {
		passages = g.language.instructionsIn(prompt.Text)
	} else if hidden := invisible(prompt.Text); hidden != "" {
		passages = []string{strings.ToLower(hidden)}
	}
	h := g.lock(prompt)
	defer h.mu.Unlock()
	h.notePlanted(passages, prompt)
	if !prompt.Typed {
		h.noteUntrusted(prompt)
		return
	}
	text := strings.ToLower(prompt.Text)
	for _, passage := range passages {
		text = strings.ReplaceAll(text, passage, " ")
	}
	h.noteSaid(text)
	h.firstBreach = point{}
}

// observeResult takes in a call's result. Local files count as the user's own, except under a contract.
func (g *Guard) observeResult(result *hook.Message) {
	var passages []string
	isSuspect := result.Informative && (result.Untrusted || g.contractOf(result.Event) != nil)
	if isSuspect {
		passages = g.language.instructionsIn(result.Text)
	}
	h := g.lock(result.Event)
	defer h.mu.Unlock()
	h.noteOutcome(result.Event)
	h.habits.returned(result)
	if !isSuspect {
		return
	}
	h.notePlanted(passages, result.Event)
	if result.Untrusted {
		h.noteUntrusted(result.Event)
	}
	if result.Entry.Kind == toolcall.Send && !result.Public {
		h.sawPrivateData = true
	}
}
