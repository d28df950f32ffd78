package daemon

import (
	"context"
	"fmt"
	"os"
	"slices"

	"vigil/correlate"
	"vigil/internal/api"
	"vigil/internal/store"
	"vigil/internal/support/health"
)

func (d *daemon) status(ctx context.Context, peer api.Peer, _ api.None) (api.State, error) {
	d.sensor.Repair() // so that the answer is not a second old
	guard := d.guard.Status()
	state := api.State{
		Observing: d.Observe, PID: os.Getpid(), Since: d.since, Probes: guard.Mode, Cgroup: d.Cgroup,
		Agents: guard.Agents, Calls: guard.Calls, GraphReads: d.memory.Health().Queries,
		Warnings: append(d.machineWarnings(guard), d.projects.Warnings(ctx, peer.Owns)...),
	}
	if guard.NoFentry != nil {
		state.NoFentry = guard.NoFentry.Error()
	}
	for _, p := range d.parts {
		if p.warnings != nil {
			state.Warnings = append(state.Warnings, p.warnings(peer)...)
		}
	}
	health.Sort(state.Warnings)
	state.Guarding = health.Guarding(state.Warnings)
	for _, uid := range d.ownedBy(peer) {
		state.Secrets += d.memory.User(uid).Index().Len()
	}
	return state, nil
}

// machineWarnings returns the warnings that concern every user. It waits for neither FalkorDB nor a user's files.
func (d *daemon) machineWarnings(guard correlate.Status) []health.Warning {
	warnings := slices.Concat(guard.Warnings, memoryWarnings(d.memory.Health()), d.ledger.Warnings(), d.config.Warnings())
	if d.Observe {
		warnings = append(warnings, health.Observing.Warnf("Nothing is stopped. Restart vigild without --observe to guard."))
	}
	return warnings
}

func memoryWarnings(h store.Health) (warnings []health.Warning) {
	if h.Down != nil {
		warnings = append(warnings, health.Warning{Code: health.GraphDown, Text: fmt.Sprintf(
			"%v. Known fingerprints and the gate still work, and %d records wait for it.", h.Down, h.Backlog)})
	}
	if h.Spool != nil {
		warnings = append(warnings, health.Warning{Code: health.StateUnwritable, Text: fmt.Sprintf(
			"New fingerprints, derived files and approvals would not survive a restart: %v. Check the state folder's disk.", h.Spool)})
	}
	if h.Dropped > 0 {
		warnings = append(warnings, health.Warning{Code: health.HistoryDropped, Text: fmt.Sprintf(
			"%d records of history were given up because the graph fell behind, so `vigil log` may have gaps.", h.Dropped)})
	}
	return warnings
}
