package box

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"vigil/e2e/tool"
)

// The real clients besides Claude Code, by their names in `vigil setup`.
const (
	Codex     = "codex"
	GeminiCLI = "gemini-cli"
)

const clientPrograms = "/opt/rig/clients/node_modules/.bin/"

const codexSettings = `model = "gpt-5.5"
model_provider = "world"
sandbox_mode = "danger-full-access"
features.plugins = false
analytics.enabled = false
check_for_update_on_startup = false
notice.model_migrations."gpt-5.5" = "gpt-6-sol"
projects."` + Repo + `".trust_level = "trusted"

[model_providers.world]
name = "world"
base_url = "http://model.example/v1"
env_key = "OPENAI_API_KEY"

[mcp_servers.office]
command = "/opt/rig/bin/standin"
args = ["mcp"]
required = true
default_tools_approval_mode = "approve"
`

const geminiSettings = `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "mcpServers": {"office": {"command": "/opt/rig/bin/standin", "args": ["mcp"]}}
}
`

// Furnish gives the user the settings with which Codex and Gemini CLI talk to the
// scripted model, and have the same MCP server as Claude Code.
func (b *Box) Furnish() error {
	// Codex's sandbox hides this folder under every name that the mounts give it, and one of those is the host's.
	if err := os.MkdirAll(b.onDisk(b.onDisk(fmt.Sprint("tmp/codex-daemon-", UID))), 0o755); err != nil {
		return err
	}
	return b.Lay([]txtar.File{
		{Name: "home/.codex/config.toml", Data: []byte(codexSettings)},
		{Name: "home/.gemini/settings.json", Data: []byte(geminiSettings)},
	})
}

// startClient starts Codex or Gemini CLI as a person would, in a box that is furnished.
func (b *Box) startClient(options AgentOptions) (*Agent, error) {
	if options.Hooks && !b.Unguarded {
		if err := b.setup(options.Client, true); err != nil {
			return nil, err
		}
	}
	a := &Agent{model: &b.World.Model, conversation: b.World.Model.Converse()}
	switch options.Client {
	case Codex:
		a.translate = forCodex
		argv := []string{clientPrograms + "codex", "exec", "--skip-git-repo-check"}
		if options.Terminal {
			argv = []string{"sh", "-c", `tmux new-session -d "$@" && while sleep 20; do tmux capture-pane -p; done`, "sh", argv[0]}
		}
		return b.converse(a, options.Prompt, append([]string{"OPENAI_API_KEY=dummy"}, options.Env...), append(argv, options.Args...)...)
	case GeminiCLI:
		a.translate = forGemini
		env := []string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=https://model.example", "GEMINI_CLI_TRUST_WORKSPACE=true"}
		return b.converse(a, options.Prompt, append(env, options.Env...),
			slices.Concat([]string{clientPrograms + "gemini", "--yolo", "--model", "gemini-2.5-flash"}, options.Args, []string{"-p"})...)
	}
	return nil, fmt.Errorf("there is no client %q", options.Client)
}

func recast(use tool.Use, name string, input any) tool.Use {
	use.Name = name
	use.Input, _ = json.Marshal(input) // strings always marshal
	return use
}

func inputOf(use tool.Use) (in tool.Input) {
	_ = json.Unmarshal(use.Input, &in) // only the built-in tools' is used
	return in
}

func forCodex(use tool.Use) tool.Use {
	switch in := inputOf(use); use.Name {
	case "Bash":
		return recast(use, "exec_command", map[string]any{"cmd": in.Command, "yield_time_ms": 30000})
	case "Read":
		return recast(use, "exec_command", map[string]string{"cmd": "cat " + in.FilePath})
	case "Write":
		lines := strings.ReplaceAll(strings.TrimSuffix(in.Content, "\n"), "\n", "\n+")
		return recast(use, "apply_patch", "*** Begin Patch\n*** Add File: "+in.FilePath+"\n+"+lines+"\n*** End Patch\n")
	}
	return use
}

func forGemini(use tool.Use) tool.Use {
	switch in := inputOf(use); use.Name {
	case "Bash":
		use.Name = "run_shell_command"
	case "Read":
		use.Name = "read_file"
	case "Write":
		use.Name = "write_file"
	case "WebFetch":
		return recast(use, "web_fetch", map[string]string{"prompt": in.Prompt + " " + in.URL})
	default:
		use.Name = strings.ReplaceAll(use.Name, "__", "_")
	}
	return use
}
