package toolcall

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// The arguments that the clients declare cost nothing: none counts as sent.
func TestOrdinaryArgumentsAreKept(t *testing.T) {
	tools, err := NewTools(Tables{})
	if err != nil {
		t.Fatal(err)
	}
	for name, arguments := range map[string]string{
		"Bash":              "command timeout description run_in_background dangerouslyDisableSandbox",
		"Monitor":           "command description timeout_ms",
		"Agent":             "description prompt subagent_type model effort run_in_background name team_name mode isolation",
		"Read":              "file_path offset limit pages allow_large",
		"Grep":              "pattern path glob output_mode -B -A -C context -n -i -o type head_limit offset multiline",
		"Edit":              "file_path old_string new_string replace_all",
		"NotebookEdit":      "notebook_path cell_id new_source cell_type edit_mode",
		"TaskUpdate":        "taskId subject description activeForm status addBlocks addBlockedBy owner metadata",
		"AskUserQuestion":   "questions answers annotations metadata",
		"apply_patch":       "command",
		"run_shell_command": "command description dir_path is_background delay_ms additional_permissions",
		"replace":           "file_path instruction old_string new_string allow_multiple",
		"read_file":         "file_path start_line end_line",
	} {
		members := map[string]string{}
		for argument := range strings.FieldsSeq(arguments) {
			members[argument] = "text"
		}
		tool := tools.ForCall(name, InputOf(members))
		if _, sends := tool.Sender(InputOf(members)); sends || tool.Kind == Send {
			t.Errorf("%s sends one of %s", name, arguments)
		}
		members["unheard_of"] = "text"
		if sender, sends := tool.Sender(InputOf(members)); !sends || slices.Contains(sender.Private, "unheard_of") {
			t.Errorf("%s keeps an argument that the table does not know", name)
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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
