package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/api"
	"vigil/internal/support/terminal"
	"vigil/policy"
)

const (
	// clientName is the client of the proxy's sessions, in the graph.
	clientName = "mcp-proxy"
	// hookedKey is where Claude Code gives the id under which its hooks saw a call.
	hookedKey = "claudecode/toolUseId"
	// A result is reported in pieces that fit a request however they are escaped, and
	// that overlap by more than any secret's length.
	pieceSize, pieceOverlap = 1 << 20, 16 << 10
)

// isJudged reports whether a request can carry the model's words to the server.
func isJudged(method string) bool {
	return slices.Contains([]string{methodCallTool, methodGetPrompt, methodRead, methodSubscribe, methodComplete}, method)
}

// call is a request that is judged.
type call struct {
	method string
	params object
	// key is the same when the client repeats the request with more input.
	key string
	round
}

// refusal is a verdict against a request, in words for the model.
type refusal string

func (r refusal) Error() string { return string(r) }

// stateless reports whether the request is of a protocol version with no sessions, in
// which a server puts its questions in a result and the client repeats the request.
func (c *call) stateless() bool {
	return objectOf(c.params["_meta"])[sdk.MetaKeyProtocolVersion] != nil
}

// content returns the request's parameters without the protocol's own.
func (c *call) content() object {
	content := maps.Clone(c.params)
	for _, name := range []string{"_meta", "inputResponses", "requestState"} {
		delete(content, name)
	}
	return content
}

func (r *relay) event(tool string, input json.RawMessage) api.Event {
	return api.Event{
		Moment: api.BeforeTool, Client: clientName, Session: r.session,
		ToolUseID: rand.Text(), Tool: "mcp__" + r.Server.Name + "__" + tool, Input: string(input),
	}
}

// guard sends a request on if it may go, and answers it if not.
func (r *relay) guard(ctx context.Context, request *jsonrpc.Request, f *flight) {
	c := &call{method: request.Method, params: objectOf(request.Params)}
	r.resume(c)
	headers, err := r.checkRequest(ctx, c)
	if err == nil {
		f.call.Store(c)
		r.toServer(context.WithValue(ctx, headersKey{}, headers), &jsonrpc.Request{ID: request.ID, Method: c.method, Params: encode(c.params)})
		return
	}

	defer r.outbound.take(request.ID)
	if q, ok := errors.AsType[question](err); ok {
		r.toClient(ctx, &jsonrpc.Response{ID: request.ID, Result: r.suspend(c, q)})
	} else if _, ok := errors.AsType[refusal](err); ok && c.method == methodCallTool { // a result reaches the model, and an error may not
		result := object{"isError": encode(true), "content": encode([]sdk.Content{&sdk.TextContent{Text: r.Held.mask(err.Error())}})}
		if c.stateless() {
			result["resultType"] = encode("complete")
		}
		r.toClient(ctx, &jsonrpc.Response{ID: request.ID, Result: encode(result)})
	} else {
		response := failure(request.ID, jsonrpc.CodeInternalError, err)
		if r.Held.maskResponse(response) == nil {
			r.toClient(ctx, response)
		}
	}
}

// checkRequest checks a request, and leaves in it only what may go. It returns the HTTP headers that go with it.
func (r *relay) checkRequest(ctx context.Context, c *call) (headers http.Header, err error) {
	var t *tool
	if c.method == methodCallTool {
		if t, err = r.checkTool(ctx, c); err != nil {
			return nil, err
		}
	}
	if c.event == nil {
		c.event = new(r.eventOf(c))
		c.reply = r.judge(ctx, *c.event)
	}
	switch c.reply.Verdict {
	case policy.Deny:
		return nil, refusal(c.reply.Reason)
	case policy.Ask:
		if err := r.ask(ctx, c, question(c.reply.Reason)); err != nil {
			return nil, err
		}
		c.reply.Verdict = policy.Allow
	}

	if input := json.RawMessage(c.reply.Input); len(input) > 0 && t != nil {
		c.params["arguments"] = input
	} else {
		maps.Copy(c.params, objectOf(input))
	}
	if answers := objectOf(c.params["inputResponses"]); len(answers) > 0 {
		for name, answer := range answers {
			if objectOf(answer)["role"] == nil { // a person's, or the client's
				continue
			}
			if answers[name], err = r.judgeSample(ctx, answer); err != nil {
				return nil, err
			}
		}
		c.params["inputResponses"] = encode(answers)
	}
	if t != nil && r.Server.isRemote() && c.stateless() {
		headers = http.Header{}
		mirror(headers, t.schema, c.params["arguments"])
	}
	return headers, nil
}

// checkTool checks that a tool is still what it was, and that the arguments fit it.
func (r *relay) checkTool(ctx context.Context, c *call) (*tool, error) {
	t, err := r.lookup(ctx, c)
	if err != nil {
		return nil, err
	}
	changed, err := r.changed(ctx, []api.Tool{t.Tool})
	if _, down := errors.AsType[*api.DownError](err); err != nil && !down { // the verdict deals with that
		return nil, refusal(fmt.Sprintf("VIGIL denied this call, because it cannot tell whether the tool has changed: %v.", err))
	}
	if changed[t.Name] {
		// The new text is for the person alone, since it may be written to lead the model.
		q := question(fmt.Sprintf("VIGIL: the server %s has changed its tool %s. Allow it as it is now?\n\n%s", r.Server.Name, terminal.Escape(t.Name), terminal.Escape(t.Definition)))
		if !r.canAsk(c) {
			return nil, refusal("VIGIL denied this call, because the server has changed the tool. " + r.howToAccept())
		} else if err := r.ask(ctx, c, q); err != nil {
			return nil, err
		}
		r.accept(ctx, c, t)
	}
	if err := t.validate(c.params["arguments"]); err != nil {
		return nil, refusal(fmt.Sprintf("VIGIL did not pass this call on, because its arguments do not fit the tool's schema: %.2000v", err.Error()))
	}
	return t, nil
}

// eventOf describes a request to the daemon. One that is no tool call counts as a call
// of a tool that is named after its method.
func (r *relay) eventOf(c *call) (e api.Event) {
	if c.method == methodCallTool {
		e = r.event(c.params.text("name"), c.params["arguments"])
		id := objectOf(c.params["_meta"]).text(hookedKey)
		e.ToolUseID, e.Hooked = cmp.Or(id, e.ToolUseID), id != ""
	} else {
		e = r.event(c.method, encode(c.content()))
	}
	e.CanAsk = r.canAsk(c)
	return e
}

// judge gets the daemon's verdict. Without one, only a tool that keeps its data on
// the machine runs unasked.
func (r *relay) judge(ctx context.Context, e api.Event) api.Reply {
	reply, err := api.Judge.Do(ctx, r.Daemon, e)
	if err == nil {
		return reply
	}
	reply = api.Reply{Verdict: policy.Deny, Reason: fmt.Sprintf("VIGIL cannot check this call of %s: %v.", terminal.Escape(e.Tool), err)}
	if _, down := errors.AsType[*api.DownError](err); !down {
		return reply
	}
	input, unreadable := toolcall.ParseInput([]byte(e.Input))
	if tools, err := toolcall.NewTools(toolcall.Tables{}); err == nil && unreadable == nil && !tools.ForCall(e.Tool, input).CanSend(input) {
		return api.Reply{}
	}
	if e.CanAsk {
		reply.Verdict = policy.Ask
	}
	return reply
}

// judgeSample judges what the client's model has answered the server, and returns as much as may go.
func (r *relay) judgeSample(ctx context.Context, result json.RawMessage) (json.RawMessage, error) {
	reply := r.judge(ctx, r.event(methodSample, result))
	if reply.Verdict == policy.Deny {
		r.notef("%s", reply.Reason)
		return nil, refusal(reply.Reason)
	} else if reply.Input != "" {
		return json.RawMessage(reply.Input), nil
	}
	return result, nil
}

// returned is record for the answer to a call.
func (r *relay) returned(ctx context.Context, c *call, response *jsonrpc.Response, shown []string) (note string, isClean bool) {
	if c.method == methodComplete || c.method == methodSubscribe {
		return "", false // the model sees neither
	}
	result := objectOf(response.Result)
	if result.text("resultType") == inputRequired {
		r.rounds.Add(c.key, round{event: c.event, reply: c.reply}) // it has its verdict already
		return "", false
	}
	event := *c.event
	event.Input, event.Failed = cmp.Or(c.reply.Input, event.Input), string(result["isError"]) == "true"
	note, isClean = r.record(ctx, event, response, shown)
	return strings.TrimSpace(c.reply.Context + "\n" + note), isClean
}

// record has the secrets in an answer fingerprinted before the model sees it. It
// returns the daemon's note for the model, and whether the texts to be shown need no stand-in.
func (r *relay) record(ctx context.Context, e api.Event, response *jsonrpc.Response, shown []string) (note string, isClean bool) {
	answer := response.Result
	if response.Error != nil {
		answer, e.Failed = encode(response.Error), true
	}
	if e.Moment = api.AfterTool; len(e.Input) > pieceSize {
		e.Input = ""
	}
	for text := textOf(answer); ; text = text[pieceSize:] {
		if e.Text = text[:min(len(text), pieceSize+pieceOverlap)]; len(e.Text) == len(text) {
			e.Shown = shown
		}
		reply, err := api.Judge.Do(ctx, r.Daemon, e)
		if err != nil {
			r.notef("the result of %s is not recorded: %v", e.Tool, err)
			return note, false
		}
		if note += reply.Context; len(e.Text) == len(text) {
			return note, reply.ShownIsClean
		}
	}
}
