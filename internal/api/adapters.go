package api

import (
	"vigil/correlate/hook/toolcall"
	"vigil/internal/api/frame"
	"vigil/policy"
)

// The routes of adapters: programs that stand between an agent and its tools or its
// model. None of them enrols a process.
const (
	Judge Call[Event, Reply]      = "judge"
	Mask  Call[Masking, []string] = "mask" // gives the texts in the same order
)

// Large lets a route's requests be as large as a hook event.
func (r Route) Large() Route {
	r.maxBody = frame.MaxEvent
	return r
}

// Event is an [toolcall.Event] as an adapter reports it.
type Event struct {
	// Moment is SessionStart, Prompt, BeforeTool or AfterTool.
	Moment  toolcall.Moment `json:"moment"`
	Client  string          `json:"client"`
	Session string          `json:"session"`
	// Cwd defaults to the adapter's own.
	Cwd string `json:"cwd,omitzero"`

	ToolUseID string `json:"tool_use_id,omitzero"`
	Tool      string `json:"tool,omitzero"`
	// Input is the call's arguments. A call whose input is no JSON object is denied.
	Input string `json:"input,omitzero"`
	// CanAsk is set when the adapter can put a question to a person.
	CanAsk bool `json:"can_ask,omitzero"`
	// Hooked is set when the client passes this very call through its hooks too. If
	// those are VIGIL's, it is left to them, so that nobody is asked twice.
	Hooked bool `json:"hooked,omitzero"`

	// Text is the prompt, or what the call returned.
	Text   string `json:"text,omitzero"`
	Typed  bool   `json:"typed,omitzero"`
	Failed bool   `json:"failed,omitzero"`
}

// Reply is an [toolcall.Reply]. The zero Reply lets a call run as it is.
type Reply struct {
	// Verdict is Ask only for an event with CanAsk.
	Verdict policy.Verdict `json:"verdict,omitzero"`
	// Reason explains a denial or a question, and gives the way forward.
	Reason string `json:"reason,omitzero"`
	// Input, if set, replaces the call's.
	Input string `json:"input,omitzero"`
	// Context is a note for the model.
	Context string `json:"context,omitzero"`
	// Decision is the id of the decision, if one was recorded.
	Decision string `json:"decision,omitzero"`
}

// Masking asks for the user's known secrets to be replaced, in any spelling.
type Masking struct {
	Texts []string `json:"texts"`
	// Recognised also replaces what only looks like a secret, which is slower.
	Recognised bool `json:"recognised,omitzero"`
}
