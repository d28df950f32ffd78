package clients

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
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
	geminiMCP       = regexp.MustCompile(`^(.+) \((.+) MCP Server\)$`)
	geminiWorkspace = regexp.MustCompile(`Workspace Directories:\*\*\s+- (/.*)`)
)

func (t *Transcript) geminiRow(row transcriptRow) (steps []Step, err error) {
	if t.played == nil {
		t.played = map[string]bool{}
	}
	if row.Type == "user" && !t.played[row.ID] {
		t.played[row.ID] = true
		var parts blocks
		if err := json.Unmarshal(row.Content, &parts, lenient()); err != nil {
			return nil, err
		}
		for i, part := range parts {
			own := strings.HasPrefix(part.Text, "<session_context>")
			if dir := geminiWorkspace.FindStringSubmatch(part.Text); own && dir != nil {
				t.cwd = dir[1]
			}
			if part.Text != "" {
				step := t.step(GeminiCLI, row)
				// The later parts are what the client added, such as a file that was mentioned.
				step.Moment, step.Text, step.Typed = Prompt, part.Text, i == 0 && !own && t.subagent == ""
				steps = append(steps, step)
			}
		}
	}
	for _, call := range row.ToolCalls {
		step := t.step(GeminiCLI, row)
		if !t.played[call.ID] {
			t.played[call.ID] = true
			step.Moment, step.ToolUseID, step.Tool = BeforeTool, call.ID, call.Name
			var mcp mcpTool
			if names := geminiMCP.FindStringSubmatch(call.Display); names != nil {
				mcp = mcpTool{Server: names[2], Tool: names[1]}
			}
			if step.Input, step.Err = ParseInput(call.Args); step.Err == nil {
				step.Err = step.fromGemini(mcp)
			}
			t.opened(step.Event)
			steps = append(steps, step)
		}
		if _, open := t.open[call.ID]; open && len(call.Result) > 0 {
			step.Event, step.Err = t.returned(step.Event, call.ID), nil
			for _, part := range call.Result {
				step.Text += unframed(shown(part.Function.Response))
			}
			step.Failed = call.Status != "success"
			steps = append(steps, step)
		}
	}
	return steps, nil
}
