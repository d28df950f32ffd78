package clients

import (
	"errors"
	"path"
	"path/filepath"
	"strings"

	"vigil/internal/support/document"
	"vigil/internal/support/lenientjson"
	"vigil/internal/support/shell"
)

// Launchers lists the files that have a client start programs of its own. It leaves
// out those in the home that a client rewrites in the ordinary course of things.
func Launchers(project, home string) (files []string) {
	for _, name := range []string{".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json"} {
		files = append(files, path.Join(project, name), path.Join(home, name))
	}
	if project != home {
		files = append(files, path.Join(project, ".codex/config.toml"), path.Join(project, ".gemini/settings.json"))
	}
	return files
}

// CommandsIn returns the commands in such a file. One with a syntax error starts nothing. One that
// is past the limits may start any program, and for it complete is false.
func CommandsIn(file string, data []byte) (commands []string, complete bool) {
	var settings document.Node
	var err error
	if data = lenientjson.TrimBOM(data); path.Ext(file) == ".toml" {
		settings, err = document.ReadTOML(data)
	} else if data, err = document.StandardJSON(data); err == nil {
		settings, err = document.ReadJSON(data)
	}
	return appendCommands(nil, settings), !errors.Is(err, document.ErrLimit)
}

// appendCommands adds every string under the key "command".
func appendCommands(commands []string, node document.Node) []string {
	if node.Key == "command" && node.Kind == document.String {
		return append(commands, node.Text)
	}
	for _, child := range node.Children {
		commands = appendCommands(commands, child)
	}
	return commands
}

// HookOf returns the program and the client in a shell command that does nothing
// but become VIGIL's hook. For any other command they are empty.
func HookOf(command string) (program, client string) {
	if !strings.Contains(command, HookProgram) {
		return "", ""
	}
	argv := shell.Executed(command)
	if len(argv) < 3 || filepath.Base(argv[0]) != HookProgram || argv[1] != "--client" {
		return "", ""
	}
	return argv[0], argv[2]
}
