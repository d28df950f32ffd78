package api

import (
	"vigil/graph"
	"vigil/internal/guards/undo"
)

// The routes for mass destruction and undo. A call is given by the id of a decision about it, of a checkpoint, or of its tool use.
const (
	Thaw        Call[Thawing, Thawed]         = "thaw"
	Canaries    Call[CanaryChange, []string]  = "canaries"
	Checkpoints Stream[None, undo.Checkpoint] = "checkpoints"
	Undo        Call[string, Undoing]         = "undo"
	UndoSteps   Stream[string, undo.Step]     = "undo-steps"
	UndoCopy    Stream[string, []byte]        = "undo-copy"  // in pieces
	UndoGuard   Call[string, undo.Checkpoint] = "undo-guard" // checkpoints the tree that a checkpoint is about to replace
)

// Thawing answers for a frozen call.
type Thawing struct {
	// Call can be empty while only one is frozen.
	Call string `json:"call"`
	Kill bool   `json:"kill"`
}

// Thawed is the call that was answered for.
type Thawed struct {
	Summary   string `json:"summary"`
	Processes int    `json:"processes"`
}

// CanaryChange adds and removes the caller's canaries, by absolute path. The answer lists all that are left.
type CanaryChange struct {
	Add    []string `json:"add"`
	Remove []string `json:"remove"`
}

// Undoing is a call's checkpoint, with what the call did that no checkpoint covers.
type Undoing struct {
	undo.Checkpoint
	// EmptyRepository is root's, for git to run in.
	EmptyRepository string         `json:"empty_repository"`
	Outside         []graph.Effect `json:"outside"`
	// OutsideUnknown says why those may be incomplete.
	OutsideUnknown string `json:"outside_unknown,omitempty"`
}
