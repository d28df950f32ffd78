package api

import "time"

// The routes of undo. A checkpoint is given by its id, or that of its tool use or of a decision about its call.
const (
	ListCheckpoints Stream[None, Checkpoint] = "checkpoints"
	DescribeUndo    Call[string, UndoReport] = "undo"
	PlanUndo        Stream[string, UndoStep] = "undo-steps"
	UndoCopy        Stream[string, []byte]   = "undo-copy"  // in pieces
	SaveBeforeUndo  Call[string, Checkpoint] = "undo-guard" // checkpoints the tree that a checkpoint is about to replace
)

// Checkpoint is a work tree as it was before a call.
type Checkpoint struct {
	Format    int       `json:"format"`
	ID        string    `json:"id"`
	Time      time.Time `json:"time"`
	Root      string    `json:"root"`
	Call      string    `json:"call,omitempty"`
	ToolUseID string    `json:"tool_use_id,omitempty"`
	Summary   string    `json:"summary"`
	// Unsaved says which files were left out, and why.
	Unsaved []string `json:"unsaved,omitempty"`
	// Objects are the list of its entries, and then its copies.
	Objects []string `json:"objects,omitempty"`
}

// UndoReport is a call's checkpoint, with what the call did that no checkpoint covers.
type UndoReport struct {
	Checkpoint
	// EmptyRepository is root's, for git to run in.
	EmptyRepository string   `json:"empty_repository"`
	Outside         []Effect `json:"outside"`
	// OutsideUnknown says why those may be incomplete.
	OutsideUnknown string `json:"outside_unknown,omitempty"`
}

// Effect is a host that a call connected to, or a file that it wrote.
type Effect struct {
	Connected bool   `json:"connected"`
	Target    string `json:"target"`
}

// UndoStep is one file that differs from its checkpoint.
type UndoStep struct {
	SavedFile
	// Missing is set if the file has gone.
	Missing bool `json:"missing"`
}

// SavedFile is one file of a checkpoint. Its content is a Blob of git's, or a Copy that [UndoCopy] gives.
type SavedFile struct {
	Path string `json:"path"` // below the root
	Mode string `json:"mode"`
	Blob string `json:"blob,omitempty"`
	Copy string `json:"copy,omitempty"`
	// Size is the low 32 bits of the size that a Blob had in the work tree, or 0 if that is not known.
	Size uint32 `json:"size,omitempty"`
}
