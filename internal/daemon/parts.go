package daemon

import (
	"context"

	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/support/health"
)

// part is a job of the daemon's beside guarding. Any of its fields can be nil.
type part struct {
	routes []api.Route
	// run starts once the daemon is guarding, and returns when its context ends.
	run func(context.Context) error
	// configure is given the configuration at the start, and after each change.
	configure func(config.Config) error
	warnings  func(api.Peer) []health.Warning
}

func (d *daemon) allParts() []part {
	return []part{
		d.servicePart(), d.storePart(), d.viewsPart(), d.telemetryPart(),
		d.clientsPart(), d.modPart(), d.notifyPart(), d.questionsPart(), d.advisorPart(), d.brokerPart(),
	}
}
