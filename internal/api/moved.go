package api

import (
	"vigil/graph"
	"vigil/internal/guards/deps"
	"vigil/internal/guards/rules"
	"vigil/internal/guards/undo"
)

// These keep api importing the guards. Whoever switches the last use deletes this file. Each new type has the fields of the
// old, so a Go conversion (and ConvertAll, for a list) goes between them.
const (
	Checkpoints Stream[None, undo.Checkpoint]    = "checkpoints"  // MOVED: ListCheckpoints
	Undo        Call[string, Undoing]            = "undo"         // MOVED: DescribeUndo
	UndoSteps   Stream[string, undo.Step]        = "undo-steps"   // MOVED: PlanUndo
	UndoGuard   Call[string, undo.Checkpoint]    = "undo-guard"   // MOVED: SaveBeforeUndo
	Rules       Call[None, rules.Set]            = "rules"        // MOVED: ListRules
	TestRule    Stream[rules.Trial, rules.Check] = "rules.test"   // MOVED: TryRule
	RemoveRule  Call[string, rules.Set]          = "rules.remove" // MOVED: WithdrawRule
	Scripts     Call[None, []deps.Script]        = "scripts"      // MOVED: InstallScripts
)

// Undoing is MOVED: UndoReport.
type Undoing struct {
	undo.Checkpoint
	EmptyRepository string         `json:"empty_repository"`
	Outside         []graph.Effect `json:"outside"`
	OutsideUnknown  string         `json:"outside_unknown,omitempty"`
}

// Enrolment is MOVED: it is no wire type now, and only carries the arguments of the daemon's enrol.
type Enrolment struct {
	AsCall bool
	Cwd    string
}
