package tree

import (
	"slices"

	"vigil/graph"
)

// Questions is what agents are told of the questions that a call has caused.
type Questions struct{ Call *Call }

// Record records the decision that a person is asked about, and returns it.
func (q Questions) Record(d graph.Decision) graph.Decision {
	r := q.Call.Record
	d.Session, d.Call, d.ToolUseID, d.Tool, d.Summary = r.Session, r.ID, r.ToolUseID, r.Tool, r.Summary
	d = q.Call.User.Decide(d)
	q.Tell(d)
	return d
}

// Tell has agents hear how a question stands now, and not how it stood before.
func (q Questions) Tell(d graph.Decision) {
	k := q.Call
	if q.Untell(d.ID); k.stops == nil {
		k.stops = map[string]stop{}
	}
	k.stops[d.To.Name()] = stop{d, map[listener]bool{}}
	k.StoppedAgain(d.To.Name())
}

// Untell takes back what agents have yet to hear of a question, since the call has gone on.
func (q Questions) Untell(id string) {
	for _, a := range q.Call.tree.agents {
		a.unreported = slices.DeleteFunc(a.unreported, func(d graph.Decision) bool { return d.ID == id })
	}
}

// Others returns the agents that are asked in place of the call's own once that has ended, as a server's does.
func (q Questions) Others() (agents []uint64) {
	own := q.Call.Agent
	for id, a := range q.Call.tree.agents {
		if own.PID == 0 && a.PID != 0 && a.worksWith(own) {
			agents = append(agents, id)
		}
	}
	return agents
}
