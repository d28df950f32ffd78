// Package events is the daemon's end of the hooks and the adapters. It finds out who is speaking, and hands what they
// report to the hook engine.
package events

import (
	"context"

	"vigil/correlate/hook"
	"vigil/internal/api"
	"vigil/internal/clients/payload"
	"vigil/internal/config"
)

// Callers knows which agent a process speaks for.
type Callers interface {
	Caller(ctx context.Context, pid int, uid uint32) (caller hook.Caller, inScope bool)
	Adapter(ctx context.Context, pid int, uid uint32) (caller hook.Caller, hooked bool)
}

// Receiver takes the events of hooks and adapters.
type Receiver struct {
	Callers  Callers
	Engine   *hook.Engine
	Projects *config.Projects
	// AdapterProgram is the path of the installed vigil command, the only adapter that can speak for an agent.
	AdapterProgram string
	Observe        bool
}

// Routes returns the routes that it serves.
func (r *Receiver) Routes() []api.Route {
	return []api.Route{
		api.HookRoute(api.Anyone, r.hook),
		api.Judge.Route(api.Self, r.Judge).Large(),
		api.Check.Route(api.Self, r.check).Large(),
	}
}

func (r *Receiver) hook(ctx context.Context, peer api.Peer, input []byte) []byte {
	caller, inScope := r.Callers.Caller(ctx, peer.PID, peer.UID)
	// A process that has ended is under no agent, and its socket may be anybody's by now.
	caller.Genuine = caller.Genuine && peer.Alive()
	if !inScope {
		if event, err := payload.Parse(input); err != nil {
			return payload.Refuse(event, err)
		}
		return nil
	}
	r.Projects.At(ctx, caller.UID, caller.Cwd) // declares its sources before any call can read them
	return r.Engine.Handle(ctx, caller, input)
}
