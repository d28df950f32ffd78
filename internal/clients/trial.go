package clients

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"vigil/internal/support/shell"
)

// beforeTool returns the client's names for the event before a tool call, and for its shell tool.
func (c Client) beforeTool() (event, shellTool string) {
	if c.Name == GeminiCLI {
		return eventBeforeTool, "run_shell_command"
	}
	return eventPreTool, "Bash"
}

// HookCommand returns the program and arguments that a settings file runs as VIGIL's hook before a tool call.
func (c Client) HookCommand(file string) ([]string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	_, hooks, err := c.parseSettings(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	event, _ := c.beforeTool()
	var groups []struct {
		Hooks []struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		} `json:"hooks"`
	}
	_ = json.Unmarshal(hooks.get(event), &groups) // it skips other people's entries of another shape
	for _, group := range groups {
		for _, entry := range group.Hooks {
			if program, _ := HookOf(entry.Command); program != "" {
				return shell.Executed(entry.Command), nil
			} else if filepath.Base(entry.Command) == HookProgram {
				return append([]string{entry.Command}, entry.Args...), nil
			}
		}
	}
	return nil, fmt.Errorf("%s has no hook for %s", file, event)
}

// ShellEvent returns what the client sends its hook before it runs a shell command.
func (c Client) ShellEvent(session, toolUseID, cwd, command string) []byte {
	event, tool := c.beforeTool()
	return marshal(object{
		{"hook_event_name", marshal(event)}, {"session_id", marshal(session)}, {"cwd", marshal(cwd)},
		{"tool_name", marshal(tool)}, {"tool_use_id", marshal(toolUseID)},
		{"tool_input", marshal(object{{"command", marshal(command)}})},
	})
}
