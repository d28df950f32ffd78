package door

import (
	"slices"
	"strconv"
	"strings"

	"vigil/internal/api"
	"vigil/internal/clients"
	"vigil/internal/clients/mod"
	"vigil/internal/support/health"
)

// Warnings names the running copies of Claude Code that have the hooks, and no mod.
func (d *Door) Warnings(peer api.Peer) []health.Warning {
	var pids []string
	for _, agent := range d.Correlator.Status().Hooked {
		if agent.Client == clients.ClaudeCode && peer.Owns(agent.UID) && !d.Presence.Has(agent.ID) {
			pids = append(pids, strconv.Itoa(agent.PID))
		}
	}
	if pids == nil {
		return nil
	}
	slices.Sort(pids)
	return []health.Warning{health.ModNotRunning.Warnf("Claude Code (pid %s) runs without VIGIL's mod. %s "+
		"Restart it. If that does not help, mods are off in it, and `claude --debug` says why.", strings.Join(pids, ", "), mod.Uncovered)}
}
