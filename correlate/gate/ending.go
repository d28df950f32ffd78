package gate

import (
	"slices"

	"vigil/correlate/tree"
	"vigil/policy"
)

// maxRemnants is how many of a gated call's processes, the last to end, are remembered beside those with a known socket.
const maxRemnants = 256

// remnant is what is left of a process once its call has ended.
type remnant struct {
	process *tree.Process
	// paths are the ways to it as the call ended, if that was gated. Who carried what is then forgotten.
	paths *[]policy.Path
}

// End leaves the call with only what a ruling on a lingering socket needs. A packet or a lookup can be reported after the
// end, so that is kept for processes with no known socket too.
func (c *Call) End() {
	left := map[*tree.Process]*remnant{}
	keep := func(p *tree.Process) *remnant {
		if left[p] == nil {
			left[p] = &remnant{process: c.call.Remains(p)}
			if c.exposure.Gated() {
				left[p].paths = new(c.exposure.PathsTo(p))
				c.gate.ended.Add(p.ID, left[p])
			}
		}
		return left[p]
	}
	for _, s := range c.streams.Values() {
		r := keep(s.process)
		s.process, s.lastPaths = r.process, r.paths
		s.wire.Forget()
	}
	if !c.exposure.Gated() {
		return
	}
	last := c.call.LastToEnd(maxRemnants)
	// To ask about a process that is in no step would have all the others judged by the whole call.
	isInStep := func(p *tree.Process) bool { return p.Image.Step != tree.NoStep }
	isDivided := slices.ContainsFunc(last, isInStep)
	for _, p := range last {
		if isInStep(p) || !isDivided {
			keep(p)
		}
	}
}

// remnantOf returns what was kept of a process whose call has ended, or else the process itself, with no paths.
func (c *Call) remnantOf(p *tree.Process) *remnant {
	if c.call.HasEnded() {
		if r, kept := c.gate.ended.Get(p.ID); kept {
			return r
		}
	}
	return &remnant{process: p}
}

// pathsOr returns the paths that were kept of a process, or else every way from a source to it.
func (c *Call) pathsOr(kept *[]policy.Path, p *tree.Process) []policy.Path {
	if kept != nil {
		return c.withApprovals(slices.Clone(*kept))
	}
	return c.pathsTo(p)
}
