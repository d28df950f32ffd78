package policy

import (
	"slices"
)

// atHome reports whether the source's secrets may be sent to the destination.
//
// The machine itself and a host that a person approved are always homes.
// So is a host where every secret belongs. Unless anyone can publish there, it
// is enough that a person named the host, or wrote one secret that belongs there.
func (s Source) atHome(to Destination) bool {
	if to.Local || to.Among(s.Approved) {
		return true
	}
	if len(s.Secrets) == 0 {
		return false
	}
	chosenByPerson := to.Among(s.Named) ||
		slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return !secret.ByAgent && to.Among(secret.Homes) })
	if chosenByPerson && !to.Public {
		return true
	}
	return !slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return !to.Among(secret.Homes) })
}

// Homes lists, sorted, every host that the source may be at home at. atHome has
// the last word, since it asks more of a host where anyone can publish.
func (s Source) Homes() []string {
	homes := slices.Clone(s.Approved)
	if len(s.Secrets) > 0 {
		homes = append(homes, s.Named...)
	}
	var agents []string
	for _, secret := range s.Secrets {
		if secret.ByAgent {
			agents = append(agents, secret.Homes...)
		} else {
			homes = append(homes, secret.Homes...)
		}
	}
	slices.Sort(agents)
	for _, home := range slices.Compact(agents) {
		if !slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return !slices.Contains(secret.Homes, home) }) {
			homes = append(homes, home)
		}
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// mayGo reports whether the path may go on to a destination: its source is at home there, or the host is familiar
// and the path only may carry the secret.
func (p Path) mayGo(to Destination) bool {
	return p.Source.atHome(to) || to.Familiar && !p.Carries
}

// toward returns the path from the source that governs it on the way to the destinations, and whether it may go to
// them all. A value that several sources hold may go wherever one of them lets it.
func (p Path) toward(to []Destination) (_ Path, belongs bool) {
	for i := range 1 + len(p.Also) {
		candidate := p
		if i > 0 {
			candidate.Source = p.Also[i-1]
		}
		if !slices.ContainsFunc(to, func(d Destination) bool { return !candidate.mayGo(d) }) {
			return candidate, true
		}
	}
	return p, false
}
