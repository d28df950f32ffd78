package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// chat is OpenAI's Chat Completions API. A denied call is taken out, and the reason added to the content.
type chat struct{}

// chatCalls returns a message's calls. One in the older form is given that of the newer.
func chatCalls(message gjson.Result) []gjson.Result {
	calls := message.Get("tool_calls").Array()
	if old := message.Get("function_call"); old.IsObject() {
		calls = append(calls, gjson.Parse(`{"function_call":true,"function":`+old.Raw+`}`))
	}
	return calls
}

// chatInput returns where a call has its input.
func chatInput(c gjson.Result) string {
	if c.Get("custom").IsObject() {
		return "custom.input"
	}
	return "function.arguments"
}

func chatCall(c gjson.Result) call {
	if custom := c.Get("custom"); custom.IsObject() {
		return call{c.Get("id").Str, custom.Get("name").Str, freeForm(custom.Get("input"))}
	}
	name := c.Get("function.name").Str
	return call{cmp.Or(c.Get("id").Str, name), name, arguments(c.Get("function.arguments"))}
}

// withCalls rules on calls, and puts them in the message or delta under that key of a choice, in place of any that it has.
func withCalls(x *exchange, choice, key string, calls []gjson.Result, spoke bool) (string, error) {
	if len(calls) == 0 {
		return choice, nil
	}
	choice = remove(remove(choice, key+".tool_calls"), key+".function_call")
	var kept []string
	denied := 0
	for _, c := range calls {
		r, err := x.rule(chatCall(c))
		if err != nil {
			return "", err
		}
		switch ruled := withInput(c.Raw, chatInput(c), r.input); {
		case r.denial != "":
			content := get(choice, key+".content").Str
			if spoke || content != "" {
				content += "\n\n"
			}
			choice = set(choice, key+".content", quote(content+r.denial))
			denied++
		case c.Get("function_call").Exists():
			choice = set(choice, key+".function_call", get(ruled, "function").Raw)
		case key == "delta" || c.Get("index").Exists():
			kept = append(kept, set(ruled, "index", fmt.Sprint(len(kept))))
		default:
			kept = append(kept, ruled)
		}
	}
	if len(kept) > 0 {
		choice = set(choice, key+".tool_calls", list(kept))
	}
	if reason := get(choice, "finish_reason").Str; denied == len(calls) && (reason == "tool_calls" || reason == "function_call") {
		choice = set(choice, "finish_reason", `"stop"`)
	}
	return choice, nil
}

func (chat) answer(x *exchange, original, masked string) (string, error) {
	for i, choice := range get(original, "choices").Array() {
		path := fmt.Sprint("choices.", i)
		ruled, err := withCalls(x, get(masked, path).Raw, "message", chatCalls(choice.Get("message")), false)
		if err != nil {
			return "", err
		}
		masked = set(masked, path, ruled)
	}
	return masked, nil
}

type chatStream struct {
	*stream
	choices map[int64]*openChoice
	last    event
}

// openChoice is a choice that has not finished.
type openChoice struct {
	flows map[string]*flow
	calls []*heldCall
	spoke bool
}

// heldCall is a call that arrives in parts. The first one has all its other fields.
type heldCall struct {
	first gjson.Result
	name  string
	input strings.Builder
}

func (chat) follow(s *stream) follower {
	return &chatStream{stream: s, choices: map[int64]*openChoice{}}
}

func (c *chatStream) take(e event) error {
	c.last = e
	for i, choice := range get(e.data, "choices").Array() {
		if len(chatCalls(choice.Get("message"))) > 0 {
			return unreadableAnswer("a chunk has a whole message with tool calls")
		}
		ruled, err := c.advance(choice, choice.Get("finish_reason").Str != "")
		if err != nil {
			return err
		}
		if ruled != choice.Raw {
			e = e.with(fmt.Sprint("choices.", i), ruled)
		}
	}
	c.send(e)
	return nil
}

// advance takes one choice of a chunk, and returns it with what may be shown by now.
func (c *chatStream) advance(choice gjson.Result, last bool) (string, error) {
	index, delta, out := choice.Get("index").Int(), choice.Get("delta"), choice.Raw
	open := c.choices[index]
	if open == nil {
		open = &openChoice{flows: map[string]*flow{"content": {}, "refusal": {}, "reasoning": {}, "reasoning_content": {}}}
		c.choices[index] = open
	}
	for field, value := range delta.Map() {
		if (value.IsArray() || value.IsObject()) && field != "tool_calls" && field != "function_call" {
			masked, err := c.maskJSON(value.Raw)
			if err != nil {
				return "", err
			}
			out = set(out, "delta."+gjson.Escape(field), masked)
		}
	}
	for field, f := range open.flows {
		part := delta.Get(field).Str
		if part == "" && !last {
			continue
		}
		shown, err := f.push(c.exchange, part, last)
		if err != nil {
			return "", err
		}
		if open.spoke = open.spoke || field == "content" && shown != ""; shown != part {
			out = set(out, "delta."+field, quote(shown))
		}
	}
	for _, part := range chatCalls(delta) {
		if err := c.hold(event{data: part.Raw}); err != nil {
			return "", err
		}
		open.add(part)
		out = remove(remove(out, "delta.tool_calls"), "delta.function_call")
	}
	if !last {
		return out, nil
	}
	delete(c.choices, index)
	var calls []gjson.Result
	for _, held := range open.calls {
		path := chatInput(held.first)
		whole := set(held.first.Raw, path, quote(held.input.String()))
		calls = append(calls, gjson.Parse(set(whole, namePath(path), quote(held.name))))
	}
	return withCalls(c.exchange, out, "delta", calls, open.spoke)
}

func namePath(inputPath string) string {
	kind, _, _ := strings.Cut(inputPath, ".")
	return kind + ".name"
}

// add takes a part of a call. Some servers give every call the index 0, and tell them apart by id.
func (o *openChoice) add(part gjson.Result) {
	var held *heldCall
	for _, other := range slices.Backward(o.calls) {
		sameIndex := other.first.Get("index").Int() == part.Get("index").Int()
		if id := part.Get("id").Str; sameIndex && (id == "" || id == other.first.Get("id").Str) {
			held = other
			break
		}
	}
	if held == nil {
		held = &heldCall{first: part}
		o.calls = append(o.calls, held)
	}
	path := chatInput(held.first)
	held.name = cmp.Or(part.Get(namePath(path)).Str, held.name)
	held.input.WriteString(part.Get(path).String())
}

// end finishes the choices that the provider gave no reason for.
func (c *chatStream) end(orderly bool) error {
	for _, index := range slices.Sorted(maps.Keys(c.choices)) {
		if !orderly {
			c.choices[index].calls = nil
		}
		bare := fmt.Sprintf(`{"index":%d,"delta":{},"finish_reason":null}`, index)
		rest, err := c.advance(gjson.Parse(bare), true)
		if err != nil {
			return err
		}
		if rest != bare {
			c.send(event{c.last.head, remove(c.last.data, "usage")}.with("choices", list([]string{rest})))
		}
	}
	return nil
}
