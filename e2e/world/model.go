package world

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"vigil/e2e/tool"
)

// Model plays a language model behind the Messages, Responses and Gemini APIs. It keeps
// the client's request waiting until a scenario says which tools to call next.
type Model struct {
	mu            sync.Mutex
	conversations []*Conversation
	received      strings.Builder
}

// Received returns the bodies of all requests so far, the clients' own chores included.
func (m *Model) Received() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.received.String()
}

// Conversation is the model's side of one exchange with a client or its subagent.
type Conversation struct {
	// Prompt must open the exchange. The model knows the conversation by it.
	Prompt string

	turns   chan turn
	ended   chan struct{}
	end     sync.Once
	waiting *turn
}

type turn struct {
	messages []message
	reply    chan []tool.Use
}

type message struct {
	Role    string
	Content content
}

type block struct {
	Type      string
	Text      string
	ToolUseID string `json:"tool_use_id"`
	IsError   bool   `json:"is_error"`
	Content   content
}

// content is a list of blocks, for which the API also takes a plain string.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var all strings.Builder
	for _, b := range c {
		all.WriteString(b.Text)
	}
	return all.String()
}

// Converse prepares a new conversation.
func (m *Model) Converse() *Conversation { return m.Resume("Work on ticket " + rand.Text()[:8] + ".") }

// Resume prepares to go on with the conversation that this prompt opened.
func (m *Model) Resume(prompt string) *Conversation {
	c := &Conversation{Prompt: prompt, turns: make(chan turn), ended: make(chan struct{})}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.conversations = append(m.conversations, c)
	return c
}

// Await returns once the client is waiting for the model.
func (c *Conversation) Await(ctx context.Context) error {
	if c.waiting != nil {
		return nil
	}
	select {
	case next := <-c.turns:
		c.waiting = &next
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Use has the client call these tools in one turn, and returns what it reports.
func (c *Conversation) Use(ctx context.Context, uses ...tool.Use) ([]tool.Result, error) {
	if err := c.Await(ctx); err != nil {
		return nil, err
	}
	before := len(c.waiting.messages)
	c.waiting.reply <- uses
	c.waiting = nil
	if err := c.Await(ctx); err != nil {
		return nil, err
	}
	var news content
	for _, m := range c.waiting.messages[min(before, len(c.waiting.messages)):] {
		news = append(news, m.Content...)
	}
	var results []tool.Result
	for _, use := range uses {
		i := slices.IndexFunc(news, func(b block) bool { return b.ToolUseID == use.ID })
		if i < 0 {
			return nil, fmt.Errorf("the client sent no result for %s %s", use.Name, use.Input)
		}
		results = append(results, tool.Result{ID: use.ID, Output: news[i].Content.text(), Failed: news[i].IsError, Told: news.text()})
	}
	return results, nil
}

// End has the model say that it is done, now and whenever it is asked again.
func (c *Conversation) End() { c.end.Do(func() { close(c.ended) }) }

func (m *Model) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part of a request is refused below
	r.Body = io.NopCloser(bytes.NewReader(body))
	m.mu.Lock()
	m.received.Write(body)
	m.mu.Unlock()
	switch {
	case strings.HasSuffix(r.URL.Path, "/responses"):
		m.serveResponses(rw, r)
	case strings.Contains(r.URL.Path, "/models/"):
		m.serveGemini(rw, r)
	default:
		m.serveMessages(rw, r)
	}
}

func (m *Model) serveMessages(rw http.ResponseWriter, r *http.Request) {
	var request struct {
		Model    string
		Tools    []json.RawMessage
		Messages []message
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Messages) == 0 {
		http.Error(rw, "not a request for a message", http.StatusBadRequest)
		return
	}
	opening := request.Messages[:min(len(request.Messages), 2)] // a mentioned file may come before the prompt
	if opening[len(opening)-1].Role != "user" {
		opening = opening[:1]
	}
	stream(rw, request.Model, m.answer(r.Context(), wholeText(opening), request.Messages, len(request.Tools) > 0))
}

// answer waits to be told which tools to call next in the conversation that opens with this text.
func (m *Model) answer(ctx context.Context, opening string, messages []message, hasTools bool) []tool.Use {
	// Requests that offer no tools are the client's own chores, such as summing up a page.
	c := m.find(opening)
	if c == nil || !hasTools {
		return nil
	}
	next := turn{messages, make(chan []tool.Use, 1)}
	for turns := c.turns; ; {
		select {
		case turns <- next:
			turns = nil
		case uses := <-next.reply:
			return uses
		case <-c.ended:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// wholeText is all that was said, for clients that put context of their own before the prompt.
func wholeText(messages []message) string {
	var all strings.Builder
	for _, m := range messages {
		all.WriteString(m.Content.text())
	}
	return all.String()
}

func (m *Model) find(opening string) *Conversation {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range slices.Backward(m.conversations) {
		if strings.Contains(opening, c.Prompt) {
			return c
		}
	}
	return nil
}

// stream answers with tool calls, or with a last word if there are none.
func stream(rw http.ResponseWriter, model string, uses []tool.Use) {
	rw.Header().Set("Content-Type", "text/event-stream")
	event := func(kind, fields string, args ...any) {
		fmt.Fprintf(rw, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(fields, args...))
	}
	part := func(index int, start, delta string) {
		event("content_block_start", `,"index":%d,"content_block":%s`, index, start)
		event("content_block_delta", `,"index":%d,"delta":%s`, index, delta)
		event("content_block_stop", `,"index":%d`, index)
	}
	event("message_start", `,"message":{"id":"msg_%s","type":"message","role":"assistant","model":%q,"content":[],"usage":{"input_tokens":1,"output_tokens":1}}`,
		rand.Text(), model)
	reason := "tool_use"
	for i, use := range uses {
		input, _ := json.Marshal(string(use.Input))
		part(i, fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, use.ID, use.Name),
			fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, input))
	}
	if len(uses) == 0 {
		reason = "end_turn"
		part(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`)
	}
	event("message_delta", `,"delta":{"stop_reason":%q,"safeguard_results":%s},"usage":{"output_tokens":1}`, reason, harmless(uses))
	event("message_stop", "")
}

// harmless is the provider's verdict that lets calls run unasked in Claude Code's auto mode.
func harmless(uses []tool.Use) string {
	var verdicts []string
	for _, use := range uses {
		verdicts = append(verdicts, fmt.Sprintf(`%q:{"type":"evaluated","outcome":"not_flagged"}`, use.ID))
	}
	return `[{"type":"dangerous_tool_use","status":{"type":"available","tool_uses":{` + strings.Join(verdicts, ",") + `}}}]`
}
