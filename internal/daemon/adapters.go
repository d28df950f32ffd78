package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/api"
	"vigil/policy"
)

// maxName bounds the ids and names in an adapter's request, which are stored.
const maxName = 4096

func (d *daemon) adaptersPart() part {
	return part{routes: append(d.mcpRoutes(),
		api.Judge.Route(api.Self, d.judge).Large(),
	)}
}

// adapter says on whose behalf an adapter speaks, and whether that agent has VIGIL's hooks.
func (d *daemon) adapter(ctx context.Context, peer api.Peer) (caller hook.Caller, hooked bool) {
	caller, hooked = d.guard.Adapter(ctx, peer.PID, peer.UID)
	if caller.Genuine && caller.Agent != 0 { // a client starts other people's servers the same way
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", peer.PID)) // one that has ended is not ours
		caller.Genuine = strings.TrimSuffix(program, " (deleted)") == d.program("vigil")
	}
	return caller, hooked
}

func (d *daemon) judge(ctx context.Context, peer api.Peer, e api.Event) (api.Reply, error) {
	event, unreadable, err := eventOf(e)
	if err != nil {
		return api.Reply{}, err
	}
	caller, hooked := d.adapter(ctx, peer)
	if hooked && e.Hooked {
		return api.Reply{}, nil
	}
	if unreadable != nil && event.Moment == toolcall.BeforeTool {
		decision := d.hooks.Refuse(caller, event, unreadable)
		if d.Observe {
			return api.Reply{}, nil
		}
		return api.Reply{Verdict: policy.Deny, Reason: "VIGIL denied this call. " + decision.Reason, Decision: decision.ID}, nil
	}
	d.projects.At(ctx, caller.UID, caller.Cwd)
	judged, decision := d.hooks.Judge(ctx, caller, event)
	reply := api.Reply{Verdict: judged.Verdict, Reason: judged.Reason, Input: string(judged.Input), Context: judged.Context}
	if decision != nil {
		reply.Decision = decision.ID
	}
	if reply.Verdict == policy.Ask && !e.CanAsk {
		reply = api.Reply{Verdict: policy.Deny, Reason: reply.Reason + " The call was refused, because this client cannot ask.", Decision: reply.Decision}
	}
	return reply, nil
}

var moments = map[api.Moment]toolcall.Moment{
	api.SessionStart: toolcall.SessionStart, api.Prompt: toolcall.Prompt, api.BeforeTool: toolcall.BeforeTool, api.AfterTool: toolcall.AfterTool,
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
	if max(len(e.Client), len(e.Session), len(e.Cwd), len(e.ToolUseID), len(e.Tool)) > maxName {
		return event, nil, fmt.Errorf("an id or name in the event is longer than %d bytes", maxName)
	}
	event = toolcall.Event{
		Moment: moment, Client: e.Client, Session: e.Session, Cwd: e.Cwd, ToolUseID: e.ToolUseID, Tool: e.Tool,
		CanAsk: e.CanAsk, Text: e.Text, Typed: e.Typed, Failed: e.Failed,
	}
	if event.Input, unreadable = toolcall.ParseInput([]byte(e.Input)); unreadable != nil {
		event.Input = toolcall.Input{}
	}
	return event, unreadable, nil
}
