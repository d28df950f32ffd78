package clients

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"vigil/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestParse(t *testing.T) {
	e, err := Parse([]byte("\ufeff" + `{"hook_event_name": "PostToolUse", "session_id": "s", "agent_id": "a", "cwd": "/r",
		"permission_mode": "default", "effort": {"level": "medium"}, "tool_name": "mcp__x__y", "tool_use_id": "t",
		"tool_input": {"a": [1, {"b": "c"}], "d": {}, "e": "f"},
		"tool_response": [{"type": "text", "text": "one"}, {"api_key": "two", "n": 3}]}` + "\r\n"))
	must(t, err)
	if e.Moment != AfterTool || e.Session != "s" || e.Subagent != "a" || !e.CanAsk || e.Text != "one\napi_key: two\n" {
		t.Errorf("got %+v", e)
	}
	if in := e.Input; !slices.Equal(in.Arguments, []string{"a", "d", "e"}) || in.Value("b") != "c" || in.Value("e") != "f" || in.Value("d") != "" {
		t.Errorf("got %+v", in)
	}
}

func TestEncode(t *testing.T) {
	call := Event{Moment: BeforeTool, Name: eventPreTool}
	attended := Event{Moment: BeforeTool, Name: eventPreTool, CanAsk: true}
	for _, c := range []struct {
		event Event
		reply Reply
		want  string
	}{
		{call, Reply{}, ""},
		{call, Reply{Verdict: policy.Allow}, ""},
		{call, Reply{Verdict: policy.Rewrite, Input: []byte(`{"a":1}`)}, `{"hookEventName":"PreToolUse","updatedInput":{"a":1}}`},
		{call, Reply{Verdict: policy.Deny, Reason: "no"}, `"permissionDecision":"deny","permissionDecisionReason":"no"`},
		{call, Reply{Verdict: policy.Ask}, `"permissionDecision":"deny"`},
		{attended, Reply{Verdict: policy.Ask}, `"permissionDecision":"ask"`},
		{Event{Moment: ConfigChange}, Reply{Verdict: policy.Deny, Reason: "no"}, `"decision":"block"`},
	} {
		if got := string(Encode(c.event, c.reply)); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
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

func TestTools(t *testing.T) {
	tools, err := NewTools(Tables{Destination: []string{"peer_name"}, Tools: []Tool{{Match: []string{"mcp__wiki__*"}, Kind: Send, Host: "Wiki.Corp.example"}}})
	must(t, err)
	for name, want := range map[string]string{
		"Bash": "shell tool:bash", "mcp__Ops__anything": "send mcp:ops", "mcp__ops__fetch": "fetch mcp:ops",
		"mcp__wiki__fetch": "send wiki.corp.example", "WebSearch": "send " + WebSearch,
	} {
		if tool := tools.Lookup(name); string(tool.Kind)+" "+tool.Host != want {
			t.Errorf("%s is %+v", name, tool)
		}
	}
	if !tools.Picks(Tool{}, "peerName") || !tools.Picks(Tool{}, "WEBHOOK-URL") || tools.Picks(Tool{}, "body") {
		t.Error("destination arguments are not told from data")
	}
	must(t, Tables{Tools: tools.tools}.Validate())
	for want, tool := range map[string]Tool{
		`no "match"`: {Kind: Send}, `"a["`: {Match: []string{"a["}, Kind: Send}, `"fly"`: {Match: []string{"a"}, Kind: "fly"},
		"in code": {Match: []string{"a"}, Kind: Shell}, "in file and content": {Match: []string{"a"}, Kind: Write},
	} {
		if _, err := NewTools(Tables{Tools: []Tool{tool}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", tool, err)
		}
	}
}

const ownSettings = `{
  "model": "a<b",
  "hooks": {
    "PreToolUse": [
      {
        "matcher": "Bash",
        "hooks": [
          {
            "type": "command",
            "command": "lint && true"
          }
        ]
      }
    ]
  },
  "big": 12345678901234567890
}
`

func TestSetupKeepsWhatIsThere(t *testing.T) {
	dir := t.TempDir()
	file, target, hook := filepath.Join(dir, "settings.json"), filepath.Join(dir, "dotfiles.json"), filepath.Join(dir, "a b", HookProgram)
	must(t, os.WriteFile(target, []byte("\ufeff"+strings.ReplaceAll(ownSettings, "\n", "\r\n")), 0o600))
	must(t, os.Symlink(target, file))
	for i, c := range []struct {
		hook    string
		changes bool
	}{{"/old/" + HookProgram, true}, {hook, true}, {hook, false}} {
		if changed, err := Setup(file, c.hook, nil); err != nil || changed != c.changes {
			t.Fatalf("setup %d: %v, %v", i, changed, err)
		}
	}
	data, err := os.ReadFile(target)
	must(t, err)
	for part, want := range map[string]int{HookProgram: len(claudeCode().events), `"args": []`: len(claudeCode().events), `"onFailure": "block"`: 1, "lint && true": 1} {
		if got := strings.Count(string(data), part); got != want {
			t.Errorf("%d of %s in %s", got, part, data)
		}
	}
	if in, err := Installed(file); err != nil || in.Program != hook || in.Working() {
		t.Errorf("with no program: %+v, %v", in, err)
	}
	must(t, os.Mkdir(filepath.Dir(hook), 0o755))
	must(t, os.WriteFile(hook, nil, 0o755))
	if in, err := Installed(file); err != nil || !in.Working() {
		t.Errorf("with the program: %+v, %v", in, err)
	}

	for _, want := range []bool{true, false} {
		if changed, err := claudeCode().Remove(file); err != nil || changed != want {
			t.Fatalf("remove: %v, %v", changed, err)
		}
	}
	data, err = os.ReadFile(target)
	must(t, err)
	info, err := os.Stat(target)
	must(t, err)
	if string(data) != ownSettings || info.Mode().Perm() != 0o600 {
		t.Errorf("left with mode %v: %s", info.Mode(), data)
	}
}

func TestManagedSettingsAreReadableAndGoWhole(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	file := filepath.Join(t.TempDir(), ManagedSettings)
	_, err := Setup(file, "/bin/"+HookProgram, []string{"--socket", "/s"})
	must(t, err)
	for _, name := range []string{file, filepath.Dir(file), filepath.Dir(filepath.Dir(file))} {
		if info, err := os.Stat(name); err != nil || info.Mode()&0o004 == 0 {
			t.Errorf("users cannot read %s: %v", name, err)
		}
	}
	_, err = claudeCode().Remove(file)
	must(t, err)
	if _, err := os.Stat(file); !os.IsNotExist(err) {
		t.Errorf("the file stays: %v", err)
	}
}

func TestSetupLeavesBrokenSettingsAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "settings.json")
	for content, cause := range map[string]string{
		"{\n\"a\": 1,\n}": "line 2", "[]": "not a JSON object", `{"hooks": 1}`: "hooks:", `{"hooks": {"PreToolUse": {}}}`: "hooks.PreToolUse",
	} {
		must(t, os.WriteFile(file, []byte(content), 0o600))
		_, err := Setup(file, "/bin/"+HookProgram, nil)
		if now, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), cause) || string(now) != content {
			t.Errorf("%s: %v, and it is now %s", content, err, now)
		}
	}
}

func FuzzReplace(f *testing.F) {
	f.Add(`{"a" : [1, "b\"", {"c\u00e9": null, "": [[]]}], "d":"e"}`)
	f.Fuzz(func(t *testing.T, raw string) {
		in, err := ParseInput([]byte(raw))
		if err != nil || len(in.Leaves) == 0 || !json.Valid([]byte(raw)) {
			return
		}
		texts := map[int]string{}
		for i, leaf := range in.Leaves {
			texts[i] = leaf.Text + `"`
		}
		out, err := ParseInput(in.Replace(texts))
		must(t, err)
		if !slices.EqualFunc(in.Leaves, out.Leaves, func(a, b Leaf) bool {
			return a.Kind == b.Kind && a.Argument == b.Argument && (b.Text == a.Text+`"` || a.Kind == Number && a.Text == b.Text)
		}) {
			t.Errorf("%s became %s", raw, out.raw)
		}
	})
}
