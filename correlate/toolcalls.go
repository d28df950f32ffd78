package correlate

import (
	"context"
	"time"

	"vigil/correlate/hook"
	"vigil/correlate/tree"
)

// patience is how long a hook or a person waits for a call's queue. It is well inside the hook's own deadline.
const patience = 2 * time.Second

// Announce tells the correlator of a tool call that is about to run.
func (c *Correlator) Announce(caller hook.Caller, n hook.Announcement) {
	c.group.Lock()
	defer c.group.Unlock()
	if a := c.tree.Agent(caller.Agent); a != nil && caller.Genuine {
		a.Announce(n)
	}
}

// Finish is told that a tool call has returned, or with no id that the agent is between calls. It returns
// the stops that the agent has not heard of, and what the call carried. The call's derived files are then durable.
func (c *Correlator) Finish(ctx context.Context, caller hook.Caller, toolUseID string) (outcome hook.Outcome) {
	if !caller.Genuine {
		return outcome
	}
	// It waits for the tool call's own processes, and not for a server that an earlier one left running.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var jobs []<-chan struct{}
	c.locked(func() {
		if a := c.tree.Agent(caller.Agent); a != nil {
			for _, k := range append(a.Unnamed(), a.StartedBy(toolUseID)...) {
				jobs = append(jobs, k.Queue.Drained()...)
			}
			jobs = append(jobs, c.tree.Moves(caller.UID).Drained()...)
		}
	})
	_ = c.await(ctx, jobs...) // what is late is told after the next call

	var derived []string
	c.locked(func() {
		a := c.tree.Agent(caller.Agent)
		if a == nil {
			return
		}
		for _, started := range a.StartedBy(toolUseID) {
			if k := c.calls[started.ID]; k != nil && k.tree.State != tree.Retired {
				if outcome.Carried = append(outcome.Carried, k.exposure.Carried()...); k.exposure.HasDerived() {
					derived = append(derived, k.tree.Record.ID)
				}
			}
		}
		outcome.Advice = adviceOn(a.StartedBy(toolUseID))
		outcome.Stops = a.Returned(toolUseID)
	})
	for _, id := range derived {
		c.settleFiles(id)
	}
	return outcome
}
