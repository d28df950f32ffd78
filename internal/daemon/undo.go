package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/guards/undo"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/support/health"
	"vigil/internal/support/userfs"
)

// checkpointTime is how long a call waits for its checkpoint.
const checkpointTime = 2 * time.Second

// undoer takes checkpoints, and serves them to their owners.
type undoer struct {
	*daemon
	store  *undo.Store
	off    atomic.Bool
	broken error
	failed sync.Map // each user's last error, until a checkpoint works again
}

func (d *daemon) newUndoer() *undoer {
	u := &undoer{daemon: d}
	u.store, u.broken = undo.Open(filepath.Join(d.StateDir, "checkpoints"), filepath.Join(d.RunDir, "git"), undo.Secrets{
		Finder: d.finder,
		Index:  func(uid uint32) *fingerprint.Index { return d.memory.User(uid).Index() },
		Marked: func(ctx context.Context, uid uint32, path string) bool {
			return len(d.ledger.Inspect(ctx, uid, path)) > 0
		},
	})
	d.stores = append(d.stores, u.store)
	return u
}

func (u *undoer) before(caller hook.Caller, call hook.Announcement) {
	if u.off.Load() || !caller.Genuine || !undo.Destructive(call.Command) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkpointTime)
	defer cancel()
	_, err := u.store.Take(ctx, userfs.New(caller.UID), caller.Cwd, undo.Checkpoint{Call: call.Call, ToolUseID: call.ToolUseID, Summary: call.Summary})
	if u.failed.Delete(caller.UID); err != nil {
		u.failed.Store(caller.UID, err)
	}
}

func (u *undoer) warnings(peer api.Peer) (warnings []health.Warning) {
	for _, uid := range u.ownedBy(peer) {
		if err, failed := u.failed.Load(uid); failed {
			warnings = append(warnings, health.Warning{Code: health.NoCheckpoint, Text: fmt.Sprintf("The last call that looked destructive cannot be undone: %v.", err)})
		}
	}
	if u.broken != nil {
		warnings = append(warnings, health.Warning{Code: health.NoCheckpoint, Text: fmt.Sprintf("Checkpoints cannot use git: %v.", u.broken)})
	}
	return warnings
}

// find returns one of the peer's own checkpoints. Root restores no other user's files.
func (u *undoer) find(ctx context.Context, peer api.Peer, id string) (undo.Checkpoint, error) {
	call := u.callOf(ctx, peer, id)
	for _, c := range u.store.List(peer.UID) {
		if id != "" && (c.ID == id || c.ToolUseID == id || c.Call == call) {
			var err error
			c.Root, err = u.store.Locate(userfs.New(peer.UID), c)
			return c, err
		}
	}
	return undo.Checkpoint{}, fmt.Errorf("you have no checkpoint for %q; `vigil undo` lists them", id)
}

func (u *undoer) routes() []api.Route {
	return []api.Route{
		api.Checkpoints.Route(api.Person, func(_ context.Context, peer api.Peer, _ api.None, send func(undo.Checkpoint) error) error {
			return sendEach(u.store.List(peer.UID), nil, send)
		}),
		api.Undo.Route(api.Person, u.describe),
		api.UndoSteps.Route(api.Person, func(ctx context.Context, peer api.Peer, id string, send func(undo.Step) error) error {
			c, err := u.find(ctx, peer, id)
			if err != nil {
				return err
			}
			steps, err := u.store.Plan(ctx, userfs.New(peer.UID), c)
			return sendEach(steps, err, send)
		}),
		api.UndoCopy.Route(api.Person, func(_ context.Context, peer api.Peer, name string, send func([]byte) error) error {
			content, err := u.store.Object(peer.UID, name)
			return sendEach(slices.Collect(slices.Chunk(content, 256<<10)), err, send)
		}),
		api.UndoGuard.Route(api.Person, func(ctx context.Context, peer api.Peer, id string) (undo.Checkpoint, error) {
			c, err := u.find(ctx, peer, id)
			if err != nil {
				return c, err
			}
			return u.store.Take(ctx, userfs.New(peer.UID), c.Root, undo.Checkpoint{Summary: "vigil undo " + c.ID})
		}),
	}
}

func sendEach[T any](items []T, err error, send func(T) error) error {
	for i := 0; err == nil && i < len(items); i++ {
		err = send(items[i])
	}
	return err
}

func (u *undoer) describe(ctx context.Context, peer api.Peer, id string) (api.Undoing, error) {
	c, err := u.find(ctx, peer, id)
	if err != nil {
		return api.Undoing{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkpointTime)
	defer cancel()
	_ = u.memory.Flush(ctx) // the query reports a graph that is down
	effects, err := u.graph.Effects(ctx, peer.UID, c.Call)
	undoing := api.Undoing{Checkpoint: c, EmptyRepository: u.store.EmptyRepository(), Outside: slices.DeleteFunc(effects, func(e graph.Effect) bool {
		return !e.Connected && (userfs.Within(c.Root, e.Target) || userfs.Within("/tmp", e.Target))
	})}
	if err != nil {
		undoing.OutsideUnknown = err.Error()
	}
	return undoing, nil
}
