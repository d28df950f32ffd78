// Package guards holds the checks beside the secret's path, each whole in a folder of its own: what it says of calls,
// what it stores, and the routes that it serves. The daemon only lists them.
package guards

import (
	"context"

	"vigil/correlate/hook"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/store"
	"vigil/internal/support/health"
)

// Guard is a [hook.Guard] as the daemon runs it. Embed [Base] for the methods that are not needed.
type Guard interface {
	hook.Guard
	// Routes returns what it serves on the socket.
	Routes() []api.Route
	// Configure is given the configuration at the start, and after each change.
	Configure(config.Config) error
	// Warnings returns what `vigil status` tells this peer.
	Warnings(api.Peer) []health.Warning
}

// Base is a Guard that does nothing.
type Base struct{ hook.NopGuard }

// Routes implements [Guard].
func (Base) Routes() []api.Route { return nil }

// Configure implements [Guard].
func (Base) Configure(config.Config) error { return nil }

// Warnings implements [Guard].
func (Base) Warnings(api.Peer) []health.Warning { return nil }

// CallOf returns the call that one of the peer's decisions is about, or the id itself if it is no decision's.
func CallOf(ctx context.Context, decisions *store.Store, peer api.Peer, id string) string {
	if decision, err := decisions.Decision(ctx, peer.UID, id); err == nil && decision.Call != "" {
		return decision.Call
	}
	return id
}
