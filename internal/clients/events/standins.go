package events

import (
	"context"
	"errors"
	"fmt"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/api"
	"vigil/internal/clients/payload"
	"vigil/internal/secrets/standin"
)

// fromHook serves a route for the process that a client started as its hook. One out of scope gets the zero answer.
func fromHook[Request, Answer any](
	r *Receiver, handle func(context.Context, hook.Caller, Request) (Answer, error),
) func(context.Context, api.Peer, Request) (Answer, error) {
	return func(ctx context.Context, peer api.Peer, request Request) (none Answer, _ error) {
		caller, inScope := r.Callers.Caller(ctx, peer.PID, peer.UID)
		if !inScope {
			return none, nil
		}
		r.Projects.At(ctx, caller.UID, caller.Cwd)
		return handle(ctx, caller, request)
	}
}

// eventIn returns an event of a conversation.
func eventIn(c api.Conversation, names ...string) (toolcall.Event, error) {
	for _, name := range append(names, c.Client, c.Session, c.Subagent, c.Cwd) {
		if len(name) > api.MaxName {
			return toolcall.Event{}, fmt.Errorf("an id or name in the request is longer than %d bytes", api.MaxName)
		}
	}
	return toolcall.Event{Client: c.Client, Session: c.Session, Subagent: c.Subagent, Cwd: c.Cwd}, nil
}

// Mask puts stand-ins into texts that are about to reach the model.
func (r *Receiver) Mask(ctx context.Context, caller hook.Caller, m api.Masking) (api.Masked, error) {
	return r.mask(ctx, caller, m, false)
}

// maskKnown masks for an adapter. One that a call started is given its texts back: the call's own output is masked.
func (r *Receiver) maskKnown(ctx context.Context, peer api.Peer, m api.Masking) (api.Masked, error) {
	caller, _ := r.Adapter(ctx, peer)
	masked, err := r.mask(ctx, caller, m, true)
	if errors.Is(err, hook.ErrNotTheClient) {
		return api.Masked{}, nil
	}
	return masked, err
}

// isClean reports whether an adapter's event has texts for the model, none of which needs a stand-in.
func (r *Receiver) isClean(ctx context.Context, caller hook.Caller, e api.Event) bool {
	if len(e.Shown) == 0 {
		return false
	}
	m := api.Masking{Conversation: api.Conversation{Client: e.Client, Session: e.Session}, Texts: e.Shown, NoNote: true}
	masked, err := r.mask(ctx, caller, m, true)
	return err == nil && masked.Texts == nil
}

func (r *Receiver) mask(ctx context.Context, caller hook.Caller, m api.Masking, reported bool) (masked api.Masked, _ error) {
	event, err := eventIn(m.Conversation)
	if err != nil {
		return masked, err
	}
	event.Typed = m.Prompt && len(m.Texts) > 0 && payload.IsTyped(m.Texts[0])
	masked.Texts, masked.Note, err = r.Engine.StandIns().Mask(ctx, caller, event, hook.Shown{Texts: m.Texts, Reported: reported, NoNote: m.NoNote})
	return masked, err
}

// maskRequest masks the prompts and mentioned files of a conversation, for a client whose hooks see each request to its model.
func (r *Receiver) maskRequest(ctx context.Context, caller hook.Caller, event payload.Event, texts []string) (stdout []byte) {
	// The only error is for a client inside a call, whose own output is masked.
	masked, _, _ := r.Engine.StandIns().Mask(ctx, caller, event.Event, hook.Shown{Texts: texts, NoNote: true})
	if masked == nil {
		return nil
	}
	return event.SendInstead(masked, "\n\n"+standin.Note)
}

// Restore puts secrets back into a tool call.
func (r *Receiver) Restore(ctx context.Context, caller hook.Caller, call api.Restoring) (restored api.Restored, _ error) {
	event, err := eventIn(call.Conversation, call.ToolUseID, call.Tool)
	if err != nil {
		return restored, err
	}
	if event.Moment, event.ToolUseID, event.Tool = toolcall.BeforeTool, call.ToolUseID, call.Tool; call.Tool == "" {
		return restored, errors.New("the request names no tool")
	}
	if event.Input, err = toolcall.ParseInput(call.Input); err != nil {
		return restored, nil //nolint:nilerr // the hook denies it, and records why
	}
	restored.Input, restored.Refusal, err = r.Engine.StandIns().Restore(ctx, caller, event)
	return restored, err
}

// Mention makes a masked copy of a file that a prompt mentions, if it holds a secret.
func (r *Receiver) Mention(ctx context.Context, caller hook.Caller, m api.Mentioning) (api.Mentioned, error) {
	event, err := eventIn(m.Conversation, m.Path)
	if err != nil {
		return api.Mentioned{}, err
	}
	text, note, masked, err := r.Engine.StandIns().MaskFile(ctx, caller, event, m.Path)
	if !masked {
		return api.Mentioned{}, err
	}
	path, err := r.Copies.put(caller.UID, m.Path, text)
	return api.Mentioned{Path: path, Note: note}, err
}
