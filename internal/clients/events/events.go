// Package events is the daemon's end of the hooks and the adapters. It finds out who is speaking, and hands what they
// report to the hook engine.
package events

import (
	"context"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/correlate/questions"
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
	// Copies holds the masked copies of mentioned files.
	Copies Copies
	// Proposals, if set, asks a person where the client cannot.
	Proposals *questions.Proposals

	dialogue payload.Dialogue
}

// Routes returns the routes that it serves.
func (r *Receiver) Routes() []api.Route {
	return []api.Route{
		api.HookRoute(api.Anyone, r.hook),
		api.PatientHookRoute(r.patientHook),
		api.Judge.Route(api.Self, r.Judge).Large(),
		api.Check.Route(api.Self, r.check).Large(),
		api.Mask.Route(api.Self, fromHook(r, r.Mask)).Large(),
		api.Restore.Route(api.Self, fromHook(r, r.Restore)).Large(),
		api.Mention.Route(api.Self, fromHook(r, r.Mention)),
		api.MaskKnown.Route(api.Self, r.maskKnown).Large(),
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
	return r.Answer(ctx, caller, input)
}

// Answer has the engine judge a hook's input, and returns what the hook should print.
func (r *Receiver) Answer(ctx context.Context, caller hook.Caller, input []byte) (stdout []byte) {
	event, err := payload.Parse(input)
	if texts := event.ToModel(); err == nil && texts != nil {
		return r.maskRequest(ctx, caller, event, texts)
	} else if err == nil {
		from := payload.Speaker{UID: caller.UID, Agent: caller.Agent, Genuine: caller.Genuine}
		return r.dialogue.Answer(from, event, func(part toolcall.Event) toolcall.Reply {
			reply, _ := r.judge(ctx, caller, part)
			return reply
		})
	}
	if event.MayBeCall() {
		r.Engine.Refuse(caller, event.Event, err)
	}
	if r.Observe {
		return nil
	}
	return payload.Refuse(event, err)
}
