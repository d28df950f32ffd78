package backend

import (
	"context"
	"fmt"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/store"
	"vigil/policy"
)

// blockStop makes a stop's denial lasting, in the project of its sources, or else everywhere.
func (d *Decisions) blockStop(ctx context.Context, peer api.Peer, id string) (blocked api.BlockedHost, _ error) {
	stop, err := d.Find(ctx, peer, id)
	switch {
	case err != nil:
		return blocked, err
	case stop.Verdict == policy.Allow || len(stop.Sources) == 0 || policy.IsExact(stop.Sources):
		return blocked, fmt.Errorf("%s is no stop at a host that you would be asked about; see `vigil why %[1]s`", stop.ID)
	}
	project, _ := d.projectOf(stop, graph.Approval{})
	asked := policy.Asked{Answer: policy.AnswerAlwaysBlocked, Place: placeOf(peer)}
	err = d.Questions.Settle(stop.UID, stop.ID, asked, func() (err error) {
		blocked, err = d.block(stop, project)
		return err
	})
	return blocked, err
}

func (d *Decisions) block(stop graph.Decision, project policy.Project) (api.BlockedHost, error) {
	host := hostToBlock(stop.To)
	if host == "" {
		return api.BlockedHost{}, fmt.Errorf("%s has no known destination to block; see `vigil why %[1]s`", stop.ID)
	}
	block, err := store.Blocks{User: d.Store.User(stop.UID)}.Add(graph.Block{Host: host, Project: project, Decision: stop.ID})
	return blockedHost(stop.UID, block), err
}

func (d *Decisions) blocks(_ context.Context, peer api.Peer, _ api.None) (all []api.BlockedHost, _ error) {
	for _, uid := range OwnedBy(d.Store, peer) {
		for _, block := range (store.Blocks{User: d.Store.User(uid)}).All() {
			all = append(all, blockedHost(uid, block))
		}
	}
	return all, nil
}

func (d *Decisions) unblock(_ context.Context, peer api.Peer, name string) (all []api.BlockedHost, _ error) {
	for _, uid := range OwnedBy(d.Store, peer) {
		removed, err := store.Blocks{User: d.Store.User(uid)}.Remove(name)
		if err != nil {
			return nil, err
		}
		for _, block := range removed {
			all = append(all, blockedHost(uid, block))
		}
	}
	return all, nil
}

func blockedHost(uid uint32, b graph.Block) api.BlockedHost {
	return api.BlockedHost{ID: b.ID, UID: uid, Host: b.Host, Project: b.Project.Root, Decision: b.Decision, Time: b.Time}
}
