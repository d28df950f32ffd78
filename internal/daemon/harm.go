package daemon

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"vigil/correlate"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/guards/damage"
	"vigil/internal/store"
	"vigil/internal/support/health"
)

const maxCanaries = 64

func (d *daemon) harmPart() part {
	u := d.newUndoer()
	return part{
		routes: append(u.routes(), api.Thaw.Route(api.Person, d.thaw), api.Canaries.Route(api.Person, d.canaries)),
		configure: func(c config.Config) (err error) {
			watch := correlate.Harm{Before: u.before}
			if u.off.Store(c.Harm.NoCheckpoints); !c.Harm.NoFreezing {
				watch.Judge, err = damage.NewJudge(c.Harm.Disposable, func(uid uint32, file string) bool {
					return slices.Contains(store.Kept[graph.Canary](d.memory.User(uid)), graph.Canary{Path: file})
				})
			}
			d.guard.WatchHarm(&watch)
			return err
		},
		warnings: func(peer api.Peer) (warnings []health.Warning) {
			for _, frozen := range d.frozen(peer) {
				warnings = append(warnings, health.Warning{Code: health.CallFrozen, Text: fmt.Sprintf(
					"A call looks like mass destruction, and waits for `vigil resume %[1]s` or `vigil kill %[1]s`: %s", handleOf(frozen.Call), frozen.Call.Summary)})
			}
			return append(warnings, u.warnings(peer)...)
		},
	}
}

func handleOf(call graph.Call) string {
	if call.ToolUseID != "" {
		return call.ToolUseID
	}
	return call.ID
}

func (d *daemon) frozen(peer api.Peer) []correlate.Frozen {
	return slices.DeleteFunc(d.guard.Frozen(), func(f correlate.Frozen) bool { return !peer.Owns(f.UID) })
}

// callOf returns the call that a decision is about, or the id itself if it is no decision's.
func (d *daemon) callOf(ctx context.Context, peer api.Peer, id string) string {
	if decision, err := d.memory.Decision(ctx, peer.UID, id); err == nil && decision.Call != "" {
		return decision.Call
	}
	return id
}

func (d *daemon) thaw(ctx context.Context, peer api.Peer, t api.Thawing) (api.Thawed, error) {
	frozen := d.frozen(peer)
	if t.Call != "" {
		call := d.callOf(ctx, peer, t.Call)
		frozen = slices.DeleteFunc(frozen, func(f correlate.Frozen) bool { return f.Call.ID != call && f.Call.ToolUseID != call })
	}
	if len(frozen) == 0 {
		return api.Thawed{}, errors.New("no such call is frozen; `vigil status` lists those that are")
	}
	if len(frozen) > 1 {
		var handles []string
		for _, f := range frozen {
			handles = append(handles, handleOf(f.Call))
		}
		return api.Thawed{}, fmt.Errorf("several calls are frozen; name one of %s", strings.Join(handles, ", "))
	}
	processes, err := d.guard.Thaw(frozen[0].UID, frozen[0].Call.ID, t.Kill)
	return api.Thawed{Summary: frozen[0].Call.Summary, Processes: processes}, err
}

func (d *daemon) canaries(_ context.Context, peer api.Peer, change api.CanaryChange) (paths []string, err error) {
	user := d.memory.User(peer.UID)
	if len(store.Kept[graph.Canary](user))+len(change.Add) > maxCanaries {
		return nil, fmt.Errorf("a user can have %d canaries; `vigil canary --remove` takes them away", maxCanaries)
	}
	var facts []graph.Fact
	for i, path := range slices.Concat(change.Add, change.Remove) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("%q is not an absolute path", path)
		}
		facts = append(facts, graph.Canary{Path: filepath.Clean(path), Dropped: i >= len(change.Add)})
	}
	err = user.Keep(facts...)
	for _, canary := range store.Kept[graph.Canary](user) {
		paths = append(paths, canary.Path)
	}
	return paths, err
}
