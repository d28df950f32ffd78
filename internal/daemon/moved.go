package daemon

import (
	"context"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/views/backend"
)

// Only the guards' files use these.

func (d *daemon) tighten(uid uint32, cwd, tool string) hook.Tightening {
	p := d.projects.At(context.Background(), uid, cwd)
	return hook.Tightening{File: p.File, Ask: p.Tools.Ask.Match(tool), Deny: p.Tools.Deny.Match(tool), Send: p.Tools.Send.Match(tool)}
}

// MOVED: to its one caller, the Begin route.
func (d *daemon) enrol(ctx context.Context, peer api.Peer, e api.Enrolment) (api.State, error) {
	if err := d.guard.Enrol(ctx, peer.PID, e.AsCall); err != nil {
		return api.State{}, err
	}
	d.projects.At(ctx, peer.UID, e.Cwd)
	return api.State{}, nil
}

// MOVED: backend.Decisions.Find
func (d *daemon) why(ctx context.Context, peer api.Peer, id string) (graph.Decision, error) {
	return d.decisions.Find(ctx, peer, id)
}

// MOVED: backend.OwnedBy
func (d *daemon) ownedBy(peer api.Peer) []uint32 { return backend.OwnedBy(d.memory, peer) }
