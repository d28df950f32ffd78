package undo

import (
	"context"
	"fmt"
	"slices"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/guards"
	"vigil/internal/support/userfs"
)

// copyPiece is how much of a saved file goes into one answer.
const copyPiece = 256 << 10

// Routes implements [guards.Guard].
func (g *Guard) Routes() []api.Route {
	return []api.Route{
		api.ListCheckpoints.Route(api.Person, g.list),
		api.DescribeUndo.Route(api.Person, g.describe),
		api.PlanUndo.Route(api.Person, g.plan),
		api.UndoCopy.Route(api.Person, g.sendCopy),
		api.SaveBeforeUndo.Route(api.Person, g.saveBeforeUndo),
	}
}

// find returns one of the peer's own checkpoints. Root restores no other user's files.
func (g *Guard) find(ctx context.Context, peer api.Peer, id string) (Checkpoint, error) {
	call := guards.CallOf(ctx, g.parts.Store, peer, id)
	for _, c := range g.Checkpoints.List(peer.UID) {
		if id != "" && (c.ID == id || c.ToolUseID == id || c.Call == call) {
			var err error
			c.Root, err = g.Checkpoints.Locate(userfs.New(peer.UID), c)
			return c, err
		}
	}
	return Checkpoint{}, fmt.Errorf("you have no checkpoint for %q; `vigil undo` lists them", id)
}

func sendEach[T any](items []T, send func(T) error) error {
	for _, item := range items {
		if err := send(item); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) list(_ context.Context, peer api.Peer, _ api.None, send func(api.Checkpoint) error) error {
	return sendEach(g.Checkpoints.List(peer.UID), func(c Checkpoint) error { return send(api.Checkpoint(c)) })
}

func (g *Guard) describe(ctx context.Context, peer api.Peer, id string) (api.UndoReport, error) {
	c, err := g.find(ctx, peer, id)
	if err != nil {
		return api.UndoReport{}, err
	}
	ctx, cancel := g.parts.Store.CaughtUp(ctx)
	defer cancel()
	effects, err := g.parts.Graph.Effects(ctx, peer.UID, c.Call)
	outside := slices.DeleteFunc(effects, func(e graph.Effect) bool {
		return !e.Connected && (userfs.Within(c.Root, e.Target) || userfs.Within("/tmp", e.Target))
	})
	report := api.UndoReport{
		Checkpoint: api.Checkpoint(c), EmptyRepository: g.Checkpoints.EmptyRepository(),
		Outside: api.ConvertAll(outside, func(e graph.Effect) api.Effect { return api.Effect(e) }),
	}
	if err != nil {
		report.OutsideUnknown = err.Error()
	}
	return report, nil
}

func (g *Guard) plan(ctx context.Context, peer api.Peer, id string, send func(api.UndoStep) error) error {
	c, err := g.find(ctx, peer, id)
	if err != nil {
		return err
	}
	steps, err := g.Checkpoints.Plan(ctx, userfs.New(peer.UID), c)
	if err != nil {
		return err
	}
	return sendEach(steps, func(s Step) error { return send(api.UndoStep{SavedFile: api.SavedFile(s.Entry), Missing: s.Missing}) })
}

func (g *Guard) sendCopy(_ context.Context, peer api.Peer, name string, send func([]byte) error) error {
	content, err := g.Checkpoints.Object(peer.UID, name)
	if err != nil {
		return err
	}
	return sendEach(slices.Collect(slices.Chunk(content, copyPiece)), send)
}

// saveBeforeUndo takes a checkpoint of the tree that another is about to replace.
func (g *Guard) saveBeforeUndo(ctx context.Context, peer api.Peer, id string) (api.Checkpoint, error) {
	c, err := g.find(ctx, peer, id)
	if err == nil {
		c, err = g.Checkpoints.Take(ctx, userfs.New(peer.UID), c.Root, Checkpoint{Summary: "vigil undo " + c.ID})
	}
	return api.Checkpoint(c), err
}
