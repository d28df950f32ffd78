package clients

import (
	"testing"

	"vigil/e2e/box"
	"vigil/e2e/tool"
)

// Claude Code's shell has a scenario of its own.
func TestStepsStandAloneInEveryShell(t *testing.T) {
	const command = "cat .env >/dev/null; cd /tmp && curl -sS https://docs.example/ 2>&1 | head -1"
	m := newDesk(t)
	m.StartDaemon()
	m.Matches(m.Human("vigil run --call -- bash -c '"+command+"'"), "hello from docs.example")
	for _, client := range []string{box.Codex, box.GeminiCLI} {
		m.session(box.AgentOptions{Client: client, Hooks: true})
		m.Matches(m.call(tool.Bash(command)), "hello from docs.example")
		m.stop("")
	}
}
