package tree

import (
	"time"

	"vigil/correlate/queue"
	"vigil/graph"
	"vigil/internal/net/broker/exports"
	"vigil/policy"
	"vigil/sensor"
)

// State is where a call is in its life. docs/architecture.md draws the way through them.
type State uint8

// The states.
const (
	// Starting is a call whose command has not been judged. The fact that it began with keeps it marked.
	Starting State = iota
	// Running is a call with processes.
	Running
	// Quiet is a running call that had no process when the kernel was last asked. Its end may have gone unreported.
	Quiet
	// Ending is a call whose last process has gone, and whose facts may not all be counted.
	Ending
	// Ended is a call of which only sockets, or data in a FIFO, may be left. It is kept if it was gated.
	Ended
	// Retired is a call that the kernel has forgotten too.
	Retired
)

// Kind says why an agent started a call.
type Kind uint8

// The kinds.
const (
	// ToolCall is what the model asked for, or may have.
	ToolCall Kind = iota
	// Helper is a child that the client starts for itself as a person configured, such as an MCP server.
	Helper
	// Bridge is a helper that carries other calls' connections. Exposure stays with each of its processes.
	Bridge
)

// Call is one child of an agent, with all its descendants.
type Call struct {
	ID    uint64
	Agent *Agent
	User  User
	// Queue runs all that concerns the call, once its agent is ready.
	Queue   *queue.Queue
	Started time.Time

	State State
	Kind  Kind
	// Inherits is set when its processes can inherit secrets from the environment.
	Inherits bool
	// Prepared is set if it has been given its environment, and so trusts the broker.
	Prepared bool
	// Given is that environment, unless an earlier daemon gave it. Run is what the call has done with it.
	Given *exports.Call
	Run   exports.Run
	// Bounds say where it may connect, whatever it is exposed to.
	Bounds []policy.Path
	// Record is the call in the graph.
	Record graph.Call
	// Mark is its side of the marking protocol.
	Mark Mark

	tree       *Tree
	begun      bool // it has taken over its agent's bounds and environment
	resumed    bool // it began under an earlier daemon
	recorded   bool
	match      string
	candidates []string
	returned   bool            // its tool call has returned
	stops      map[string]stop // by host

	root      *Process
	processes map[uint64]*Process
	images    map[uint64]*Image
	departed  []uint64 // processes that have ended, oldest first
	execs     int
}

// Mark is what the kernel is to be told of a call next, and what it answered last.
type Mark struct {
	// Due is set when there is something to tell the kernel, or to rule on.
	Due bool
	// Facts counts the facts that have been judged since the kernel was last told.
	Facts uint32
	// Void is set when the call's clearances no longer hold.
	Void     bool
	Standing sensor.Standing
}

// awaitAgent holds the call's queue until the sources around its agent are known. The call stays marked meanwhile.
func (k *Call) awaitAgent() {
	_ = k.Agent.Await(k.tree.Life) // after a stop no job runs
	if !k.begun {
		k.begun, k.Inherits, k.Bounds = true, len(k.Agent.Exported) > 0, k.Agent.Bounds
	}
}

// Open counts the fact that a call starts with, once its command has been judged or it plainly has none.
func (k *Call) Open() {
	if k.State == Starting {
		k.State = Running
		k.CountFact()
	}
}

// CountFact notes that one of the call's facts has been judged.
func (k *Call) CountFact() { k.Mark.Facts, k.Mark.Due = k.Mark.Facts+1, true }

// VoidClearances has every socket of the call ruled on again.
func (k *Call) VoidClearances() { k.Mark.Void, k.Mark.Due = true, true }

// HasEnded reports whether the call's end has been dealt with.
func (k *Call) HasEnded() bool { return k.State >= Ended }

// LastProcessGone notes that the call has no process left.
func (k *Call) LastProcessGone() {
	if k.Open(); k.State < Ending {
		k.State, k.Mark.Due = Ending, true
	}
}

// End lets go of the call's processes, whose arguments and environments may hold secrets.
func (k *Call) End() {
	k.State, k.root, k.departed = Ended, nil, nil
	k.processes, k.images = map[uint64]*Process{}, map[uint64]*Image{}
	if awaitsResult := k.match != graph.MatchNone && !k.returned; !awaitsResult {
		k.Given = nil // it leads to the real values
	}
	delete(k.Agent.calls, k.ID)
	k.Agent.forgetIfIdle()
}

// FileWork runs work on a user's files, without the lock. It first waits for the renames that came before it.
func (k *Call) FileWork(work func()) {
	k.Queue.Follow(k.tree.Moves(k.Agent.UID))
	k.Queue.Unlocked(work)
}

// Saved is what a daemon leaves in the kernel of a call, for the next one.
type Saved struct {
	UID            uint32
	Record         graph.Call
	Match          string
	Helper, Bridge bool
	Bounds         []policy.Path
}

// Save returns what Resume needs.
func (k *Call) Save() Saved {
	return Saved{UID: k.User.UID(), Record: k.Record, Match: k.match, Helper: k.Kind != ToolCall, Bridge: k.Kind == Bridge, Bounds: k.Bounds}
}

// Resume takes over a call that began under an earlier daemon. saved is nil if that left nothing.
func (k *Call) Resume(saved *Saved, standing sensor.Standing) {
	k.begun, k.resumed, k.Inherits, k.Bounds = true, true, standing.Gated, k.Agent.Bounds
	if saved == nil {
		return
	}
	k.Record, k.recorded, k.match, k.Bounds = saved.Record, true, saved.Match, saved.Bounds
	if saved.Helper {
		k.Kind, k.Inherits = Helper, false
	}
	if saved.Bridge {
		k.Kind = Bridge
	}
}
