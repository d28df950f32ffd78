package clients

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"vigil/internal/api/frame"
	"vigil/policy"
)

// MaxPayload is the size of the largest hook payload that is judged.
const MaxPayload = frame.MaxEvent

// maxName bounds the ids and names in a payload, which are stored as they are.
const maxName = 4096

// Claude Code's names for the events that VIGIL registers for.
const (
	eventSessionStart = "SessionStart"
	eventPrompt       = "UserPromptSubmit"
	eventPreTool      = "PreToolUse"
	eventPostTool     = "PostToolUse"
	eventToolFailure  = "PostToolUseFailure"
	eventConfigChange = "ConfigChange"
)

var byteOrderMark = []byte("\ufeff")

// hookPayload is Claude Code's, and the few fields that the other clients add to it.
type hookPayload struct {
	Event     string         `json:"hook_event_name"`
	Session   string         `json:"session_id"`
	Subagent  string         `json:"agent_id"`
	Cwd       string         `json:"cwd"`
	Mode      string         `json:"permission_mode"`
	ToolUseID string         `json:"tool_use_id"`
	Tool      string         `json:"tool_name"`
	Input     jsontext.Value `json:"tool_input"`
	Response  jsontext.Value `json:"tool_response"`
	Error     jsontext.Value `json:"error"`
	Prompt    string         `json:"prompt"`
	File      string         `json:"file_path"`
	Turn      jsontext.Value `json:"turn_id"`
	MCP       mcpTool        `json:"mcp_context"`
}

// client says whose payload it is, when the hook was not told. Both other clients
// can take over the hooks in Claude Code's settings.
func (p *hookPayload) client() string {
	switch {
	case p.Event == eventBeforeAgent || p.Event == eventBeforeTool || p.Event == eventAfterTool:
		return GeminiCLI
	case p.Turn != nil:
		return Codex
	}
	return ClaudeCode
}

// untag takes off the client's name, which the hook puts before the payload with a NUL.
func untag(payload []byte) (client string, rest []byte) {
	for _, name := range []string{Codex, GeminiCLI} {
		if rest, ok := bytes.CutPrefix(payload, []byte(name+"\x00")); ok {
			return name, rest
		}
	}
	return "", payload
}

// Parse reads a hook payload. With an error comes as much of the event
// as could be read, for Refuse.
func Parse(payload []byte) (Event, error) {
	client, payload := untag(payload)
	if len(payload) > MaxPayload {
		return Event{Client: client}, fmt.Errorf("the hook's input is larger than %d MiB", MaxPayload>>20)
	}
	var p hookPayload
	if err := json.Unmarshal(bytes.TrimPrefix(payload, byteOrderMark), &p, lenient()); err != nil {
		return Event{Name: p.Event, Client: cmp.Or(client, p.client())}, fmt.Errorf("the hook's input is not a valid event: %w", err)
	}
	client = cmp.Or(client, p.client())
	if max(len(p.Event), len(p.Session), len(p.Subagent), len(p.Cwd), len(p.ToolUseID), len(p.Tool), len(p.File), len(p.MCP.Server)+len(p.MCP.Tool)) > maxName {
		return Event{Client: client}, fmt.Errorf("an id or name in the hook's input is longer than %d bytes", maxName)
	}
	e := Event{
		Name: p.Event, Client: client, Session: p.Session, Subagent: p.Subagent, Cwd: p.Cwd,
		ToolUseID: p.ToolUseID, Tool: p.Tool, CanAsk: canAsk(p.Mode),
	}
	var err error
	switch p.Event {
	case "":
		err = errors.New("the hook's input has no hook_event_name")
	case eventSessionStart:
		e.Moment = SessionStart
	case eventPrompt, eventBeforeAgent:
		e.Moment, e.Text, e.Typed = Prompt, p.Prompt, typed(p.Prompt)
	case eventConfigChange:
		e.Moment, e.File = ConfigChange, p.File
	case eventPreTool, eventBeforeTool:
		e.Moment = BeforeTool
		if p.Tool == "" || len(p.Input) == 0 {
			return e, errors.New("the hook's input has no tool_name or no tool_input")
		}
		e.Input, err = ParseInput(p.Input)
	case eventPostTool, eventToolFailure:
		e.Moment, e.Failed = AfterTool, p.Event == eventToolFailure
		e.Text, e.response = shown(p.Response)+shown(p.Error), p.Response
		e.Input, err = ParseInput(p.Input)
	case eventAfterTool:
		e.Moment, e.response = AfterTool, p.Response
		e.Text, e.Failed = geminiShown(p.Response)
		e.Input, err = ParseInput(p.Input)
	}
	switch {
	case err != nil:
	case client == Codex:
		err = e.fromCodex()
	case client == GeminiCLI:
		err = e.fromGemini(p.MCP)
	}
	return e, err
}

// canAsk reports whether a hook's question reaches a person in this permission
// mode. In the unattended ones, some versions run the call unasked.
func canAsk(mode string) bool {
	return mode == "default" || mode == "acceptEdits" || mode == "plan"
}

// typed reports whether a prompt is a person's. The client submits notices of
// its own the same way, and those can quote anything.
func typed(prompt string) bool {
	for _, tag := range []string{"<task-notification>", "<teammate-message", "<channel ", "<local-command-", "<bash-stdout>", "<system-reminder>"} {
		if strings.HasPrefix(strings.TrimSpace(prompt), tag) {
			return false
		}
	}
	return true
}

// shown gives the text in a tool's result, a line for each string. A short
// string keeps its key, since that is often what says that it is a secret.
func shown(result jsontext.Value) string {
	const shortString = 512
	var text strings.Builder
	// The result was checked as part of the payload or row around it.
	_ = walkJSON(result, func(leaf Leaf, _ int) error {
		if leaf.Kind != String || leaf.Text == "" {
			return nil
		}
		switch leaf.Field {
		case "type", "base64", "originalFile": // the model sees no such text
			return nil
		case "", "text", "content", "stdout", "stderr", "result", "output", "lines":
		default:
			if len(leaf.Text) > shortString && leaf.Field == "data" && !strings.ContainsAny(leaf.Text, " \n\"") {
				return nil // an image
			}
			// A list repeats its key for each item, which must not multiply the text.
			if len(leaf.Text) <= shortString && len(leaf.Field) <= maxField && text.Len() < 2*len(result)+maxName {
				text.WriteString(leaf.Field + ": ")
			}
		}
		text.WriteString(leaf.Text)
		text.WriteByte('\n')
		return nil
	})
	return text.String()
}

type hookReply struct {
	Decision string        `json:"decision,omitzero"`
	Reason   string        `json:"reason,omitzero"`
	Message  string        `json:"systemMessage,omitzero"`
	Specific *hookSpecific `json:"hookSpecificOutput,omitzero"`
}

type hookSpecific struct {
	Event       string         `json:"hookEventName"`
	Decision    policy.Verdict `json:"permissionDecision,omitzero"`
	Reason      string         `json:"permissionDecisionReason,omitzero"`
	Input       jsontext.Value `json:"updatedInput,omitzero"`
	Context     string         `json:"additionalContext,omitzero"`
	Output      jsontext.Value `json:"updatedToolOutput,omitzero"`
	GeminiInput jsontext.Value `json:"tool_input,omitzero"`
}

// Encode gives what the hook prints in answer to the event: nothing at all for
// a harmless call. It never grants permission, which would skip the user's own
// rules, and it denies where a question might go unasked.
func Encode(e Event, r Reply) []byte {
	if e.Moment == ConfigChange {
		if r.Verdict != policy.Deny {
			return nil
		}
		return marshal(hookReply{Decision: "block", Reason: r.Reason, Message: r.Reason})
	}
	r = r.within(e)
	masked := r.masked(e)
	switch {
	case masked == nil || e.Client == ClaudeCode:
	case e.Client == Codex: // a reason takes the place of the result
		return marshal(hookReply{Decision: "block", Reason: r.Mask(e.Text) + r.Context})
	case e.Client == GeminiCLI:
		r.Verdict, r.Reason = policy.Deny, r.Mask(e.Text)+r.Context
	}
	if e.Client == GeminiCLI {
		return encodeGemini(e, r)
	}
	out := hookSpecific{Event: e.Name, Input: r.Input, Context: r.Context, Output: masked}
	switch {
	case r.Verdict == policy.Ask || r.Verdict == policy.Deny:
		out.Decision, out.Reason = r.Verdict, r.Reason
	case r.Input == nil && r.Context == "" && masked == nil:
		return nil
	}
	return marshal(hookReply{Specific: &out})
}

// masked returns the call's result with each string masked, or nil if that changes nothing.
func (r Reply) masked(e Event) []byte {
	if r.Mask == nil {
		return nil
	}
	result, texts := Input{raw: e.response}, map[int]string{}
	_ = walkJSON(e.response, func(leaf Leaf, _ int) error { // it was checked as part of the payload
		if leaf.Kind == String {
			if text := r.Mask(leaf.Text); text != leaf.Text {
				texts[len(result.Leaves)] = text
				result.Leaves = append(result.Leaves, leaf)
			}
		}
		return nil
	})
	if len(texts) == 0 {
		return nil
	}
	return result.Replace(texts)
}

// MayBeCall reports whether an event that Parse rejected could be a proposed call.
func (e Event) MayBeCall() bool {
	return e.Name == "" || e.Name == eventPreTool || e.Name == eventBeforeTool
}

// Refuse answers a payload that Parse rejected. What may be a proposed call is
// denied; after any other event there is nothing left to stop, so the person is
// told.
func Refuse(e Event, cause error) []byte {
	if !e.MayBeCall() {
		return marshal(hookReply{Message: fmt.Sprintf("VIGIL could not check a %s event: %v.", e.Name, cause)})
	}
	return Encode(Event{Moment: BeforeTool, Name: eventPreTool, Client: e.Client},
		Reply{Verdict: policy.Deny, Reason: fmt.Sprintf("VIGIL denied this call because it could not check it: %v.", cause)})
}

// Offline answers a payload with no daemon to judge it. Local reads and edits go
// on. A call that can send data out is asked about, with cause as the reason.
func Offline(payload []byte, cause string) (stdout []byte) {
	e, err := Parse(payload)
	if err != nil {
		return Refuse(e, err)
	}
	if e.Moment != BeforeTool {
		return nil
	}
	tools, err := NewTools(Tables{})
	if err != nil {
		return Refuse(e, err)
	}
	tool := tools.ForCall(e.Tool, e.Input)
	disables := tool.Kind == Write && slices.ContainsFunc(e.Parts(), func(part Event) bool {
		return IsSettings(part.Input.Value(tool.File...)) && slices.ContainsFunc(part.Input.Values(tool.Content...), DisablesHooks)
	})
	if tool.CanSend(e.Input) || disables {
		return Encode(e, Reply{Verdict: policy.Ask, Reason: cause})
	}
	return nil
}
