package clients

import (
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
		var members object
		for argument := range strings.FieldsSeq(arguments) {
			members.set(argument, marshal("text"), true)
		}
		tool := tools.ForCall(name, inputOf(members))
		if _, sends := tool.Sender(inputOf(members)); sends || tool.Kind == Send {
			t.Errorf("%s sends one of %s", name, arguments)
		}
		members.set("unheard_of", marshal("text"), true)
		if sender, sends := tool.Sender(inputOf(members)); !sends || slices.Contains(sender.Private, "unheard_of") {
			t.Errorf("%s keeps an argument that the table does not know", name)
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
