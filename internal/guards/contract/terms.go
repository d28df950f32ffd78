package contract

import (
	"sync"

	"vigil/correlate/hook/toolcall"
	"vigil/policy"
)

// bytesPerToken is the estimate for a client that reports no tokens.
const bytesPerToken = 4

// terms are a contract in force, and what has been spent under it. They are safe for concurrent use.
type terms struct {
	contract policy.Contract
	// save, if not nil, is told at each call how much of a budget is spent.
	save func(policy.Usage)

	mu   sync.Mutex
	used policy.Usage
	// metered is set once a model's server counts the tokens.
	metered bool
}

func (t *terms) contractOrNil() *policy.Contract {
	if t == nil {
		return nil
	}
	return &t.contract
}

// chargeText counts bytes that pass to or from the model.
func (t *terms) chargeText(bytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.metered {
		t.used.Tokens += (bytes + bytesPerToken - 1) / bytesPerToken
	}
}

func (t *terms) chargeTokens(tokens int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.metered = true
	t.used.Tokens += max(0, tokens)
}

// chargeCall counts a call with its input, and returns all that is spent.
func (t *terms) chargeCall(input toolcall.Input) policy.Usage {
	size := 0
	for _, leaf := range input.Leaves {
		size += len(leaf.Text)
	}
	t.chargeText(size)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.used.Calls++
	if hasBudget := t.contract.MaxCalls > 0 || t.contract.MaxTokens > 0; hasBudget && t.save != nil {
		t.save(t.used)
	}
	return t.used
}
