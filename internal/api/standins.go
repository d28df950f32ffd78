package api

import "encoding/json"

// The routes by which a client's mod keeps secrets from the model. They answer only a process that speaks for the client itself.
const (
	Mask    Call[Masking, Masked]       = "mask"
	Restore Call[Restoring, Restored]   = "restore"
	Mention Call[Mentioning, Mentioned] = "mention"
)

// MaskKnown is [Mask] for an adapter, which has reported the texts with [Judge] already.
const MaskKnown Call[Masking, Masked] = "mask-known"

// Conversation names a conversation as the client's hooks do.
type Conversation struct {
	Client  string `json:"client,omitzero"`
	Session string `json:"session"`
	// Subagent is the id of the subagent that is shown the texts, if one is. Each gets the note.
	Subagent string `json:"subagent,omitzero"`
	// Cwd defaults to the agent's own.
	Cwd string `json:"cwd,omitzero"`
}

// Masking holds texts that are about to reach the model. Masking a text again changes nothing.
type Masking struct {
	Conversation
	Texts []string `json:"texts"`
	// Prompt is set for a prompt that the hooks have yet to see, so that a pasted secret belongs at the hosts named with it.
	Prompt bool `json:"prompt,omitzero"`
	// NoNote is set when the caller has no place for the note, which then comes with a later answer.
	NoNote bool `json:"no_note,omitzero"`
}

// Masked answers a [Masking].
type Masked struct {
	// Texts replace those given, in order. There are none if all stay as they are.
	Texts []string `json:"texts,omitzero"`
	// Note tells the model what stand-ins are. It comes once in a conversation.
	Note string `json:"note,omitzero"`
}

// Restoring is a tool call as the model wrote it. The hook still rules on what it becomes.
type Restoring struct {
	Conversation
	// ToolUseID is the id that the hooks will see. They leave the stand-ins of that call and its result to the mod.
	ToolUseID string          `json:"tool_use_id"`
	Tool      string          `json:"tool"`
	Input     json.RawMessage `json:"input"`
}

// Restored answers a [Restoring]. The zero value lets the call go on as it is.
type Restored struct {
	// Input, if set, replaces the call's. It holds real secrets.
	Input json.RawMessage `json:"input,omitzero"`
	// Refusal, if set, says to the model why the call must not run.
	Refusal string `json:"refusal,omitzero"`
}

// Mentioning names a file that a prompt mentions.
type Mentioning struct {
	Conversation
	Path string `json:"path"`
}

// Mentioned answers a [Mentioning]. The zero value lets the client read the file itself.
type Mentioned struct {
	// Path, if set, is a masked copy with the same base name. It is the daemon's to remove.
	Path string `json:"path,omitzero"`
	// Note is as in [Masked].
	Note string `json:"note,omitzero"`
}
