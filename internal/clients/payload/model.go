package payload

import (
	"slices"

	"vigil/internal/support/lenientjson"
)

// modelRequest is the part of a request to its model that Gemini CLI lets a hook replace.
type modelRequest struct {
	Messages []modelMessage `json:"messages"`
}

// modelMessage is the text of one turn. Calls and their results are left out.
type modelMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// ToModel returns the texts of the whole conversation, if the client is about to send them to its model.
func (e Event) ToModel() (texts []string) {
	for _, message := range e.request.Messages {
		texts = append(texts, message.Content)
	}
	return texts
}

// SendInstead gives what the hook prints to have these texts sent in place of [Event.ToModel]'s. The client keeps its own,
// so the note goes with the first one that differs, each time.
func (e Event) SendInstead(texts []string, note string) []byte {
	request := modelRequest{Messages: slices.Clone(e.request.Messages)}
	for i, text := range texts {
		if message := &request.Messages[i]; text != message.Content {
			message.Content, note = text+note, ""
		}
	}
	return lenientjson.MustMarshal(hookReply{Specific: &hookSpecific{Event: e.Name, Request: &request}})
}
