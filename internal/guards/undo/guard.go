package undo

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/guards"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/inspect"
	"vigil/internal/store"
	"vigil/internal/support/health"
	"vigil/internal/support/userfs"
)

// checkpointTime is how long a call waits for its checkpoint.
const checkpointTime = 2 * time.Second

// Parts are what a Guard works with.
type Parts struct {
	// StateDir and RunDir are the daemon's.
	StateDir, RunDir string
	Store            *store.Store
	Graph            *graph.Graph
	Finder           *detect.Finder
	Inspector        inspect.Inspector
	Ledger           hook.Ledger
}

// Guard takes a checkpoint before a call that looks destructive, and serves checkpoints to their owners.
type Guard struct {
	guards.Base
	// Checkpoints hold users' text, and so are purged with the rest of it.
	Checkpoints *Store

	parts  Parts
	off    atomic.Bool
	broken error    // why git cannot be used
	failed sync.Map // each user's last error, until a checkpoint works again
}

// New returns a guard. If checkpoints cannot use git, its warnings say so.
func New(p Parts) *Guard {
	g := &Guard{parts: p}
	g.Checkpoints, g.broken = Open(filepath.Join(p.StateDir, "checkpoints"), filepath.Join(p.RunDir, "git"), Secrets{
		Finder: p.Finder, Inspector: p.Inspector,
		Index: func(uid uint32) *fingerprint.Index { return p.Store.User(uid).Index() },
		Marked: func(ctx context.Context, uid uint32, path string) bool {
			return len(p.Ledger.Inspect(ctx, uid, path)) > 0
		},
	})
	return g
}

// Configure implements [guards.Guard].
func (g *Guard) Configure(c config.Config) error {
	g.off.Store(c.Harm.NoCheckpoints)
	return nil
}

// Starting implements [hook.Guard].
func (g *Guard) Starting(ctx context.Context, call *hook.Proposal) {
	caller := call.Caller
	if g.off.Load() || !caller.Genuine || !Destructive(call.Analysis) {
		return
	}
	// The call may run even if its hook has given up waiting.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkpointTime)
	defer cancel()
	about := Checkpoint{Call: call.Call, ToolUseID: call.ToolUseID, Summary: call.Summary}
	if _, err := g.Checkpoints.Take(ctx, userfs.New(caller.UID), caller.Cwd, about); err != nil {
		g.failed.Store(caller.UID, err)
	} else {
		g.failed.Delete(caller.UID)
	}
}

// Warnings implements [guards.Guard].
func (g *Guard) Warnings(peer api.Peer) (warnings []health.Warning) {
	for _, user := range g.parts.Store.Users() {
		if err, failed := g.failed.Load(user.UID()); failed && peer.Owns(user.UID()) {
			warnings = append(warnings, health.NoCheckpoint.Warnf("The last call that looked destructive cannot be undone: %v.", err))
		}
	}
	if g.broken != nil {
		warnings = append(warnings, health.NoCheckpoint.Warnf("Checkpoints cannot use git: %v.", g.broken))
	}
	return warnings
}
