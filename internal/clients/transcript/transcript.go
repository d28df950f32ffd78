// Package transcript turns the clients' stored conversations into the events that their hooks would have raised.
package transcript

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/clients"
	"vigil/internal/clients/payload"
	"vigil/internal/support/lenientjson"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Decoder turns the rows of one transcript, of any client, into the events that
// its hooks would have raised. The zero value is ready for the first row.
type Decoder struct {
	// open holds the calls that have no result yet, by tool use id.
	open map[string]payload.Event
	// Codex and Gemini CLI say these once, and not in every row.
	session, subagent, cwd string
	// played holds the ids of Gemini CLI's messages and calls, which it writes more than once.
	played map[string]bool
}

func (t *Decoder) step(client string, row transcriptRow) Step {
	when, _ := time.Parse(time.RFC3339, row.Timestamp) // a row need not have one
	event := toolcall.Event{Client: client, Session: t.session, Subagent: t.subagent, Cwd: t.cwd}
	return Step{Time: when, Event: payload.Event{Event: event}}
}

func (t *Decoder) opened(call payload.Event) {
	if t.open == nil {
		t.open = map[string]payload.Event{}
	}
	t.open[call.ToolUseID] = call
}

// returned gives the event for a call's result. It is e, if the call was not seen.
func (t *Decoder) returned(e payload.Event, id string) payload.Event {
	if call, ok := t.open[id]; ok {
		e = call
	}
	delete(t.open, id)
	e.Moment, e.ToolUseID = toolcall.AfterTool, id
	return e
}

// Step is an event of a transcript, and when it happened.
type Step struct {
	payload.Event
	Time time.Time
	// Err is set for a call whose input a hook would have refused.
	Err error
}

type transcriptRow struct {
	Type      string `json:"type"`
	Session   string `json:"sessionId"`
	Subagent  string `json:"agentId"`
	Cwd       string `json:"cwd"`
	Timestamp string `json:"timestamp"`
	Sidechain bool   `json:"isSidechain"`
	Meta      bool   `json:"isMeta"`
	Summary   bool   `json:"isCompactSummary"`
	Message   struct {
		Content blocks `json:"content"`
	} `json:"message"`

	Payload jsontext.Value `json:"payload"` // clients.Codex's

	// Gemini CLI's.
	Project   string           `json:"projectHash"`
	Kind      string           `json:"kind"`
	ID        string           `json:"id"`
	Content   jsontext.Value   `json:"content"`
	ToolCalls []geminiToolCall `json:"toolCalls"`
}

type block struct {
	Type    string         `json:"type"`
	Text    string         `json:"text"`
	ID      string         `json:"id"`
	Name    string         `json:"name"`
	Input   jsontext.Value `json:"input"`
	UseID   string         `json:"tool_use_id"`
	Content jsontext.Value `json:"content"`
	IsError bool           `json:"is_error"`
}

// blocks is a message's content, where a bare string is one block of text.
type blocks []block

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (b *blocks) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]block)(b))
	}
	*b = blocks{{Type: "text"}}
	return json.UnmarshalDecode(dec, &(*b)[0].Text)
}

func isMessage(rowType string) bool { return rowType == "user" || rowType == "assistant" }

// Row returns the steps in the transcript's next line. Blank lines, and rows
// that are no message, have none.
func (t *Decoder) Row(line []byte) ([]Step, error) {
	if line = bytes.TrimSpace(lenientjson.TrimBOM(line)); len(line) == 0 {
		return nil, nil
	}
	var row transcriptRow
	if err := lenientjson.Unmarshal(line, &row); err != nil {
		// Other kinds of row use the same names for other things.
		var other struct {
			Type string `json:"type"`
		}
		if lenientjson.Unmarshal(line, &other) != nil || isMessage(other.Type) || other.Type == "gemini" {
			return nil, fmt.Errorf("not a transcript row: %w", err)
		}
	}
	switch {
	case isCodexRow(row.Type):
		return t.codexRow(row)
	case row.Project != "":
		if t.session = row.Session; row.Kind == "subagent" {
			t.subagent = row.Session
		}
	case row.Type == "gemini" || row.Type == "user" && row.Content != nil && row.Message.Content == nil:
		return t.geminiRow(row)
	case isMessage(row.Type):
		return t.claudeRow(row), nil
	}
	return nil, nil
}

func (t *Decoder) claudeRow(row transcriptRow) (steps []Step) {
	t.session, t.subagent, t.cwd = row.Session, row.Subagent, row.Cwd
	for _, b := range row.Message.Content {
		step := t.step(clients.ClaudeCode, row)
		step.CanAsk = true
		switch {
		case b.Type == "tool_use":
			step.Moment, step.ToolUseID, step.Tool = toolcall.BeforeTool, b.ID, b.Name
			step.Input, step.Err = toolcall.ParseInput(b.Input)
			t.opened(step.Event)
		case b.Type == "tool_result":
			step.Event = t.returned(step.Event, b.UseID)
			step.Text, step.Failed = payload.Shown(b.Content), b.IsError
			if step.Tool == "Read" {
				step.Text = withoutLineNumbers(step.Text)
			}
		case b.Type == "text" && row.Type == "user":
			step.Moment, step.Text = toolcall.Prompt, b.Text
			step.Typed = !row.Sidechain && !row.Meta && !row.Summary && payload.IsTyped(b.Text)
		default:
			continue
		}
		steps = append(steps, step)
	}
	return steps
}

// withoutLineNumbers gives a file's text as a hook would have seen it. A
// transcript has it as the model did, each line after a number and a tab or arrow.
func withoutLineNumbers(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for line := range strings.Lines(text) {
		numbered := strings.TrimLeft(line, " ")
		if rest := strings.TrimLeft(numbered, "0123456789"); len(rest) < len(numbered) {
			if after, ok := strings.CutPrefix(rest, "\t"); ok {
				line = after
			} else if after, ok := strings.CutPrefix(rest, "→"); ok {
				line = after
			}
		}
		plain.WriteString(line)
	}
	return plain.String()
}
