package deps

import (
	"context"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/guards"
	"vigil/internal/net/hosts"
	"vigil/internal/store"
)

// Guard reports what install scripts have been seen to do. It rules on no call.
type Guard struct {
	guards.Base
	Store *store.Store
	Graph *graph.Graph
}

// Routes implements [guards.Guard].
func (g Guard) Routes() []api.Route {
	return []api.Route{api.InstallScripts.Route(api.Anyone, g.scripts)}
}

func (g Guard) scripts(ctx context.Context, peer api.Peer, _ api.None) ([]api.Script, error) {
	ctx, cancel := g.Store.CaughtUp(ctx)
	defer cancel()
	runs, err := g.Graph.ScriptRuns(ctx, peer.UID)
	user, secret := g.Store.User(peer.UID), map[string]bool{}
	for _, source := range user.Sources() {
		secret[source.ID] = true
	}
	for _, file := range user.Files() {
		secret[file.Path] = secret[file.Path] || file.Source || len(file.Derived) > 0
	}
	scripts := Scripts(runs, func(path string) bool { return secret[path] }, func(host string) bool { return !hosts.IsOwn(host) })
	return api.ConvertAll(scripts, func(s Script) api.Script { return api.Script(s) }), err
}
