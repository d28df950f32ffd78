package tree

// HookedAgent is a running agent for which VIGIL's hook has spoken.
type HookedAgent struct {
	ID  uint64
	PID int
	UID uint32
	// Client is empty if its program is none that VIGIL knows.
	Client string
}

// Hooked lists those agents, in no order.
func (t *Tree) Hooked() (hooked []HookedAgent) {
	for id, a := range t.agents {
		if a.Hooked && a.PID != 0 {
			hooked = append(hooked, HookedAgent{ID: id, PID: a.PID, UID: a.UID, Client: a.client})
		}
	}
	return hooked
}
