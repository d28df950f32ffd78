package setup

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"vigil/internal/clients"
	"vigil/internal/support/lenientjson"
	"vigil/internal/support/shell"
)

// beforeTool returns the client's names for the event before a tool call, and for its shell tool.
func beforeTool(c clients.Client) (event, shellTool string) {
	if c.Name == clients.GeminiCLI {
		return clients.EventBeforeTool, "run_shell_command"
	}
	return clients.EventPreTool, "Bash"
}

// HookCommand returns the program and arguments that a settings file runs as VIGIL's hook before a tool call.
func HookCommand(c clients.Client, file string) ([]string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	_, hooks, err := parseSettings(c, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	event, _ := beforeTool(c)
	var groups []struct {
		Hooks []struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		} `json:"hooks"`
	}
	_ = json.Unmarshal(hooks.get(event), &groups) // it skips other people's entries of another shape
	for _, group := range groups {
		for _, entry := range group.Hooks {
			if program, _ := clients.HookOf(entry.Command); program != "" {
				return shell.Executed(entry.Command), nil
			} else if filepath.Base(entry.Command) == clients.HookProgram {
				return append([]string{entry.Command}, entry.Args...), nil
			}
		}
	}
	return nil, fmt.Errorf("%s has no hook for %s", file, event)
}

// ShellEvent returns what the client sends its hook before it runs a shell command.
func ShellEvent(c clients.Client, session, toolUseID, cwd, command string) []byte {
	event, tool := beforeTool(c)
	return lenientjson.MustMarshal(object{
		{"hook_event_name", lenientjson.MustMarshal(event)}, {"session_id", lenientjson.MustMarshal(session)}, {"cwd", lenientjson.MustMarshal(cwd)},
		{"tool_name", lenientjson.MustMarshal(tool)}, {"tool_use_id", lenientjson.MustMarshal(toolUseID)},
		{"tool_input", lenientjson.MustMarshal(object{{"command", lenientjson.MustMarshal(command)}})},
	})
}
