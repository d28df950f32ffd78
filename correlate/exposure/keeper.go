package exposure

import (
	"slices"

	"vigil/correlate/tree"
	"vigil/policy"
)

// asWrittenBy returns the paths that a file is derived by, given its writer. A keeper cannot have put into it what the
// keeper itself does not carry, and so does not come to carry that by reading back a temporary file that is gone.
func (ws *writes) asWrittenBy(p *tree.Process, paths []policy.Path) []policy.Path {
	if !ws.of.call.RoleOf(p.Image).Keeper {
		return paths
	}
	own := ws.of.PathsTo(p)
	for i, path := range paths {
		paths[i].Carries = path.Carries && slices.ContainsFunc(own, func(o policy.Path) bool { return o.Carries && o.Source.ID == path.Source.ID })
	}
	return paths
}
