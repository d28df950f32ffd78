package graph

import (
	"context"
	"errors"

	"vigil/policy"
)

// Contract is an execution contract that the daemon holds, for a project or a running agent.
type Contract struct {
	// ID says whose it is.
	ID string
	// Terms is the policy.Contract as JSON. Without it, the contract is withdrawn.
	Terms string
	policy.Usage
}

// Slot makes a Contract a Fact.
func (c Contract) Slot() (kind, id string, dropped bool) { return "contract", c.ID, c.Terms == "" }

func (c Contract) addTo(b *batch, uid uint32) {
	if node := refTo(uid, "contract", c.ID); c.Terms == "" {
		b.add("drop_contract", node)
	} else {
		b.put("put_contract", node, c)
	}
}

// Habits are the tools and hosts with which agents have had effects in one project.
type Habits struct {
	// ID is the project's folder.
	ID   string
	Seen []string // masked, oldest first
}

// Slot makes Habits a Fact.
func (h Habits) Slot() (kind, id string, dropped bool) { return "habits", h.ID, false }

func (h Habits) addTo(b *batch, uid uint32) { b.put("put_habits", refTo(uid, "habits", h.ID), h) }

func contractsAddition() addition {
	return addition{
		writes: []string{"drop_contract", "put_contract", "put_habits"},
		facts:  []Fact{Contract{}, Habits{}},
		load:   loadContracts,
	}
}

func loadContracts(ctx context.Context, g *Graph, into *Facts) error {
	return errors.Join(load[Contract](ctx, g, "all_contracts", into), load[Habits](ctx, g, "all_habits", into))
}
