package events

import (
	"context"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/correlate/questions"
	"vigil/graph"
	"vigil/internal/api"
)

// patienceKey is where the context of a request holds its hook's questions.Patience.
type patienceKey struct{}

// patientHook is hook, for one that can wait for a person.
func (r *Receiver) patientHook(ctx context.Context, peer api.Peer, input []byte, keepWaiting func() error) []byte {
	return r.hook(context.WithValue(ctx, patienceKey{}, questions.Patience(keepWaiting)), peer, input)
}

// judge has the engine rule on an event, and a person where the engine would ask and the client cannot.
func (r *Receiver) judge(ctx context.Context, caller hook.Caller, event toolcall.Event) (toolcall.Reply, *graph.Decision) {
	if r.Proposals == nil {
		return r.Engine.Judge(ctx, caller, event)
	}
	patience, _ := ctx.Value(patienceKey{}).(questions.Patience)
	return r.Proposals.Judge(ctx, caller, event, patience)
}
