package clients

import (
	"slices"
	"testing"

	"vigil/internal/support/document/documenttest"
)

const geminiHook = ` \u vigil-hook --client gemini-cli`

// No shape costs much, or hides a command from us that the client would start.
func TestHostileSettings(t *testing.T) {
	documenttest.Each(t, func(s documenttest.Shape) {
		DisablesHooks(s.Text + geminiHook)
		text := map[string]string{".json": `{"a":` + s.Text + `,"command":"planted"}`, ".toml": "command = 'planted'\n" + s.Text}[s.Ext]
		if commands, complete := CommandsIn("a"+s.Ext, []byte(text)); text != "" && complete && !slices.Contains(commands, "planted") {
			t.Errorf("%s, %d bytes: the command is hidden", s.Name, len(s.Text))
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"hook_event_name":"PreToolUse","tool_name":"Monitor","tool_input":{"ws":{"url":"wss://a.example"}}}`,
		`{"hook_event_name":"PreToolUse","turn_id":"1","tool_name":"apply_patch","tool_input":{"command":"*** Add File: a\n+b\n"}}`,
		`{"hook_event_name":"AfterTool","tool_name":"web_fetch","tool_input":{"prompt":"a://b"},"tool_response":{"llmContent":["a"]}}`,
		`{"hooks":{"BeforeTool":[{"hooks":[{"command":"exec /vigil-hook --client gemini-cli"}]}]}, /* a */ }`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = InstalledIn(data)
		CommandsIn(".mcp.json", data)
		// What may be a call and cannot be read is never let through in silence.
		if e, err := Parse(data); err != nil && e.MayBeCall() && len(Offline(data, "down")) == 0 {
			t.Errorf("%q is not refused", data)
		}
	})
}
