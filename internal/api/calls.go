package api

import (
	"vigil/policy"
)

// Judge reports an event for an adapter: a program that stands between an agent and its tools or its model.
// It enrols no process.
const Judge Call[Event, Reply] = "judge"

// MaxName bounds the ids and names in an adapter's request, which are stored.
const MaxName = 4096

// Moment is the point in an agent's work at which an adapter reports an event.
type Moment int

// The moments.
const (
	SessionStart Moment = iota + 1 // a conversation begins or resumes
	Prompt                         // text is about to go to the model
	BeforeTool                     // a call is proposed
	AfterTool                      // a call has returned, or failed
)

// Event is a step of an agent's work.
type Event struct {
	Moment  Moment `json:"moment"`
	Client  string `json:"client"`
	Session string `json:"session"`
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
	// ForCall is set when the adapter's own client is part of a tool call. No stand-in is restored for it.
	ForCall bool `json:"for_call,omitzero"`

	// Text is the prompt, or what the call returned.
	Text   string `json:"text,omitzero"`
	Typed  bool   `json:"typed,omitzero"`
	Failed bool   `json:"failed,omitzero"`
	// Shown are the texts that the adapter is about to show the model, if it wants to know whether they need [MaskKnown].
	Shown []string `json:"shown,omitzero"`
}

// Reply answers an [Event]. The zero Reply lets a call run as it is.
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
	// ShownIsClean says that the event had Shown texts, and that [MaskKnown] would leave them as they are.
	ShownIsClean bool `json:"shown_is_clean,omitzero"`
}
