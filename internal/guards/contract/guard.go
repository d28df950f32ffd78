// Package contract holds agents to what a person lets them do: tools, hosts, recipients, paths, budgets and a time limit.
// The hook checks each call, the gate keeps the calls to the hosts, and confine keeps them to the paths.
package contract

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"vigil/correlate/hook"
	"vigil/internal/config"
	"vigil/internal/guards"
	"vigil/internal/guards/effects"
	"vigil/internal/store"
	"vigil/internal/support/newborn"
	"vigil/policy"
)

// Lookup returns the contract that an event is under, or nil. The contract must not be changed.
type Lookup func(*hook.Event) *policy.Contract

// None is the Lookup where there are no contracts, as in a replay.
func None(*hook.Event) *policy.Contract { return nil }

// Gate is the correlator, as contracts use it.
type Gate interface {
	Enrol(ctx context.Context, pid int, uid uint32, asCall bool) error
	UnderAgent(pid int) bool
	AgentOf(pid int) uint64
	Bind(agent uint64, bounds []policy.Path) error
}

// Parts are what a Guard works with.
type Parts struct {
	Store    *store.Store
	Projects *config.Projects
	Gate     Gate
	// Environment says how a process that has been enrolled must change its own, before it becomes argv.
	Environment func(pid int, argv []string) (edit newborn.Edit, withheld []string)
	// Processes lists the processes that the kernel follows.
	Processes func() ([]Process, error)
	// Observe is set when the daemon enforces nothing.
	Observe bool
	Log     *slog.Logger
}

// Guard applies the contracts of agents and of single conversations. It is safe for concurrent use.
type Guard struct {
	guards.Base
	parts         Parts
	effects       *effects.Table
	agents        *agents
	conversations hook.Sessions[conversation]
}

// conversation has the terms that a conversation began with, which may be nil.
type conversation struct {
	begun sync.Once
	terms *terms
}

// New returns a guard, with the contracts that an earlier daemon left in force again.
func New(parts Parts, table *effects.Table) *Guard {
	g := &Guard{parts: parts, effects: table, agents: newAgents(parts)}
	g.agents.reconcile()
	return g
}

func (g *Guard) conversation(caller hook.Caller, session string) *conversation {
	return g.conversations.Get(caller, hook.SessionID(caller, session), func() *conversation { return new(conversation) })
}

// termsOf gives the terms in force, or nil. An agent's own come first, since a conversation's could be looser.
func (g *Guard) termsOf(caller hook.Caller, c *conversation) *terms {
	if caller.Agent != 0 {
		if own := g.agents.termsOf(caller); own != nil {
			return own
		}
	}
	c.begun.Do(func() {
		if caller.Agent != 0 {
			return
		}
		if contract := defaultFor(g.parts.Store.User(caller.UID), caller.Cwd); contract != nil {
			c.terms = &terms{contract: *contract}
		}
	})
	return c.terms
}

func (g *Guard) termsAt(event *hook.Event) *terms {
	create := func() *conversation { return new(conversation) }
	if event.DryRun {
		return g.termsOf(event.Caller, create())
	}
	return g.termsOf(event.Caller, g.conversations.Get(event.Caller, event.Session, create))
}

// Of is the guard's [Lookup].
func (g *Guard) Of(event *hook.Event) *policy.Contract { return g.termsAt(event).contractOrNil() }

// OfConversation is Of for a conversation outside any of its events.
func (g *Guard) OfConversation(caller hook.Caller, session string) *policy.Contract {
	return g.termsOf(caller, g.conversation(caller, session)).contractOrNil()
}

// Bind puts one conversation under a contract, unless it has begun already.
func (g *Guard) Bind(caller hook.Caller, session string, contract policy.Contract) {
	c := g.conversation(caller, session)
	c.begun.Do(func() { c.terms = &terms{contract: contract} })
}

// Spend charges the tokens that a model's server has counted. From then on none are estimated.
func (g *Guard) Spend(caller hook.Caller, session string, tokens int) {
	if t := g.termsOf(caller, g.conversation(caller, session)); t != nil && caller.Genuine {
		t.chargeTokens(tokens)
	}
}

// Observe implements [hook.Guard]. It charges for what goes to the model.
func (g *Guard) Observe(message *hook.Message) {
	if t := g.termsAt(message.Event); t != nil {
		t.chargeText(len(message.Text))
	}
}

// Review implements [hook.Guard].
func (g *Guard) Review(ctx context.Context, call *hook.Proposal) hook.Opinion {
	t := g.termsAt(call.Event)
	if t == nil {
		return hook.Opinion{}
	}
	var used policy.Usage
	if !call.DryRun {
		used = t.chargeCall(call.Input)
	}
	if reason := exhausted(t.contract, used, time.Now()); reason != "" {
		return hook.Opinion{Verdict: policy.Deny, Rule: policy.RuleSpent, Reason: reason}
	}
	does := g.effects.Of(call)
	if reason := breach(t.contract, call, call.Targets(ctx, len(does) > 0)); reason != "" {
		return hook.Opinion{Verdict: policy.Deny, Rule: policy.RuleContract, Reason: reason}
	}
	if i := slices.IndexFunc(does, func(e policy.Effect) bool { return slices.Contains(t.contract.Approve, e) }); i >= 0 {
		reason := fmt.Sprintf("The contract wants each call with the effect %q approved.", does[i])
		return hook.Opinion{Verdict: policy.Ask, Rule: policy.RuleApproval, Reason: reason}
	}
	return hook.Opinion{}
}

// Process is an agent, whose Call is 0, or a process of one of its calls.
type Process struct {
	PID         int
	Agent, Call uint64
}
