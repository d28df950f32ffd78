// Package payload speaks the clients' hook protocols. It turns a hook's input into a neutral event, and a reply into what
// the client understands.
package payload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/api/frame"
	"vigil/internal/clients"
	"vigil/internal/support/lenientjson"
)

// MaxSize is the size of the largest hook payload that is judged.
const MaxSize = frame.MaxEvent

// maxName bounds the ids and names in a payload, which are stored as they are.
const maxName = 4096

// Event is a neutral event, with what its client needs to be answered.
type Event struct {
	toolcall.Event
	files    []*patched     // of a patch
	response jsontext.Value // the call's result as the client gave it
	request  modelRequest
}

// unread is the event for a payload that could not be read.
func unread(name, client string) Event {
	return Event{Event: toolcall.Event{Name: name, Client: client}}
}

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
	MCP       MCPTool        `json:"mcp_context"`
	Request   modelRequest   `json:"llm_request"`
	// Some versions of VS Code spell these two its own way.
	CamelEvent   string `json:"hookEventName"`
	CamelSession string `json:"sessionId"`
}

// client says whose payload it is, when the hook was not told. Both other clients
// can take over the hooks in Claude Code's settings.
func (p *hookPayload) client() string {
	switch {
	case slices.Contains([]string{clients.EventBeforeAgent, clients.EventBeforeModel, clients.EventBeforeTool, clients.EventAfterTool}, p.Event):
		return clients.GeminiCLI
	case p.Turn != nil:
		return clients.Codex
	}
	return clients.ClaudeCode
}

// untag takes off the client's name, which the hook puts before the payload with a NUL.
func untag(payload []byte) (client string, rest []byte) {
	for _, name := range []string{clients.Codex, clients.GeminiCLI} {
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
	isSurelyCodex := client == clients.Codex
	if len(payload) > MaxSize {
		return unread("", client), fmt.Errorf("the hook's input is larger than %d MiB", MaxSize>>20)
	}
	var p hookPayload
	if err := lenientjson.Unmarshal(lenientjson.TrimBOM(payload), &p); err != nil {
		return unread(p.Event, cmp.Or(client, p.client())), fmt.Errorf("the hook's input is not a valid event: %w", err)
	}
	p.Event, p.Session = cmp.Or(p.Event, p.CamelEvent), cmp.Or(p.Session, p.CamelSession)
	client = cmp.Or(client, p.client())
	names := []string{p.Event, p.Session, p.Subagent, p.Cwd, p.ToolUseID, p.Tool, p.File, p.MCP.Server + p.MCP.Tool}
	if slices.ContainsFunc(names, func(name string) bool { return len(name) > maxName }) {
		return unread("", client), fmt.Errorf("an id or name in the hook's input is longer than %d bytes", maxName)
	}
	e := Event{Event: toolcall.Event{
		Name: p.Event, Client: client, Session: p.Session, Subagent: p.Subagent, Cwd: p.Cwd,
		ToolUseID: p.ToolUseID, Tool: p.Tool, CanAsk: canAsk(p.Mode),
	}}
	if p.Tool == "AskUserQuestion" && strings.HasPrefix(p.ToolUseID, "toolu_plugin_") {
		return e, nil // a mod's dialog, which is no call of the model's
	}
	var err error
	switch p.Event {
	case "":
		err = errors.New("the hook's input has no hook_event_name")
	case clients.EventSessionStart:
		e.Moment = toolcall.SessionStart
	case clients.EventPrompt, clients.EventBeforeAgent:
		e.Moment, e.Text, e.Typed = toolcall.Prompt, p.Prompt, IsTyped(p.Prompt)
	case clients.EventBeforeModel:
		e.request = p.Request
	case clients.EventConfigChange:
		e.Moment, e.File = toolcall.ConfigChange, p.File
	case clients.EventPreTool, clients.EventBeforeTool:
		e.Moment = toolcall.BeforeTool
		if p.Tool == "" || len(p.Input) == 0 {
			return e, errors.New("the hook's input has no tool_name or no tool_input")
		}
		e.Input, err = toolcall.ParseInput(p.Input)
	case clients.EventPostTool, clients.EventToolFailure:
		e.Moment, e.Failed = toolcall.AfterTool, p.Event == clients.EventToolFailure
		e.Text, e.response = Shown(p.Response)+Shown(p.Error), p.Response
		e.Input, err = toolcall.ParseInput(p.Input)
	case clients.EventAfterTool:
		e.Moment, e.response = toolcall.AfterTool, p.Response
		e.Text, e.Failed = geminiShown(p.Response)
		e.Input, err = toolcall.ParseInput(p.Input)
	}
	switch {
	case err != nil:
	case client == clients.Codex:
		// The reply that gives Codex another input would skip the user's own rules in Claude Code.
		err = e.FromCodex()
		e.Fixed = !isSurelyCodex
	case client == clients.GeminiCLI:
		err = e.FromGemini(p.MCP)
	}
	return e, err
}

// canAsk reports whether a hook's question reaches a person in this permission
// mode. In the unattended ones, some versions run the call unasked.
func canAsk(mode string) bool {
	return mode == "default" || mode == "acceptEdits" || mode == "plan"
}

// IsTyped reports whether a prompt is a person's. The client submits notices of
// its own the same way, and those can quote anything.
func IsTyped(prompt string) bool {
	for _, tag := range []string{"<task-notification>", "<teammate-message", "<channel ", "<local-command-", "<bash-stdout>", "<system-reminder>"} {
		if strings.HasPrefix(strings.TrimSpace(prompt), tag) {
			return false
		}
	}
	return true
}

// Shown gives the text in a tool's result, a line for each string. A short
// string keeps its key, since that is often what says that it is a secret.
func Shown(result jsontext.Value) string {
	const shortString = 512
	var text strings.Builder
	// The result was checked as part of the payload or row around it.
	_ = toolcall.Walk(result, func(leaf toolcall.Leaf, _ int) error {
		if leaf.Kind != toolcall.String || leaf.Text == "" {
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
			if len(leaf.Text) <= shortString && len(leaf.Field) <= toolcall.MaxField && text.Len() < 2*len(result)+maxName {
				text.WriteString(leaf.Field + ": ")
			}
		}
		text.WriteString(leaf.Text)
		text.WriteByte('\n')
		return nil
	})
	return text.String()
}
