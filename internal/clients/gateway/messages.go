package gateway

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// messages is Anthropic's Messages API. A denied call becomes a block of text.
type messages struct{}

func blockCall(block gjson.Result) call {
	return call{block.Get("id").Str, block.Get("name").Str, cmp.Or(block.Get("input").Raw, "{}")}
}

func textBlock(text string) string { return `{"type":"text","text":` + quote(text) + `}` }

func (messages) answer(x *exchange, original, masked string) (string, error) {
	for i, block := range get(original, "content").Array() {
		if block.Get("type").Str != "tool_use" {
			continue
		}
		r, err := x.rule(blockCall(block))
		if err != nil {
			return "", err
		}
		ruled := set(block.Raw, "input", r.input)
		if r.denial != "" {
			ruled = textBlock(r.denial)
		}
		masked = set(masked, fmt.Sprint("content.", i), ruled)
	}
	return endTurn(x, masked, "stop_reason"), nil
}

// endTurn keeps a client from looking for calls when all were denied.
func endTurn(x *exchange, document, path string) string {
	if x.allDenied() && get(document, path).Str == "tool_use" {
		return set(document, path, `"end_turn"`)
	}
	return document
}

type messageStream struct {
	*stream
	calls map[int64]*heldBlock
	// providers are the blocks of other kinds, such as the tools that the provider runs itself.
	providers map[int64]bool
}

type heldBlock struct {
	start event
	input strings.Builder
}

func (messages) follow(s *stream) follower {
	return &messageStream{s, map[int64]*heldBlock{}, map[int64]bool{}}
}

func (m *messageStream) take(e event) (err error) {
	data := gjson.Parse(e.data)
	index := data.Get("index").Int()
	block, held := fmt.Sprint(index), m.calls[index]
	switch kind, delta, started := data.Get("type").Str, data.Get("delta.type").Str, data.Get("content_block.type").Str; {
	case kind == "message_start" && data.Get("message.content.0").Exists():
		var message string
		message, err = m.whole(data.Get("message").Raw)
		e = e.with("message", message)
	case started == "tool_use":
		m.calls[index] = &heldBlock{start: e}
		return m.hold(e)
	case kind == "content_block_delta" && held != nil:
		held.input.WriteString(data.Get("delta.partial_json").Str)
		return m.hold(e)
	case kind == "content_block_stop" && held != nil:
		delete(m.calls, index)
		err = m.release(index, held)
	case started == "text":
		if opening := data.Get("content_block.text").Str; opening != "" {
			m.send(e.with("content_block.text", `""`))
			return m.take(textDelta(index, opening))
		}
	case delta == "text_delta":
		return m.say(m.text(block, delta), e, "delta.text", m.send)
	case kind == "content_block_stop":
		err = m.finish(block, m.send)
	case kind == "message_delta" || kind == "message_stop":
		err, e.data = m.end(true), endTurn(m.exchange, e.data, "delta.stop_reason")
	case kind == "message_start", kind == "ping", started == "thinking", delta == "thinking_delta", delta == "signature_delta":
	case delta == "input_json_delta" && !m.providers[index]:
		return unreadableAnswer("a tool call goes on after its end")
	default:
		m.providers[index] = m.providers[index] || started != ""
		e, err = m.masked(e)
	}
	if err == nil {
		m.send(e)
	}
	return err
}

func textDelta(index int64, text string) event {
	return named(fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"text_delta","text":%s}}`, index, quote(text)))
}

// release sends all but the end of a call's block, as it was ruled on.
func (m *messageStream) release(index int64, held *heldBlock) error {
	made := blockCall(get(held.start.data, "content_block"))
	made.input = cmp.Or(held.input.String(), made.input)
	r, err := m.rule(made)
	switch {
	case err != nil:
		return err
	case r.denial != "":
		m.send(held.start.with("content_block", textBlock("")))
		m.send(textDelta(index, r.denial))
	default:
		m.send(held.start.with("content_block.input", "{}"))
		m.send(named(fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"input_json_delta","partial_json":%s}}`, index, quote(r.input))))
	}
	return nil
}

func (m *messageStream) end(bool) error { return m.finish("", m.send) }
