package policy

import (
	"fmt"
	"time"
)

// The bounds. Each is a source that holds no secret, and is at home only where the call may connect.
const (
	boundHosts      = "hosts"
	boundExpired    = "expired"
	boundRestricted = "restricted"
)

func bound(name string, hosts []string) []Path {
	return []Path{{Source: Source{ID: SourceBound.ID(name), Approved: hosts}, Carries: true}}
}

// Bounds gives the paths that keep an agent's calls to the contract's hosts at the gate.
func (c Contract) Bounds(now time.Time) []Path {
	switch {
	case c.Expired(now):
		return bound(boundExpired, nil)
	case c.Hosts != nil:
		return bound(boundHosts, c.Hosts)
	}
	return nil
}

// NoNetwork gives the bounds of a restricted call.
func NoNetwork() []Path { return bound(boundRestricted, nil) }

func whyOutOfBounds(bound Path, to Destination) (rule, reason string) {
	switch ParseSourceID(bound.Source.ID).Name {
	case boundExpired:
		return RuleSpent, "The contract has expired, so its calls have no network."
	case boundRestricted:
		return RuleRestricted, "The call was restricted, so it has no network."
	}
	return RuleContract, fmt.Sprintf("The contract does not list %s.", to)
}
