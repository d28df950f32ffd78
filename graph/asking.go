package graph

import (
	"context"
	"time"

	"vigil/policy"
)

// Conclusion completes a decision that a person was asked about.
type Conclusion struct {
	// Decision is its id.
	Decision       string
	Verdict        policy.Verdict
	Reason, Advice string
	Asked          policy.Asked `graph:"tuples"`
}

func (c Conclusion) addTo(b *batch, uid uint32) {
	b.add("set_conclusion", struct {
		Conclusion
		UID    uint32
		Lookup string
	}{c, uid, digest(c.Decision)})
}

// standing returns a stored decision as it stands now. A question that was open when its daemon died has had no answer.
func (g *Graph) standing(d Decision) Decision {
	if d.Asked.Answer == policy.AnswerPending && d.Time.Before(g.began) {
		d.Ruling = d.Answered(policy.Asked{Answer: policy.AnswerNone})
		d.Advice = policy.Advice(d.ID, d.Ruling, d.To)
	}
	return d
}

// Block is a person's lasting no. What they would be asked about at its host is denied with no question.
type Block struct {
	ID string
	// Host is blocked with its subdomains. Without it, the block is withdrawn.
	Host string
	// Project is the one whose agents it holds for. With none, it holds for all.
	Project policy.Project `graph:"tuples"`
	// Decision is the stop that it answers.
	Decision string
	Time     time.Time
}

// Slot makes a Block a Fact.
func (k Block) Slot() (kind, id string, dropped bool) { return "block", k.ID, k.Host == "" }

func (k Block) addTo(b *batch, uid uint32) {
	if node := refTo(uid, "block", k.ID); k.Host == "" {
		b.add("drop_block", node)
	} else {
		b.put("put_block", node, k)
	}
}

func askingAddition() addition {
	return addition{
		writes: []string{"set_conclusion", "drop_block", "put_block"},
		facts:  []Fact{Block{}},
		load:   func(ctx context.Context, g *Graph, into *Facts) error { return load[Block](ctx, g, "all_blocks", into) },
	}
}
