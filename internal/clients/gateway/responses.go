package gateway

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// responses is OpenAI's Responses API. A denied call becomes a message.
type responses struct{}

// isCallItem reports whether an item is a call for the client to run. The provider's own have no call_id.
func isCallItem(item gjson.Result) bool {
	kind := item.Get("type").Str
	return kind == "function_call" || kind == "custom_tool_call" || strings.HasSuffix(kind, "_call") && item.Get("call_id").Str != ""
}

// itemInput returns where a call has its input.
func itemInput(item gjson.Result) string {
	for _, path := range []string{"input", "action", "operation"} {
		if item.Get("type").Str != "function_call" && item.Get(path).Exists() {
			return path
		}
	}
	if item.Get("actions").IsArray() {
		return "actions"
	}
	return "arguments"
}

func itemCall(item gjson.Result) call {
	path := itemInput(item)
	made := call{item.Get("call_id").Str, cmp.Or(item.Get("name").Str, strings.TrimSuffix(item.Get("type").Str, "_call")), arguments(item.Get(path))}
	switch path {
	case "input":
		made.input = freeForm(item.Get(path))
	case "actions":
		made.input = `{"actions":` + made.input + `}`
	}
	return made
}

// ruleOnItem returns a call as it may run, or the message that stands for it.
func ruleOnItem(x *exchange, item gjson.Result) (ruled, denial string, err error) {
	r, err := x.rule(itemCall(item))
	switch path := itemInput(item); {
	case err != nil:
		return "", "", err
	case r.denial != "":
		id := sha256.Sum256([]byte(item.Get("call_id").Str))
		return fmt.Sprintf(`{"type":"message","id":"msg_vigil%x","role":"assistant","status":"completed","content":[%s]}`, id[:12], outputText(r.denial)), r.denial, nil
	case path == "actions":
		return set(item.Raw, path, get(r.input, path).Raw), "", nil
	default:
		return withInput(item.Raw, path, r.input), "", nil
	}
}

func outputText(text string) string {
	return `{"type":"output_text","annotations":[],"text":` + quote(text) + `}`
}

// owed is a denied call in an answer that the provider keeps. It refuses to go on without the call's result.
type owed struct{ kind, id, denial string }

func (responses) answer(x *exchange, original, masked string) (string, error) {
	kept := stored{conv: x.conv}
	for i, item := range get(original, "output").Array() {
		if !isCallItem(item) {
			continue
		}
		ruled, denial, err := ruleOnItem(x, item)
		if err != nil {
			return "", err
		}
		if masked = set(masked, fmt.Sprint("output.", i), ruled); denial != "" {
			kept.owed = append(kept.owed, owed{item.Get("type").Str, item.Get("call_id").Str, denial})
		}
	}
	for _, id := range []string{get(original, "id").Str, x.keptAs} {
		if id != "" {
			x.responses.Add(id, kept)
		}
	}
	return masked, nil
}

// addOwedResults puts the results that are owed at the start of a request's input.
func addOwedResults(body []byte, all []owed) []byte {
	if len(all) == 0 || len(body) == 0 {
		return body
	}
	var items []string
	for _, o := range all {
		output := quote(o.denial)
		if o.kind == "shell_call" {
			output = `[{"stdout":"","stderr":` + output + `,"outcome":{"type":"exit","exit_code":1}}]`
		}
		item := fmt.Sprintf(`{"type":%s,"call_id":%s,"output":%s}`, quote(o.kind+"_output"), quote(o.id), output)
		if o.kind == "apply_patch_call" {
			item = set(item, "status", `"failed"`)
		}
		items = append(items, item)
	}
	for _, item := range gjson.GetBytes(body, "input").Array() {
		if item.Type == gjson.String {
			item.Raw = `{"role":"user","content":` + item.Raw + `}`
		}
		items = append(items, item.Raw)
	}
	return []byte(set(string(body), "input", list(items)))
}

type responseStream struct {
	*stream
	// calls holds the first event of each type, for each call that is not complete.
	calls map[string][]event
	// sequence is the number of the next event, since some are dropped and some added.
	sequence int64
}

func (responses) follow(s *stream) follower {
	return &responseStream{stream: s, calls: map[string][]event{}}
}

func (r *responseStream) emit(e event) {
	if get(e.data, "sequence_number").Exists() {
		e = e.with("sequence_number", fmt.Sprint(r.sequence))
	}
	r.sequence++
	r.send(e)
}

func (r *responseStream) take(e event) (err error) {
	data := gjson.Parse(e.data)
	kind, index, item := data.Get("type").Str, data.Get("output_index").Raw, data.Get("item")
	if r.sequence == 0 {
		r.sequence = data.Get("sequence_number").Int()
	}
	switch response := data.Get("response"); {
	case isCallItem(item) && kind == "response.output_item.done":
		return r.release(index, e)
	case isCallItem(item), r.calls[index] != nil, isCallEvent(kind):
		if slices.ContainsFunc(r.calls[index], func(other event) bool { return get(other.data, "type").Str == kind }) {
			return nil
		}
		r.calls[index] = append(r.calls[index], e)
		return r.hold(e)
	case strings.HasSuffix(kind, "text.delta") || kind == "response.refusal.delta":
		return r.say(r.text(index, kind+data.Get("content_index").Raw+data.Get("summary_index").Raw), e, "delta", r.emit)
	case response.Get("output.0").Exists():
		var ruled string
		if err = r.end(true); err == nil {
			ruled, err = r.whole(response.Raw)
			e = e.with("response", ruled)
		}
	case response.Get("id").Str != "":
		r.responses.ContainsOrAdd(response.Get("id").Str, stored{conv: r.conv})
		err = r.end(true)
	case strings.HasSuffix(kind, ".added") && !bringsText(data, item):
	default:
		if strings.HasSuffix(kind, ".done") && index != "" {
			err = r.finish(index, r.emit)
		}
		if err == nil {
			e, err = r.masked(e)
		}
	}
	if err == nil {
		r.emit(e)
	}
	return err
}

// release sends a call's events as it was ruled on, with all its input in one of them.
func (r *responseStream) release(index string, done event) error {
	held := r.calls[index]
	delete(r.calls, index)
	item := get(done.data, "item")
	ruled, denial, err := ruleOnItem(r.exchange, item)
	if err != nil {
		return err
	}
	if denial != "" {
		held = nil
		at := fmt.Sprintf(`"sequence_number":0,"output_index":%s,"item_id":%s,"content_index":0`, cmp.Or(index, "0"), get(ruled, "id").Raw)
		opened := set(set(ruled, "content", "[]"), "status", `"in_progress"`)
		r.emit(named(set(set(done.data, "type", `"response.output_item.added"`), "item", opened)))
		r.emit(named(fmt.Sprintf(`{"type":"response.content_part.added",%s,"part":%s}`, at, outputText(""))))
		r.emit(named(fmt.Sprintf(`{"type":"response.output_text.delta",%s,"logprobs":[],"delta":%s}`, at, quote(denial))))
		r.emit(named(fmt.Sprintf(`{"type":"response.output_text.done",%s,"logprobs":[],"text":%s}`, at, quote(denial))))
		r.emit(named(fmt.Sprintf(`{"type":"response.content_part.done",%s,"part":%s}`, at, outputText(denial))))
	}
	path := itemInput(item)
	input := get(ruled, path)
	for _, e := range held {
		switch kind := get(e.data, "type").Str; {
		case kind == "response.output_item.added" && input.Type == gjson.String:
			r.emit(e.with("item", set(set(ruled, path, `""`), "status", `"in_progress"`)))
		case kind == "response.output_item.added":
			r.emit(e.with("item", ruled))
		case input.Type != gjson.String:
		case strings.HasSuffix(kind, ".delta"):
			r.emit(e.with("delta", input.Raw))
		case strings.HasSuffix(kind, ".done"):
			r.emit(e.with(path, input.Raw))
		}
	}
	r.emit(done.with("item", ruled))
	return nil
}

func (r *responseStream) end(bool) error { return r.finish("", r.emit) }

// isCallEvent reports whether an event of this type carries a part of a tool call.
func isCallEvent(kind string) bool {
	return strings.HasPrefix(kind, "response.function_call_") || strings.HasPrefix(kind, "response.custom_tool_call_")
}

// bringsText reports whether an event that adds a part or an item already has text in it.
func bringsText(data, item gjson.Result) bool {
	return data.Get("part.text").Str != "" || data.Get("annotation").Exists() ||
		item.Get("content.0").Exists() || item.Get("summary.0").Exists()
}
