package correlate

import "vigil/internal/net/broker"

// SetTerms notes that an agent's tool calls are told to trust the broker from now on, or with nil that they are not.
func (c *Correlator) SetTerms(agent uint64, terms *broker.Terms) {
	c.locked(func() {
		if a := c.tree.Agent(agent); a != nil {
			a.Terms = terms
		}
	})
}
