package hook

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"vigil/correlate/destination"
	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

// isOutput reports whether a source is only a value that was seen in output.
func isOutput(s policy.Source) bool { return s.Kind() == policy.SourceOutput }

func valueIDs(matches ...[]fingerprint.Match) []string {
	ids := map[string]bool{}
	for _, some := range matches {
		for _, m := range some {
			ids[m.ID] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// provenance holds the ways by which each value came to be known.
type provenance map[string][]policy.Path

// trace asks the graph for the provenance of the values matched. With no match
// there is no query.
func (t *turn) trace(ctx context.Context, matches ...[]fingerprint.Match) provenance {
	return t.user.Provenance(ctx, valueIDs(matches...))
}

// paths lead to all the values matched.
func (p provenance) paths(matches ...[]fingerprint.Match) []policy.Path {
	var paths []policy.Path
	for _, id := range valueIDs(matches...) {
		paths = append(paths, p[id]...)
	}
	return paths
}

// destination describes a host as a call spelled it. That may be with a secret in
// it, so it is masked before its case is folded.
func (t *turn) destination(ctx context.Context, host string) policy.Destination {
	route := destination.Direct
	if t.opts.Past {
		route = destination.Past
	}
	isRemote := func(host string) bool {
		return t.opts.Remote != nil && t.opts.Remote(t.caller.UID, cmp.Or(t.caller.Cwd, t.Cwd), host)
	}
	return destination.Describer{Public: t.finder.Public, Remote: isRemote}.Named(ctx, t.mask(host), route)
}

// spend uses up the single-use approvals that let these sources go there.
func (t *turn) spend(sources []string, to policy.Destination) {
	if t.user.UseApprovals(sources, to.Name()) && t.opts.Spent != nil {
		t.opts.Spent()
	}
}
