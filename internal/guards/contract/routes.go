package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/store"
	"vigil/internal/support/procs"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// Routes implements [guards.Guard].
func (g *Guard) Routes() []api.Route {
	return []api.Route{
		api.Begin.Route(api.Self, g.begin),
		api.SetContract.Route(api.Person, g.setDefault),
		api.Contracts.Route(api.Anyone, g.list),
	}
}

// Read checks a user's contract, and gives its paths their real names.
func Read(uid uint32, f api.ContractFile) (policy.Contract, error) {
	if !filepath.IsAbs(f.Dir) || !filepath.IsAbs(f.Home) {
		return policy.Contract{}, errors.New("a contract needs the absolute paths of the working folder and of $HOME")
	}
	c, err := config.ParseContract(f.File, f.Text)
	if err != nil {
		return c, err
	}
	if c = c.At(f.Dir, f.Home, time.Now()); c.Expired(time.Now()) {
		return c, fmt.Errorf("%s expired at %s", f.File, c.Expires)
	}
	user := userfs.New(uid)
	for _, files := range [][]string{c.Read, c.Write} {
		for i, file := range files {
			files[i] = resolve(user, file)
		}
	}
	return c, nil
}

// begin has the calling process guarded, under the contract that it brings or else its project's default.
func (g *Guard) begin(ctx context.Context, peer api.Peer, b api.Beginning) (api.Begun, error) {
	begun, nested := api.Begun{Observing: g.parts.Observe}, g.parts.Gate.UnderAgent(peer.PID)
	switch {
	case b.File != "" && nested:
		return begun, errors.New("only a person can set a contract, from their own terminal; this process is under an agent")
	case b.File != "":
		c, err := Read(peer.UID, b.ContractFile)
		if err != nil {
			return begun, err
		}
		begun.Contract = &c
	case !nested && len(store.Kept[graph.Contract](g.parts.Store.User(peer.UID))) > 0:
		begun.Contract = defaultFor(g.parts.Store.User(peer.UID), resolve(userfs.New(peer.UID), b.Dir))
	}
	if err := g.parts.Gate.Enrol(ctx, peer.PID, peer.UID, b.AsCall); err != nil {
		return begun, err
	}
	g.parts.Projects.At(ctx, peer.UID, b.Dir) // declares its sources before the process can read them
	if nested {
		return begun, nil
	}
	edit, withheld := g.parts.Environment(peer.PID, b.Argv)
	begun.Set, begun.Withheld = edit.Set, withheld
	return begun, g.agents.start(peer, begun.Contract)
}

// setDefault sets a project's default contract, or with no file withdraws it.
func (g *Guard) setDefault(_ context.Context, peer api.Peer, f api.ContractFile) (api.None, error) {
	user := g.parts.Store.User(peer.UID)
	f.Dir = resolve(userfs.New(peer.UID), f.Dir)
	if f.File == "" {
		for _, stored := range store.Kept[graph.Contract](user) {
			if stored.ID == f.Dir && filepath.IsAbs(f.Dir) {
				return api.None{}, user.Keep(graph.Contract{ID: f.Dir})
			}
		}
		return api.None{}, fmt.Errorf("%s has no default contract; `vigil contract list` shows those that there are", f.Dir)
	}
	c, err := Read(peer.UID, f)
	if err != nil {
		return api.None{}, err
	}
	c.Until = time.Time{} // it runs from each agent's start
	text, err := json.Marshal(c)
	if err != nil {
		return api.None{}, err
	}
	return api.None{}, user.Keep(graph.Contract{ID: f.Dir, Terms: string(text)})
}

func (g *Guard) list(_ context.Context, peer api.Peer, _ api.None) (all []api.Held, _ error) {
	for _, user := range g.parts.Store.Users() {
		if !peer.Owns(user.UID()) {
			continue
		}
		for _, stored := range store.Kept[graph.Contract](user) {
			if h, err := decode(user.UID(), stored); err == nil && (h.Project != "" || procs.UniqueID(h.PID) == stored.ID) {
				all = append(all, h)
			}
		}
	}
	return all, nil
}
