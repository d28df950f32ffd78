package transcript

import (
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/clients"
	"vigil/internal/clients/payload"
	"vigil/internal/support/lazy"
	"vigil/internal/support/lenientjson"

	"github.com/go-json-experiment/json/jsontext"
)

// geminiToolCall is a tool call in a row of Gemini CLI's. The row is written again each time that a call gets further.
type geminiToolCall struct {
	ID      string         `json:"id"`
	Name    string         `json:"name"`
	Display string         `json:"displayName"`
	Args    jsontext.Value `json:"args"`
	Status  string         `json:"status"`
	Result  []struct {
		Function struct {
			Response jsontext.Value `json:"response"`
		} `json:"functionResponse"`
	} `json:"result"`
}

var (
	geminiMCP       = lazy.Regexp(`^(.+) \((.+) MCP Server\)$`)
	geminiWorkspace = lazy.Regexp(`Workspace Directories:\*\*\s+- (/.*)`)
)

func (t *Decoder) geminiRow(row transcriptRow) (steps []Step, err error) {
	if t.played == nil {
		t.played = map[string]bool{}
	}
	if row.Type == "user" && !t.played[row.ID] {
		t.played[row.ID] = true
		var parts blocks
		if err := lenientjson.Unmarshal(row.Content, &parts); err != nil {
			return nil, err
		}
		for i, part := range parts {
			own := strings.HasPrefix(part.Text, "<session_context>")
			if dir := geminiWorkspace().FindStringSubmatch(part.Text); own && dir != nil {
				t.cwd = dir[1]
			}
			if part.Text != "" {
				step := t.step(clients.GeminiCLI, row)
				// The later parts are what the client added, such as a file that was mentioned.
				step.Moment, step.Text, step.Typed = toolcall.Prompt, part.Text, i == 0 && !own && t.subagent == ""
				steps = append(steps, step)
			}
		}
	}
	for _, call := range row.ToolCalls {
		step := t.step(clients.GeminiCLI, row)
		if !t.played[call.ID] {
			t.played[call.ID] = true
			step.Moment, step.ToolUseID, step.Tool = toolcall.BeforeTool, call.ID, call.Name
			var mcp payload.MCPTool
			if names := geminiMCP().FindStringSubmatch(call.Display); names != nil {
				mcp = payload.MCPTool{Server: names[2], Tool: names[1]}
			}
			if step.Input, step.Err = toolcall.ParseInput(call.Args); step.Err == nil {
				step.Err = step.FromGemini(mcp)
			}
			t.opened(step.Event)
			steps = append(steps, step)
		}
		if _, open := t.open[call.ID]; open && len(call.Result) > 0 {
			step.Event, step.Err = t.returned(step.Event, call.ID), nil
			for _, part := range call.Result {
				step.Text += payload.Unframed(payload.Shown(part.Function.Response))
			}
			step.Failed = call.Status != "success"
			steps = append(steps, step)
		}
	}
	return steps, nil
}
