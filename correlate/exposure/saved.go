package exposure

import (
	"vigil/policy"
	"vigil/sensor"
)

const restartLabel = "something that the call read as vigild stopped"

// Saved is what a daemon leaves in the kernel of a call's exposure, for the next one. It holds source ids.
type Saved struct {
	Carried, Shared []string
	Entrusted       []string
}

// Save returns what Resume needs.
func (x *Call) Save() (saved Saved) {
	for _, e := range x.sources {
		if e.Carries {
			saved.Carried = append(saved.Carried, e.Source.ID)
		} else {
			saved.Shared = append(saved.Shared, e.Source.ID)
		}
	}
	for _, path := range x.entrusted {
		saved.Entrusted = append(saved.Entrusted, path.Source.ID)
	}
	return saved
}

// Resume takes over from an earlier daemon. Which process carries what is not kept, so each carries all that its call does.
func (x *Call) Resume(saved Saved, standing sensor.Standing) {
	user := x.call.User
	for _, id := range saved.Carried {
		x.sources.add(exposure{Path: policy.Path{Source: user.Source(id), Carries: true}})
	}
	for _, id := range saved.Shared {
		x.sources.add(exposure{Path: policy.Path{Source: user.Source(id)}})
	}
	for _, id := range saved.Entrusted {
		x.entrusted = append(x.entrusted, policy.Path{Source: user.Source(id), Carries: true})
	}
	if x.allCarry = standing.Exposed; standing.Exposed && !x.Exposed() {
		x.LostInRestart()
	}
}

// LostInRestart exposes a call whose facts an earlier daemon read and never judged.
func (x *Call) LostInRestart() { x.ExposeUnknown(nil, "restart", restartLabel) }
