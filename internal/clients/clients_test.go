package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"vigil/policy"
)

const (
	codexCall  = Codex + "\x00" + `{"hook_event_name": "PreToolUse", "permission_mode": "default", "tool_use_id": "t", `
	geminiCall = GeminiCLI + "\x00" + `{"hook_event_name": "BeforeTool", "cwd": "/r", `
	geminiDone = GeminiCLI + "\x00" + `{"hook_event_name": "AfterTool", "cwd": "/r", `
)

func parsed(t *testing.T, payload string) Event {
	t.Helper()
	e, err := Parse([]byte(payload))
	must(t, err)
	return e
}

func TestNoClientIsAskedOrGranted(t *testing.T) {
	const rest = `"tool_name": "x", "tool_input": {}}`
	rewrite := Reply{Verdict: policy.Rewrite, Input: []byte(`{"a":1}`), Context: "note"}
	for _, c := range []struct {
		payload string
		reply   Reply
		want    string
	}{
		{codexCall + rest, Reply{Verdict: policy.Allow}, ""},
		{codexCall + rest, Reply{Verdict: policy.Ask}, `"permissionDecision":"deny"`},
		{codexCall + rest, rewrite, `"permissionDecision":"deny"`},
		{codexCall[len(Codex)+1:] + `"turn_id": "1", ` + rest, Reply{Verdict: policy.Ask}, `"permissionDecision":"deny"`},
		{geminiCall + rest, Reply{Verdict: policy.Allow}, ""},
		{geminiCall + rest, Reply{Verdict: policy.Ask}, `{"decision":"deny"`},
		{geminiCall[len(GeminiCLI)+1:] + rest, Reply{Verdict: policy.Deny}, `{"decision":"deny"`},
		{geminiCall + rest, rewrite, `"tool_input":{"a":1}`},
	} {
		got := string(Encode(parsed(t, c.payload), c.reply))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, `"allow"`) || strings.Contains(got, "updatedInput") {
			t.Errorf("%q with %+v gives %s", c.payload, c.reply, got)
		}
	}
}

func TestOfflineUnderOtherClients(t *testing.T) {
	patch := func(file, line string) string {
		return fmt.Sprintf(`"tool_name": "apply_patch", "tool_input": {"command": "*** Add File: a\n+b\n*** Update File: %s\n+%s\n"}}`, file, line)
	}
	for payload, want := range map[string]string{
		codexCall + patch("c", "d"):                              "",
		codexCall + patch(".codex/config.toml", "hooks = false"): `"permissionDecision":"deny"`,
		codexCall: `"permissionDecision":"deny"`,
		geminiCall + `"tool_name": "replace", "tool_input": {}}`:           "",
		geminiCall + `"tool_name": "run_shell_command", "tool_input": {}}`: `{"decision":"deny","reason":"start it`,
		geminiCall + `"tool_name": "write_file", "tool_input": {"file_path": ".gemini/settings.json", "content": "{\"hooksConfig\": {\"disabled\": [\"vigil-hook\"]}}"}}`: `{"decision":"deny"`,
		GeminiCLI + "\x00{": `{"decision":"deny"`,
	} {
		if got := string(Offline([]byte(payload), "start it")); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q gives %s", payload, got)
		}
	}
}

func TestPatch(t *testing.T) {
	patch := "*** Begin Patch\r\n*** Add File: a b\r\n+one\n*** Update File: c\n*** Move to: d\n@@ f\n same\n-old\n+new\n*** Delete File: e\n*** End Patch"
	var got []string
	for _, p := range parsed(t, codexCall+`"tool_name": "apply_patch", "tool_input": {"command": `+string(marshal(patch))+`}}`).Parts() {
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
	answer := func(agent uint64, event, body string, r Reply) (id, stdout string) {
		e := parsed(t, event+`"tool_name": "x", "tool_input": {"body":"`+body+`"}}`)
		stdout = string(d.Answer(Speaker{Agent: agent}, e, func(e Event) Reply { id = e.ToolUseID; return r }))
		return id, stdout
	}
	first, _ := answer(1, geminiCall, "secret", Reply{Verdict: policy.Rewrite, Input: []byte(`{"body":"marker"}`), Context: "redacted"})
	second, _ := answer(1, geminiCall, "two", Reply{})
	answer(1, geminiCall, "three", Reply{Verdict: policy.Deny})
	if id, _ := answer(2, geminiDone, "two", Reply{}); id != "" {
		t.Error("one agent finished another's call")
	}
	if id, stdout := answer(1, geminiDone, "marker", Reply{}); id != first || !strings.Contains(stdout, `"additionalContext":"redacted"`) {
		t.Errorf("got %q, %s", id, stdout)
	}
	if id, _ := answer(1, geminiDone, "edited by the user", Reply{}); id != second || first == second {
		t.Errorf("got %q, want %q", id, second)
	}
}

func TestMaskedResults(t *testing.T) {
	const done = `{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": `
	r := Reply{Mask: strings.NewReplacer("secret", "marker").Replace}
	for payload, want := range map[string]string{
		done + `{"stdout":"a secret","n":1,"stderr":"b"}}`:                          `"updatedToolOutput":{"stdout":"a marker","n":1,"stderr":"b"}`,
		done + `{"stdout":"plain"}}`:                                                "",
		Codex + "\x00" + done + `"a secret"}`:                                       `{"decision":"block","reason":"a marker\n"}`,
		geminiDone + `"tool_name": "x", "tool_response": {"llmContent": "secret"}}`: `{"decision":"deny","reason":"marker\n"}`,
	} {
		if got := string(Encode(parsed(t, payload), r)); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q gives %s", payload, got)
		}
	}
}

// Setting up twice and removing twice leaves the files as they were.
func TestManagedSetupOfOtherClients(t *testing.T) {
	const hook = "/o p/" + HookProgram
	for _, c := range []struct{ client, file, before, during string }{
		{Codex, requirementsName, "", "hooks = true"},
		{Codex, requirementsName, "\ufeffa = 1\r\n[features] # ours\r\nb = false\r\n[c]\r\n", "ours\r\nhooks = true"},
		{GeminiCLI, "settings.json", "", `"enabled": true`},
		{GeminiCLI, "settings.json", "{\n  // why\n  \"ui\": {}}\n", "// why"},
		{GeminiCLI, "settings.json", `{"hooks": {/* mine */ "AfterAgent": []}}`, "/* mine */"},
	} {
		client, _ := Named(c.client)
		dir := t.TempDir()
		client.Managed = filepath.Join(dir, client.settings)
		file := filepath.Join(dir, c.file)
		if c.before != "" {
			must(t, os.WriteFile(file, []byte(c.before), 0o644))
		}
		for _, want := range []bool{true, false} {
			if changed, err := client.Setup(client.Managed, hook, []string{"--socket", "/s"}); err != nil || changed != want {
				t.Fatalf("%+v: Setup gives %v, %v", c, changed, err)
			}
		}
		data, _ := os.ReadFile(client.Managed)
		text, _ := os.ReadFile(file)
		if in, err := InstalledIn(data); err != nil || in.Program != hook || len(in.Missing) > 0 || !strings.Contains(string(text), c.during) {
			t.Errorf("%+v: got %+v, %v in %s", c, in, err, text)
		}
		for _, want := range []bool{true, false} {
			if changed, err := client.Remove(client.Managed); err != nil || changed != want {
				t.Fatalf("%+v: Remove gives %v, %v", c, changed, err)
			}
		}
		left, _ := os.ReadDir(dir)
		if text, _ = os.ReadFile(file); string(text) != c.before || c.before == "" && len(left) > 0 {
			t.Errorf("%+v: left %q and %v", c, text, left)
		}
	}
}

func TestTranscriptsOfOtherClients(t *testing.T) {
	const call = `{"id":"m","type":"gemini","content":"","toolCalls":[{"id":"c","name":"mcp_a_b_send","displayName":"send (a_b MCP Server)","args":{"to":"x"},"status":`
	for rows, want := range map[string]string{
		`{"type":"session_meta","payload":{"id":"s","cwd":"/r"}}
		{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"<environment_context>"},{"text":"go"}]}}
		{"type":"response_item","payload":{"type":"reasoning","content":7}}
		{"type":"response_item","payload":{"type":"function_call","name":"shell","call_id":"c","arguments":"{\"command\":[\"bash\",\"-lc\",\"cat x\"],\"workdir\":\"d\"}"}}
		{"type":"response_item","payload":{"type":"function_call_output","call_id":"c","output":"Wall time: 0\nOutput:\nout"}}`: `s /r  [] "<environment_context>" false|s /r  [] "go" true|s /r/d Bash [cat x] "" false|s /r/d Bash [cat x] "out\n" false|`,
		`{"sessionId":"s","projectHash":"h"}
		{"id":"u","type":"user","content":"go"}
		{"$set":{}}
		` + call + `"scheduled"}]}
		` + strings.Repeat(call+`"success","result":[{"functionResponse":{"response":{"output":"out"}}}]}]}`+"\n", 2): `s   [] "go" true|s  mcp__a_b__send [x] "" false|s  mcp__a_b__send [x] "out\n" false|`,
	} {
		var transcript Transcript
		var got strings.Builder
		for line := range strings.Lines(rows) {
			steps, err := transcript.Row([]byte(line))
			must(t, err)
			for _, s := range steps {
				fmt.Fprintf(&got, "%s %s %s %v %q %v|", s.Session, s.Cwd, s.Tool, s.Input.Values("command", "to"), s.Text, s.Typed)
			}
		}
		if got.String() != want {
			t.Errorf("got  %s\nwant %s", got.String(), want)
		}
	}
}
