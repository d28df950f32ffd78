package gateway

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// call is a tool call that the client is to run. Its input is JSON.
type call struct{ id, tool, input string }

// result is what a call returned.
type result struct {
	id, text string
	failed   bool
	// path is where its content stands in the item, and part the type of a text there.
	path, part string
}

// entry is one item of a history. The three APIs' shapes do not overlap, so one reader serves them all.
type entry struct {
	// said are the texts in the user's name, and told those in the system's.
	said, told []string
	calls      []call
	results    []result
}

func readEntry(item gjson.Result) (e entry) {
	role, content := item.Get("role").Str, item.Get("content")
	switch {
	case item.Type == gjson.String:
		e.said = []string{item.Str}
	case role == "tool" || role == "function":
		e.results = []result{{id: cmp.Or(item.Get("tool_call_id").Str, item.Get("name").Str), text: textOf(content), path: "content", part: "text"}}
	case strings.HasSuffix(item.Get("type").Str, "_call_output"):
		e.results = []result{{id: cmp.Or(item.Get("call_id").Str, item.Get("id").Str), text: textOf(item.Get("output")), path: "output", part: "input_text"}}
	case isCallItem(item):
		e.calls = []call{itemCall(item)}
	case role == "assistant":
		for _, block := range content.Array() {
			if block.Get("type").Str == "tool_use" {
				e.calls = append(e.calls, blockCall(block))
			}
		}
		for _, c := range chatCalls(item) {
			e.calls = append(e.calls, chatCall(c))
		}
	case role == "user":
		for i, block := range content.Array() {
			if block.Get("type").Str == "tool_result" {
				e.results = append(e.results, result{
					id: block.Get("tool_use_id").Str, text: textOf(block.Get("content")), failed: block.Get("is_error").Bool(),
					path: fmt.Sprintf("content.%d.content", i), part: "text",
				})
			} else if text := textOf(block); block.Get("type").Str == "document" || strings.HasPrefix(strings.TrimSpace(text), "<") {
				e.told = append(e.told, text) // clients put what they add in tags
			} else if text != "" {
				e.said = append(e.said, text)
			}
		}
	default:
		e.told = []string{textOf(content)}
	}
	return e
}

// textOf returns the text in a content, which is a string, a part or a list of parts.
func textOf(content gjson.Result) string {
	var texts []string
	for _, part := range content.Array() {
		if part.Type == gjson.String {
			texts = append(texts, part.Str)
			continue
		}
		for _, path := range []string{"text", "stdout", "stderr"} {
			if text := part.Get(path).Str; text != "" {
				texts = append(texts, text)
			}
		}
		if source := part.Get("source"); source.Get("type").Str == "text" {
			texts = append(texts, source.Get("data").Str)
		}
	}
	return strings.Join(texts, "\n")
}

// arguments returns a call's arguments as JSON. Some local servers send them as an object, or leave them empty.
func arguments(value gjson.Result) string {
	if value.IsObject() || value.IsArray() {
		return value.Raw
	}
	return cmp.Or(strings.TrimSpace(value.String()), "{}")
}

// freeForm returns the one text that a custom tool takes as a JSON object.
func freeForm(value gjson.Result) string { return `{"input":` + quote(value.Str) + `}` }

// withInput puts a ruled input where a call had its own, in the same form.
func withInput(document, path, input string) string {
	switch {
	case get(document, path).IsObject():
		return set(document, path, input)
	case strings.HasSuffix(path, "input"):
		return set(document, path, quote(get(input, "input").Str))
	}
	return set(document, path, quote(input))
}
