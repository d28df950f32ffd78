package api

import (
	"time"

	"vigil/policy"
)

// The routes of decisions and approvals.
const (
	Log       Stream[LogRange, Decision] = "log"
	Why       Call[string, Decision]     = "why" // by id
	Approve   Call[Grant, Approval]      = "approve"
	Approvals Call[None, []Approval]     = "approvals"
	Revoke    Call[string, Approval]     = "revoke" // by the approval's id, or the decision's
)

// LogRange selects decisions.
type LogRange struct {
	// Last is how many of the newest to give, or 0 for all.
	Last int `json:"last"`
	// Follow goes on with each new one.
	Follow bool `json:"follow"`
}

// Decision is a ruling, with what it was about.
type Decision struct {
	ID  string `json:"id"`
	UID uint32 `json:"uid"`
	// Seq is its place in the user's log, which is not sent.
	Seq       int64              `json:"-"`
	Time      time.Time          `json:"time"`
	Layer     policy.Layer       `json:"layer"`
	Session   string             `json:"session,omitempty"`
	Call      string             `json:"call,omitempty"`
	ToolUseID string             `json:"tool_use_id"`
	Tool      string             `json:"tool,omitempty"`
	Summary   string             `json:"summary,omitempty"` // masked
	To        policy.Destination `json:"to,omitzero"`
	Advice    string             `json:"advice,omitempty"`   // the way forward
	Observed  bool               `json:"observed,omitempty"` // recorded, but not enforced
	policy.Ruling
}

// Grant makes a decision's destination a home for its sources.
type Grant struct {
	Decision string `json:"decision"`
	Once     bool   `json:"once"`
	// For is how long it lasts, or 0 until it is revoked.
	For time.Duration `json:"for"`
}

// Approval is a grant that is in force.
type Approval struct {
	ID       string    `json:"id"`
	UID      uint32    `json:"uid"`
	Host     string    `json:"host"` // or an address, where the destination had no name
	Sources  []string  `json:"sources"`
	Decision string    `json:"decision,omitempty"` // the stop that it answers
	Time     time.Time `json:"time"`
	Until    time.Time `json:"until,omitzero"` // zero if it lasts
	Once     bool      `json:"once,omitempty"` // spent by its first use
	// Project is the one for all of whose secrets the host is approved, unless Joins is set.
	Project policy.Project `json:"project,omitzero"`
	// Joins is set if the approval joins Sources to Project. Host may then be empty.
	Joins bool `json:"joins,omitempty"`
}
