package api

import (
	"time"

	"vigil/graph"
	"vigil/internal/secrets/ledger"
	"vigil/internal/support/health"
)

// The daemon's routes, beside the hook's.
const (
	Status    Call[None, State]                = "status"
	Enrol     Call[Enrolment, State]           = "enrol"
	Log       Stream[LogRange, graph.Decision] = "log"
	Why       Call[string, graph.Decision]     = "why" // by id
	Approve   Call[Grant, graph.Approval]      = "approve"
	Approvals Call[None, []graph.Approval]     = "approvals"
	Revoke    Call[string, graph.Approval]     = "revoke" // by the approval's id, or the decision's
	Secrets   Call[None, []Protected]          = "secrets"
	Forget    Call[string, None]               = "forget" // by absolute path
	Review    Call[string, ledger.Adoption]    = "review" // by absolute path
	Adopt     Call[Adopting, ledger.Adoption]  = "adopt"
)

// None is a request or an answer with nothing in it.
type None struct{}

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

// Enrolment asks for the calling process to be guarded.
type Enrolment struct {
	// AsCall makes it one call, rather than an agent.
	AsCall bool `json:"as_call"`
	// Cwd is where to look for a repository's configuration.
	Cwd string `json:"cwd"`
}

// LogRange selects decisions.
type LogRange struct {
	// Last is how many of the newest to give, or 0 for all.
	Last int `json:"last"`
	// Follow goes on with each new one.
	Follow bool `json:"follow"`
}

// Grant makes a decision's destination a home for its sources.
type Grant struct {
	Decision string `json:"decision"`
	Once     bool   `json:"once"`
	// For is how long it lasts, or 0 until it is revoked.
	For time.Duration `json:"for"`
}

// Adopting makes what agents wrote in a file or a folder the person's.
type Adopting struct {
	Path string `json:"path"`
	// Version is that of the Review which the person saw.
	Version string `json:"version"`
}

// Protected is what VIGIL watches for one user.
type Protected struct {
	UID uint32 `json:"uid"`
	ledger.Listing
}
