package api

import (
	"time"

	"vigil/internal/support/health"
)

// The routes that say how the daemon is doing.
const (
	Status  Call[None, State]  = "status"
	Metrics Call[None, string] = "metrics" // in Prometheus's text format, for root alone
)

// State is how well the daemon protects the user who asks.
type State struct {
	// Guarding is set when verdicts are enforced, and no warning is failing.
	Guarding bool `json:"guarding"`
	// Observing is set when verdicts are only recorded.
	Observing bool      `json:"observing"`
	PID       int       `json:"pid,omitzero"`
	Since     time.Time `json:"since,omitzero"`
	// Probes says how the sensor is attached.
	Probes string `json:"probes,omitzero"`
	// NoFentry is why the probes are on tracepoints.
	NoFentry string `json:"no_fentry,omitzero"`
	// Cgroup is the only place where agents are guarded, if it is set.
	Cgroup  string `json:"cgroup,omitempty"`
	Agents  int    `json:"agents"`
	Calls   int    `json:"calls"`
	Secrets int    `json:"secrets"`
	// GraphReads counts the queries that anything has waited for.
	GraphReads int64            `json:"graph_reads"`
	Warnings   []health.Warning `json:"warnings"`
}
