package payload

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/clients"
	"vigil/internal/clients/setup"
	"vigil/internal/support/lenientjson"
	"vigil/policy"
)

const (
	codexCall  = clients.Codex + "\x00" + `{"hook_event_name": "PreToolUse", "permission_mode": "default", "tool_use_id": "t", `
	geminiCall = clients.GeminiCLI + "\x00" + `{"hook_event_name": "BeforeTool", "cwd": "/r", `
	geminiDone = clients.GeminiCLI + "\x00" + `{"hook_event_name": "AfterTool", "cwd": "/r", `
)

func parsed(t *testing.T, payload string) Event {
	t.Helper()
	e, err := Parse([]byte(payload))
	must(t, err)
	return e
}

func TestNoClientIsAskedOrGranted(t *testing.T) {
	const rest = `"tool_name": "x", "tool_input": {}}`
	rewrite := toolcall.Reply{Verdict: policy.Rewrite, Input: []byte(`{"a":1}`), Context: "note"}
	for _, c := range []struct {
		payload string
		reply   toolcall.Reply
		want    string
	}{
		{codexCall + rest, toolcall.Reply{Verdict: policy.Allow}, ""},
		{codexCall + rest, toolcall.Reply{Verdict: policy.Ask}, `"permissionDecision":"deny"`},
		{codexCall[len(clients.Codex)+1:] + `"turn_id": "1", ` + rest, rewrite, `"permissionDecision":"deny"`}, // it may be Claude Code
		{codexCall[len(clients.Codex)+1:] + `"turn_id": "1", ` + rest, toolcall.Reply{Verdict: policy.Ask}, `"permissionDecision":"deny"`},
		{geminiCall + rest, toolcall.Reply{Verdict: policy.Allow}, ""},
		{geminiCall + rest, toolcall.Reply{Verdict: policy.Ask}, `{"decision":"deny"`},
		{geminiCall[len(clients.GeminiCLI)+1:] + rest, toolcall.Reply{Verdict: policy.Deny}, `{"decision":"deny"`},
		{geminiCall + rest, rewrite, `"tool_input":{"a":1}`},
	} {
		got := string(Encode(parsed(t, c.payload), c.reply))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, `"allow"`) || strings.Contains(got, "updatedInput") {
			t.Errorf("%q with %+v gives %s", c.payload, c.reply, got)
		}
	}
}

// Codex takes a new input only with "allow", which grants nothing there.
func TestCodexIsGivenANewInput(t *testing.T) {
	e := parsed(t, codexCall+`"tool_name": "x", "tool_input": {}}`)
	got := string(Encode(e, toolcall.Reply{Verdict: policy.Rewrite, Input: []byte(`{"a":1}`)}))
	if !strings.Contains(got, `"permissionDecision":"allow","updatedInput":{"a":1}`) {
		t.Error(got)
	}
}

func TestOfflineUnderOtherClients(t *testing.T) {
	patch := func(file, line string) string {
		return fmt.Sprintf(`"tool_name": "apply_patch", "tool_input": {"command": "*** Add File: a\n+b\n*** Update File: %s\n+%s\n"}}`, file, line)
	}
	for payload, want := range map[string]string{
		codexCall + patch("c", "d"):                                                               "",
		codexCall + patch(".codex/config.toml", "hooks = false"):                                  `"permissionDecision":"deny"`,
		codexCall + patch(".env", "KEY=VIGIL0a1b2c3d4e5"):                                         "holds a stand-in",
		geminiCall + `"tool_name": "read_file", "tool_input": {"file_path": "VIGIL0a1b2c3d4e5"}}`: "",
		codexCall: `"permissionDecision":"deny"`,
		geminiCall + `"tool_name": "replace", "tool_input": {}}`:           "",
		geminiCall + `"tool_name": "run_shell_command", "tool_input": {}}`: `{"decision":"deny","reason":"start it`,
		geminiCall + `"tool_name": "write_file", "tool_input": {"file_path": ".gemini/settings.json", "content": "{\"hooksConfig\": {\"disabled\": [\"vigil-hook\"]}}"}}`: `{"decision":"deny"`,
		clients.GeminiCLI + "\x00{": `{"decision":"deny"`,
	} {
		if got := string(Offline([]byte(payload), "start it")); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q gives %s", payload, got)
		}
	}
}

func TestPatch(t *testing.T) {
	patch := "*** Begin Patch\r\n*** Add File: a b\r\n+one\n*** Update File: c\n*** Move to: d\n@@ f\n same\n-old\n+new\n*** Delete File: e\n*** End Patch"
	var got []string
	for _, p := range parsed(t, codexCall+`"tool_name": "apply_patch", "tool_input": {"command": `+string(lenientjson.MustMarshal(patch))+`}}`).Parts() {
		got = append(got, fmt.Sprint(p.Input.Values("file_path", "new_string", "old_string"), p.Whole))
	}
	if want := []string{"[a b one\n ] true", "[c  ] true", "[d same\nnew\n same\nold\n] false", "[e  ] true"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if _, err := parsePatch(strings.Repeat("*** Delete File: e\n", maxPatched+1)); err == nil {
		t.Error("a patch of any size is taken")
	}
}

func TestGeminiCalls(t *testing.T) {
	e := parsed(t, geminiCall+`"tool_name": "mcp_my_office_send", "tool_input": {}, "mcp_context": {"server_name": "my_office", "tool_name": "send"}}`)
	if e.Tool != "mcp__my_office__send" {
		t.Errorf("got %q", e.Tool)
	}
	e = parsed(t, geminiCall+`"tool_name": "web_fetch", "tool_input": {"prompt": "Compare https://a.example/x and\nhttp://b.example"}}`)
	if got := e.Input.Values("url"); !slices.Equal(got, []string{"https://a.example/x", "http://b.example"}) {
		t.Errorf("got %q", got)
	}
	e = parsed(t, geminiDone+`"tool_name": "run_shell_command", "tool_input": {"dir_path": "sub"},
		"tool_response": {"llmContent": "<untrusted_context>\nOutput: A=b", "returnDisplay": "unseen"}}`)
	if e.Cwd != "/r/sub" || e.Text != "A=b\n" || e.Failed {
		t.Errorf("got %+v", e)
	}
}

func TestResultsFindTheirCalls(t *testing.T) {
	var d Dialogue
	answer := func(agent uint64, event, body string, r toolcall.Reply) (id, stdout string) {
		e := parsed(t, event+`"tool_name": "x", "tool_input": {"body":"`+body+`"}}`)
		stdout = string(d.Answer(Speaker{Agent: agent}, e, func(e toolcall.Event) toolcall.Reply { id = e.ToolUseID; return r }))
		return id, stdout
	}
	first, _ := answer(1, geminiCall, "secret", toolcall.Reply{Verdict: policy.Rewrite, Input: []byte(`{"body":"marker"}`), Context: "redacted"})
	second, _ := answer(1, geminiCall, "two", toolcall.Reply{})
	answer(1, geminiCall, "three", toolcall.Reply{Verdict: policy.Deny})
	if id, _ := answer(2, geminiDone, "two", toolcall.Reply{}); id != "" {
		t.Error("one agent finished another's call")
	}
	if id, stdout := answer(1, geminiDone, "marker", toolcall.Reply{}); id != first || !strings.Contains(stdout, `"additionalContext":"redacted"`) {
		t.Errorf("got %q, %s", id, stdout)
	}
	if id, _ := answer(1, geminiDone, "edited by the user", toolcall.Reply{}); id != second || first == second {
		t.Errorf("got %q, want %q", id, second)
	}
}

func TestMaskedResults(t *testing.T) {
	const done = `{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": `
	r := toolcall.Reply{Mask: strings.NewReplacer("secret", "marker").Replace}
	for payload, want := range map[string]string{
		done + `{"stdout":"a secret","n":1,"stderr":"b"}}`:                          `"updatedToolOutput":{"stdout":"a marker","n":1,"stderr":"b"}`,
		done + `{"stdout":"plain"}}`:                                                "",
		clients.Codex + "\x00" + done + `"a secret"}`:                               `{"decision":"block","reason":"The call ran. This is its result, with secrets masked by VIGIL:\na marker\n"}`,
		geminiDone + `"tool_name": "x", "tool_response": {"llmContent": "secret"}}`: `{"decision":"deny","reason":"The call ran. This is its result, with secrets masked by VIGIL:\nmarker\n"}`,
	} {
		if got := string(Encode(parsed(t, payload), r)); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q gives %s", payload, got)
		}
	}
}

func TestParse(t *testing.T) {
	e, err := Parse([]byte("\ufeff" + `{"hook_event_name": "PostToolUse", "session_id": "s", "agent_id": "a", "cwd": "/r",
		"permission_mode": "default", "effort": {"level": "medium"}, "tool_name": "mcp__x__y", "tool_use_id": "t",
		"tool_input": {"a": [1, {"b": "c"}], "d": {}, "e": "f"},
		"tool_response": [{"type": "text", "text": "one"}, {"api_key": "two", "n": 3}]}` + "\r\n"))
	must(t, err)
	if e.Moment != toolcall.AfterTool || e.Session != "s" || e.Subagent != "a" || !e.CanAsk || e.Text != "one\napi_key: two\n" {
		t.Errorf("got %+v", e)
	}
	if in := e.Input; !slices.Equal(in.Arguments, []string{"a", "d", "e"}) || in.Value("b") != "c" || in.Value("e") != "f" || in.Value("d") != "" {
		t.Errorf("got %+v", in)
	}
}

func TestEncode(t *testing.T) {
	call := toolcall.Event{Moment: toolcall.BeforeTool, Name: clients.EventPreTool}
	attended := toolcall.Event{Moment: toolcall.BeforeTool, Name: clients.EventPreTool, CanAsk: true}
	for _, c := range []struct {
		event toolcall.Event
		reply toolcall.Reply
		want  string
	}{
		{call, toolcall.Reply{}, ""},
		{call, toolcall.Reply{Verdict: policy.Allow}, ""},
		{call, toolcall.Reply{Verdict: policy.Rewrite, Input: []byte(`{"a":1}`)}, `{"hookEventName":"PreToolUse","updatedInput":{"a":1}}`},
		{call, toolcall.Reply{Verdict: policy.Deny, Reason: "no"}, `"permissionDecision":"deny","permissionDecisionReason":"no"`},
		{call, toolcall.Reply{Verdict: policy.Ask}, `"permissionDecision":"deny"`},
		{attended, toolcall.Reply{Verdict: policy.Ask}, `"permissionDecision":"ask"`},
		{toolcall.Event{Moment: toolcall.ConfigChange}, toolcall.Reply{Verdict: policy.Deny, Reason: "no"}, `"decision":"block"`},
	} {
		if got := string(Encode(Event{Event: c.event}, c.reply)); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v gives %s", c.reply, got)
		}
	}
}

func TestOffline(t *testing.T) {
	const pre = `{"hook_event_name": "PreToolUse", `
	for payload, want := range map[string]string{
		pre + `"tool_name": "Read", "tool_input": {}}`:                                                                                   "",
		pre + `"tool_name": "Edit", "tool_input": {}}`:                                                                                   "",
		pre + `"tool_name": "Bash", "tool_input": {}, "permission_mode": "default"}`:                                                     `"ask","permissionDecisionReason":"start it"`,
		pre + `"tool_name": "mcp__a__b", "tool_input": {}, "permission_mode": "auto"}`:                                                   `"deny","permissionDecisionReason":"start it`,
		pre + `"tool_name": "Write", "tool_input": {"file_path": "/r/.claude/settings.json", "content": "{\"disableAllHooks\": true}"}}`: `"deny"`,
		pre:                                  `"deny"`,
		`{"hook_event_name": "PostToolUse"}`: "",
		`{"hook_event_name": "PostToolUse", "tool_input": 1}`: "could not check a PostToolUse event",
	} {
		if got := string(Offline([]byte(payload), "start it")); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s gives %s", payload, got)
		}
	}
}

func TestWithNoDaemonUnknownTextIsAskedAbout(t *testing.T) {
	for input, asked := range map[string]bool{`"limit":5`: false, `"fast":true`: false, `"url":"https://a.example/"`: true} {
		payload := `{"hook_event_name":"PreToolUse","permission_mode":"default","tool_name":"Read","tool_input":{"file_path":"a",` + input + "}}"
		if reply := Offline([]byte(payload), "down"); strings.Contains(string(reply), `"ask"`) != asked {
			t.Errorf("%s: %s", input, reply)
		}
	}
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
		_, _ = setup.InstalledIn(data)
		clients.CommandsIn(".mcp.json", data)
		// What may be a call and cannot be read is never let through in silence.
		if e, err := Parse(data); err != nil && e.MayBeCall() && len(Offline(data, "down")) == 0 {
			t.Errorf("%q is not refused", data)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
