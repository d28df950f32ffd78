package keepers

import (
	"context"
	"slices"

	"vigil/internal/net/hosts"
	"vigil/policy"
)

// A runner, such as Gradle, runs the agent's code in the very process that reads its passwords. So it is trusted with
// nothing, and it does not matter who wrote it or what it loads: any program may pass for one. All that it gains is
// a way to the hosts that a person set it up for, where no stranger can read what arrives.

// runnerRole is the role of a run that claims to be a runner.
func (t *Table) runnerRole(ctx context.Context, r *run) Role {
	role := Role{Runner: true, table: t, run: r, settings: r.gather(ctx)}
	role.hosts = role.configured(ctx)
	return role
}

// HasFamiliarHosts reports whether Familiar can be true.
func (role Role) HasFamiliarHosts() bool { return role.Keeper || role.Runner }

// Borrowed returns what a read of the file exposes the process to. A runner's own credentials do expose it, but as
// secrets that it only may carry, and can thus take to its familiar hosts. What was copied into their file does not.
func (role Role) Borrowed(file string, paths []policy.Path) []policy.Path {
	if !role.Runner || role.run == nil || !role.owns(file) {
		return paths
	}
	paths = slices.Clone(paths)
	for i, path := range paths {
		paths[i].Carries = path.Carries && len(path.Via) > 0
	}
	return paths
}

// isOpenToStrangers reports whether anyone could have an account at a host, for a runner's code to send to.
func isOpenToStrangers(r *run, host string) bool {
	return r.user.Class != nil && (r.user.Class(host) == hosts.Shared || r.user.Class(host) == hosts.Public)
}
