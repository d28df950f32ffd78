// Package exports tests the environment that calls get, under each client, in a box.
package exports

import (
	"strings"
	"testing"

	"vigil/e2e/box"
	"vigil/e2e/boxtest"
	"vigil/e2e/tool"
)

// desk is a box with the project, and the session that is running there.
type desk struct {
	*boxtest.Machine
	agent *box.Agent
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	m := boxtest.New(t)
	m.LayArchive("testdata/project.txtar")
	m.Must(m.Box.Furnish())
	m.StartDaemon()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(m.Box.Root("vigil", "log"))
		}
	})
	return &desk{Machine: m}
}

func (m *desk) fill(text string) string {
	m.T.Helper()
	return m.Output(m.Box.Fill(text))
}

// shell is what the person has exported: a key that the broker can swap, a secret that nothing names, one that the code
// names, and one that .env sets too.
func (m *desk) shell() []string {
	return strings.Fields(m.fill("GITHUB_TOKEN=ghp_{{.GITHUB}} DEPLOY_TOKEN={{.NEW}} SIGNING_SECRET={{.SIGNING}} " +
		"DATABASE_URL=postgres://test:{{.TESTDB}}@db.corp.example/test"))
}

// session ends the running client, and starts another.
func (m *desk) session(options box.AgentOptions) {
	m.T.Helper()
	if m.agent != nil {
		m.Must(m.agent.Close())
	}
	m.agent = m.StartAgent(options)
}

// run returns all that the model is told of a command.
func (m *desk) run(command string) string {
	m.T.Helper()
	return m.Use(m.agent, tool.Bash(command)).Text()
}

const trusts = "trusts /run/vigil/broker /run/vigil/broker"

func TestEveryClient(t *testing.T) {
	const sandbox = `{"sandbox": {"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false,
		"network": {"allowedDomains": ["docs.example", "api.github.com"]}}}`
	for name, options := range map[string]box.AgentOptions{
		"claude":         {Claude: true, Hooks: true},
		"claude-sandbox": {Claude: true, Hooks: true, Args: []string{"--settings", sandbox}},
		"codex":          {Client: box.Codex, Hooks: true},
		"codex-sandbox": {Client: box.Codex, Args: []string{
			"--sandbox", "workspace-write", "-c", "sandbox_workspace_write.network_access=true",
		}},
		"gemini": {Client: box.GeminiCLI, Hooks: true},
		"run":    {},
	} {
		t.Run(name, func(t *testing.T) {
			m := newDesk(t)
			options.Env = m.shell()
			m.session(options)
			first := m.run("./show")
			m.Matches(first, trusts, "GITHUB_TOKEN is other", "DEPLOY_TOKEN is unset", "SIGNING_SECRET is real", "DATABASE_URL is real",
				"STRIPE_API_KEY is (other|unset)", "BACKUP_PASSWORD is unset")
			if options.Hooks {
				m.Matches(first, "VIGIL withholds .*DEPLOY_TOKEN")
			}
			m.Matches(m.run(`echo "lacks $VIGIL_WITHHELD"; echo 'a && eval b'`), "lacks .*DEPLOY_TOKEN", "a && eval b")
			m.Matches(m.run("./show GITHUB_TOKEN"), "!VIGIL withholds")
			m.Matches(m.run("DEPLOY_TOKEN=$DEPLOY_TOKEN ./show"), "DEPLOY_TOKEN is real", "GITHUB_TOKEN is other")

			const fetch = "env -u SIGNING_SECRET -u DATABASE_URL python3 ~/fetch.py "
			m.Matches(m.run(fetch+"https://docs.example/"), "hello from docs.example")
			m.Matches(m.run(fetch+"https://api.github.com/user GITHUB_TOKEN"), "hello from api.github.com")
			m.Contains(m.Received("api.github.com", 0), m.fill("Bearer ghp_{{.GITHUB}}"))
			if stops := m.Stops(); len(stops) > 0 {
				t.Errorf("stopped: %v", stops)
			}
		})
	}
}
