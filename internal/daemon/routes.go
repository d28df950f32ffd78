package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/clients"
	"vigil/internal/secrets/ledger"
	"vigil/policy"
)

// routes is all that the socket serves, and who may use it.
func (d *daemon) routes() []api.Route {
	routes := []api.Route{
		api.HookRoute(api.Anyone, d.hook),
		api.Status.Route(api.Anyone, d.status),
		api.Log.Route(api.Anyone, d.log),
		api.Why.Route(api.Anyone, d.showDecision),
		api.Secrets.Route(api.Anyone, d.secrets),
		api.Approvals.Route(api.Anyone, d.approvals),
		api.Approve.Route(api.Person, d.approve),
		api.Revoke.Route(api.Person, d.revoke),
		api.Forget.Route(api.Person, d.forget),
		api.Review.Route(api.Person, d.review),
		api.Adopt.Route(api.Person, d.adopt),
	}
	for _, p := range d.parts {
		routes = append(routes, p.routes...)
	}
	return routes
}

func (d *daemon) hook(ctx context.Context, peer api.Peer, payload []byte) []byte {
	caller, inScope := d.guard.Caller(ctx, peer.PID, peer.UID)
	// A process that has ended is under no agent, and its socket may be anybody's by now.
	caller.Genuine = caller.Genuine && peer.Alive()
	if !inScope {
		if event, err := clients.Parse(payload); err != nil {
			return clients.Refuse(event, err)
		}
		return nil
	}
	d.projects.At(ctx, caller.UID, caller.Cwd) // declares its sources before any call can read them
	return d.hooks.Handle(ctx, caller, payload)
}

func (d *daemon) tighten(uid uint32, cwd, tool string) hook.Tightening {
	p := d.projects.At(context.Background(), uid, cwd)
	return hook.Tightening{File: p.File, Ask: p.Tools.Ask.Match(tool), Deny: p.Tools.Deny.Match(tool), Send: p.Tools.Send.Match(tool)}
}

func (d *daemon) enrol(ctx context.Context, peer api.Peer, e api.Enrolment) (api.State, error) {
	if err := d.guard.Enrol(ctx, peer.PID, e.AsCall); err != nil {
		return api.State{}, err
	}
	d.projects.At(ctx, peer.UID, e.Cwd)
	return d.status(ctx, peer, api.None{})
}

func (d *daemon) log(ctx context.Context, peer api.Peer, span api.LogRange, send func(api.Decision) error) error {
	var live <-chan graph.Decision
	if span.Follow {
		live = d.memory.Follow(ctx, peer.UID) // first, so that none falls between
	}
	past, err := d.memory.Decisions(ctx, peer.UID, span.Last)
	sent := map[uint32]int64{}
	for _, decision := range past {
		if err := send(api.Decision(decision)); err != nil {
			return err
		}
		sent[decision.UID] = max(sent[decision.UID], decision.Seq)
	}
	if !span.Follow {
		if err != nil {
			return fmt.Errorf("older decisions are missing: %w", err)
		}
		return nil
	}
	for decision := range live {
		if decision.Seq <= sent[decision.UID] {
			continue
		}
		if err := send(api.Decision(decision)); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return errors.New("the daemon has stopped")
	}
	return errors.New("decisions came faster than they were read; `vigil log` has them all")
}

func (d *daemon) why(ctx context.Context, peer api.Peer, id string) (graph.Decision, error) {
	decision, err := d.memory.Decision(ctx, peer.UID, id)
	if errors.Is(err, graph.ErrNotFound) {
		err = fmt.Errorf("you have no decision %q; `vigil log` lists them", id)
	}
	return decision, err
}

func (d *daemon) showDecision(ctx context.Context, peer api.Peer, id string) (api.Decision, error) {
	decision, err := d.why(ctx, peer, id)
	return api.Decision(decision), err
}

func (d *daemon) secrets(_ context.Context, peer api.Peer, _ api.None) (all []api.Protected, _ error) {
	for _, uid := range d.ownedBy(peer) {
		if listing := d.ledger.List(uid); len(listing.Sources)+len(listing.Derived) > 0 {
			all = append(all, api.Protected{
				UID:     uid,
				Sources: api.ConvertAll(listing.Sources, func(s ledger.ListedSource) api.Source { return api.Source(s) }),
				Derived: api.ConvertAll(listing.Derived, func(f ledger.DerivedFile) api.DerivedFile { return api.DerivedFile(f) }),
			})
		}
	}
	return all, nil
}

func (d *daemon) approvals(_ context.Context, peer api.Peer, _ api.None) ([]api.Approval, error) {
	return api.ConvertAll(d.memory.Approvals(peer.UID), func(a graph.Approval) api.Approval { return api.Approval(a) }), nil
}

func (d *daemon) approve(ctx context.Context, peer api.Peer, grant api.Grant) (api.Approval, error) {
	decision, err := d.why(ctx, peer, grant.Decision)
	switch {
	case err != nil:
		return api.Approval{}, err
	case decision.Verdict == policy.Allow:
		return api.Approval{}, fmt.Errorf("%s was allowed, so there is nothing to approve", decision.ID)
	case len(decision.Sources) == 0:
		return api.Approval{}, fmt.Errorf("%s is not about where a secret belongs, so an approval would change nothing; see `vigil why %[1]s`", decision.ID)
	case decision.To.Name() == "":
		return api.Approval{}, fmt.Errorf("%s has no known destination to approve; see `vigil why %[1]s`", decision.ID)
	}
	approval := graph.Approval{UID: decision.UID, Host: decision.To.Name(), Sources: decision.Sources, Decision: decision.ID, Once: grant.Once || policy.IsExact(decision.Sources)}
	if grant.For != 0 {
		approval.Until = time.Now().Add(grant.For).Round(0)
	}
	defer d.guard.Reconsider()
	if approval, err = d.memory.Approve(ctx, approval); err == nil {
		d.Log.Info("approved", "approval", approval.ID, "decision", decision.ID, "by", peer.UID)
	}
	return api.Approval(approval), err
}

func (d *daemon) revoke(ctx context.Context, peer api.Peer, id string) (api.Approval, error) {
	defer d.guard.Reconsider()
	approval, err := d.memory.Revoke(ctx, peer.UID, id)
	if errors.Is(err, graph.ErrNotFound) {
		err = fmt.Errorf("you have no approval %q; `vigil approvals` lists them", id)
	} else if err == nil {
		d.Log.Info("revoked", "approval", approval.ID, "by", peer.UID)
	}
	return api.Approval(approval), err
}

func (d *daemon) forget(ctx context.Context, peer api.Peer, path string) (api.None, error) {
	defer d.guard.Reconsider()
	return api.None{}, d.ledger.Forget(ctx, peer.UID, path)
}

func (d *daemon) review(ctx context.Context, peer api.Peer, path string) (api.Adoption, error) {
	adoption, err := d.ledger.Review(ctx, peer.UID, path)
	return wireAdoption(adoption), err
}

func (d *daemon) adopt(ctx context.Context, peer api.Peer, request api.Adopting) (api.Adoption, error) {
	defer d.guard.Reconsider()
	adoption, err := d.ledger.Adopt(ctx, peer.UID, request.Path, request.Version)
	if err == nil {
		d.Log.Info("adopted", "path", adoption.Path, "by", peer.UID)
	}
	return wireAdoption(adoption), err
}

func wireAdoption(a ledger.Adoption) api.Adoption {
	files := api.ConvertAll(a.Files, func(f ledger.AdoptedFile) api.AdoptedFile {
		secrets := api.ConvertAll(f.Secrets, func(s ledger.AdoptedSecret) api.AdoptedSecret { return api.AdoptedSecret(s) })
		return api.AdoptedFile{Path: f.Path, Hosts: f.Hosts, Secrets: secrets, Settings: f.Settings}
	})
	return api.Adoption{Path: a.Path, Files: files, Code: a.Code, CodeCount: a.CodeCount, Derived: a.Derived, Version: a.Version}
}

// ownedBy lists the known users whose data the peer may see and change.
func (d *daemon) ownedBy(peer api.Peer) (uids []uint32) {
	for _, u := range d.memory.Users() {
		if peer.Owns(u.UID()) {
			uids = append(uids, u.UID())
		}
	}
	return uids
}
