package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/api"
	"vigil/internal/support/procs"
	"vigil/policy"
)

// Adapter says on whose behalf an adapter speaks, and whether that agent has VIGIL's hooks.
func (r *Receiver) Adapter(ctx context.Context, peer api.Peer) (caller hook.Caller, hooked bool) {
	caller, hooked = r.Callers.Adapter(ctx, peer.PID, peer.UID)
	if caller.Genuine && caller.Agent != 0 { // a client starts other people's servers the same way
		caller.Genuine = procs.Exe(peer.PID) == r.AdapterProgram
	}
	return caller, hooked
}

// Judge has the engine rule on an adapter's event.
func (r *Receiver) Judge(ctx context.Context, peer api.Peer, e api.Event) (api.Reply, error) {
	event, unreadable, err := eventOf(e)
	if err != nil {
		return api.Reply{}, err
	}
	caller, hooked := r.Adapter(ctx, peer)
	if hooked && e.Hooked {
		return api.Reply{ShownIsClean: r.isClean(ctx, caller, e)}, nil
	}
	if unreadable != nil && event.Moment == toolcall.BeforeTool {
		decision := r.Engine.Refuse(caller, event, unreadable)
		if r.Observe {
			return api.Reply{}, nil
		}
		return api.Reply{Verdict: policy.Deny, Reason: "VIGIL denied this call. " + decision.Reason, Decision: decision.ID}, nil
	}
	r.Projects.At(ctx, caller.UID, caller.Cwd)
	judged, decision := r.judge(ctx, caller, event)
	reply := api.Reply{Verdict: judged.Verdict, Reason: judged.Reason, Input: string(judged.Input), Context: judged.Context}
	reply.ShownIsClean = r.isClean(ctx, caller, e) // after the event, whose secrets are known now
	if decision != nil {
		reply.Decision = decision.ID
	}
	if reply.Verdict == policy.Ask && !e.CanAsk {
		reason := reply.Reason + " The call was refused, because this client cannot ask."
		reply = api.Reply{Verdict: policy.Deny, Reason: reason, Decision: reply.Decision}
	}
	return reply, nil
}

// check says how a planned call would be judged, and records nothing.
func (r *Receiver) check(ctx context.Context, peer api.Peer, e api.Event) (api.Forecast, error) {
	e.Moment = api.BeforeTool
	event, unreadable, err := eventOf(e)
	if err = cmp.Or(err, unreadable); err != nil {
		return api.Forecast{}, err
	}
	caller, _ := r.Adapter(ctx, peer)
	ruling := r.Engine.Check(ctx, caller, event)
	return api.Forecast{Verdict: cmp.Or(ruling.Verdict, policy.Allow), Rule: ruling.Rule, Reason: ruling.Reason}, nil
}

var moments = map[api.Moment]toolcall.Moment{
	api.SessionStart: toolcall.SessionStart, api.Prompt: toolcall.Prompt,
	api.BeforeTool: toolcall.BeforeTool, api.AfterTool: toolcall.AfterTool,
}

// eventOf checks what an adapter sent. An input that cannot be read is the model's
// fault and not the adapter's, so it is told apart.
func eventOf(e api.Event) (event toolcall.Event, unreadable, err error) {
	moment, known := moments[e.Moment]
	if !known {
		return event, nil, fmt.Errorf("an adapter has no moment %d", e.Moment)
	}
	if aboutTool := moment == toolcall.BeforeTool || moment == toolcall.AfterTool; aboutTool && e.Tool == "" {
		return event, nil, errors.New("the event names no tool")
	}
	if max(len(e.Client), len(e.Session), len(e.Cwd), len(e.ToolUseID), len(e.Tool)) > api.MaxName {
		return event, nil, fmt.Errorf("an id or name in the event is longer than %d bytes", api.MaxName)
	}
	event = toolcall.Event{
		Moment: moment, Client: e.Client, Session: e.Session, Cwd: e.Cwd, ToolUseID: e.ToolUseID, Tool: e.Tool,
		CanAsk: e.CanAsk, ForCall: e.ForCall, Text: e.Text, Typed: e.Typed, Failed: e.Failed,
	}
	if event.Input, unreadable = toolcall.ParseInput([]byte(e.Input)); unreadable != nil {
		event.Input = toolcall.Input{}
	}
	return event, unreadable, nil
}
