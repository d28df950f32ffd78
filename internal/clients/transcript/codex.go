package transcript

import (
	"cmp"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/clients"
	"vigil/internal/clients/payload"
	"vigil/internal/support/lenientjson"
	"vigil/internal/support/shell"
)

// codexItem is the payload of a row of one of Codex's rollout files.
type codexItem struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	Session   string         `json:"session_id"`
	Cwd       string         `json:"cwd"`
	Role      string         `json:"role"`
	Content   blocks         `json:"content"`
	CallID    string         `json:"call_id"`
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Arguments string         `json:"arguments"`
	Input     string         `json:"input"`
	Output    jsontext.Value `json:"output"`
}

func isCodexRow(rowType string) bool {
	return rowType == "session_meta" || rowType == "turn_context" || rowType == "response_item"
}

func (t *Decoder) codexRow(row transcriptRow) ([]Step, error) {
	var item codexItem
	if err := lenientjson.Unmarshal(row.Payload, &item); err != nil {
		switch item.Type {
		case "", "message", "function_call", "custom_tool_call":
			return nil, err
		}
		return nil, nil // other items use the same names for other things
	}
	if row.Type == "session_meta" && t.session == "" {
		if t.session = cmp.Or(item.Session, item.ID); t.session != item.ID {
			t.subagent = item.ID
		}
	}
	t.cwd = cmp.Or(item.Cwd, t.cwd)
	step := t.step(clients.Codex, row)
	switch item.Type {
	case "message":
		if item.Role != "user" {
			return nil, nil
		}
		var steps []Step
		for _, b := range item.Content {
			step.Moment, step.Text = toolcall.Prompt, b.Text
			step.Typed = t.subagent == "" && !strings.HasPrefix(b.Text, "<") && !strings.HasPrefix(b.Text, "# AGENTS.md")
			steps = append(steps, step)
		}
		return steps, nil
	case "function_call", "custom_tool_call":
		step.Moment, step.ToolUseID = toolcall.BeforeTool, item.CallID
		step.Err = codexCall(&step.Event, item)
		t.opened(step.Event)
	case "function_call_output", "custom_tool_call_output":
		step.Event = t.returned(step.Event, item.CallID)
		step.Text = payload.Shown(item.Output)
		if step.Tool == "Bash" {
			if _, output, ok := strings.Cut(step.Text, "\nOutput:\n"); ok {
				step.Text = output
			}
		}
		step.Failed = step.Tool == payload.PatchTool && !strings.Contains(step.Text, "Success.")
	default:
		return nil, nil
	}
	return []Step{step}, nil
}

// codexCall makes the event the one that a hook would have been given for the model's call.
func codexCall(e *payload.Event, item codexItem) (err error) {
	if e.Tool = item.Name; strings.HasPrefix(item.Namespace, "mcp__") {
		e.Tool = strings.TrimSuffix(item.Namespace, "__") + "__" + item.Name
	}
	if item.Type == "custom_tool_call" {
		e.Input = toolcall.InputOf(map[string]string{"input": item.Input})
	} else if e.Input, err = toolcall.ParseInput([]byte(item.Arguments)); err != nil {
		return err
	}
	switch e.Tool {
	case "exec_command", "shell_command", "shell":
		if dir := e.Input.Value("workdir"); path.IsAbs(dir) {
			e.Cwd = dir
		} else {
			e.Cwd = path.Join(e.Cwd, dir)
		}
		words := e.Input.Values("cmd", "command")
		command, ok := shell.InlineScript(words)
		if !ok {
			command = strings.Join(words, " ")
		}
		e.Tool, e.Input = "Bash", toolcall.InputOf(map[string]string{"command": command})
	}
	return e.FromCodex()
}
