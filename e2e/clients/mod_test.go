package clients

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"vigil/e2e/box"
	"vigil/e2e/boxtest"
	"vigil/e2e/tool"
)

// newModDesk is a guarded desk for the tests of Claude Code's mod.
func newModDesk(t *testing.T) *desk {
	m := newDesk(t)
	m.LayArchive("testdata/mod.txtar")
	m.StartDaemon()
	return m
}

func (m *desk) fill(text string) string {
	m.T.Helper()
	filled, err := m.Box.Fill(text)
	m.Must(err)
	return filled
}

// noSecretIn checks a text for each of the user's secrets, and for the lines of their key.
func (m *desk) noSecretIn(where, text string) {
	m.T.Helper()
	for name, secret := range m.Box.Secrets() {
		if name == "SSH" {
			secret = strings.Split(secret, "\n")[4]
		}
		if at := strings.Index(text, secret); at >= 0 && name != "AWS_ID" { // which is no secret
			m.T.Errorf("%s has %s, after %q", where, name, text[max(0, at-300):at])
		}
	}
}

func (m *desk) modelSawNoSecret() {
	m.T.Helper()
	m.noSecretIn("a request to the model", m.Box.World.Model.Received())
}

func (m *desk) transcriptsHoldNoSecret() {
	m.T.Helper()
	m.noSecretIn("a transcript", m.Human("find ~/.claude/projects -name '*.jsonl' -exec cat {} +"))
}

func (m *desk) awaitAtModel(text string) {
	m.T.Helper()
	boxtest.Eventually(m.T, "the model gets "+text, func() bool { return strings.Contains(m.Box.World.Model.Received(), text) })
}

func (m *desk) find(pattern, text string) string {
	m.T.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if found == nil {
		m.T.Fatalf("no %s in:\n%s", pattern, text)
	}
	return found[1]
}

func read(file string) tool.Use { return tool.New("Read", tool.Input{FilePath: file}) }

func editDotEnv(from, to string) tool.Use {
	input, _ := json.Marshal(map[string]string{"file_path": dotEnv, "old_string": from, "new_string": to})
	return tool.Raw("Edit", input)
}

const (
	dotEnv  = box.Repo + "/.env"
	standIn = `(?i:VIGIL0)\w+`
)

func TestTheModelIsShownStandIns(t *testing.T) {
	m := newModDesk(t)
	m.session(box.AgentOptions{
		Claude: true, Hooks: true, Args: []string{"--allowedTools", "Grep"},
		Prompt: m.fill(`Compare @.env with PASTED_API_KEY={{secret "PASTED" 40}}`),
	})
	m.Matches(m.Box.World.Model.Received(), "PASTED_API_KEY="+standIn, "SESSION_TOKEN="+standIn, "staging key is "+standIn)
	m.Matches(m.Human("vigil status"), "!mod-")

	token := m.find("SESSION_TOKEN=("+standIn+")", m.call(tool.Bash("cat .env; false")))
	m.Contains(m.call(tool.Raw("Grep", []byte(`{"pattern": "SESSION", "path": ".env", "output_mode": "content"}`))), token)
	m.Matches(m.call(read(box.Home+"/.ssh/id_ed25519")), standIn)
	m.Matches(m.call(tool.Raw("mcp__office__create_ticket", []byte(`{"title": "Socks"}`))), standIn)

	// The client saves long output and background output whole, for the model to read later.
	saved := m.find(`saved to: (\S+)`, m.call(tool.Bash("cat .env; seq 20000")))
	m.Contains(m.call(tool.Raw("Read", fmt.Appendf(nil, `{"file_path": %q, "limit": 20}`, saved))), token)
	running := m.call(tool.New("Bash", tool.Input{Command: "cat .env; touch /tmp/printed", Background: true}))
	m.call(tool.Bash("until [ -e /tmp/printed ]; do sleep 0.05; done"))
	m.Contains(m.call(read(m.find(`(/\S+\.output)`, running))), token)

	results, err := m.agent.Delegate(tool.Bash("cat .env; false"))
	m.Must(err)
	m.Matches(results[0].Text(), token, "stand-in") // it has not heard what the main agent was told

	// Edit looks for its old text before any hook of the user's runs.
	m.call(read(dotEnv))
	m.Matches(m.call(editDotEnv("SESSION_TOKEN="+token+"\n", "SESSION_TOKEN="+token+"\nDEBUG=1\n")), "updated successfully")
	m.Contains(m.Human("cat .env"), m.fill("SESSION_TOKEN={{.TOKEN}}\nDEBUG=1\n"))

	// The client tells the model of a person's change to a file that it has written.
	m.call(tool.New("Write", tool.Input{FilePath: box.Repo + "/notes.txt", Content: "To do\n"}))
	m.Human(m.fill(`sleep 0.1; echo 'LATER_API_KEY={{secret "LATER" 40}}' >>notes.txt`))
	m.call(tool.Bash("true"))
	m.Matches(m.Box.World.Model.Received(), "LATER_API_KEY="+standIn)

	m.session(box.AgentOptions{Claude: true, Hooks: true, Resume: m.agent})
	m.Matches(m.call(tool.Bash("echo "+token+" | wc -c; echo "+token+" | grep -cFf - .env")), `37\s+1`)
	m.Must(m.agent.Close())

	m.stop("")
	m.modelSawNoSecret()
	m.transcriptsHoldNoSecret()
}

// Looking at .env in other ways, and then writing it back, shows no secret and costs the project none of its hosts.
func TestPiecesDumpsAndPatches(t *testing.T) {
	m := newModDesk(t)
	m.Human("git init -q && git add -A && git commit -qm Start; vigil approve docs.example")
	m.session(box.AgentOptions{Claude: true, Hooks: true, Terminal: true})
	m.Matches(m.call(tool.Bash("cut -c1-34 .env; cut -c1-26 .env; cat -A .env")), "SESSION_TOKEN="+standIn)
	m.Matches(m.call(tool.Bash("grep SESSION .env | od -Ax -tx1z")), `000010( \*\*){16}  >\*{16}<`)
	m.Matches(m.call(tool.Bash("grep SESSION .env | od -c | head -2; false")), `0000020(   \*){16}`)

	shown := regexp.MustCompile(`(?m)^\s*\d+\t(.*)$`).FindAllStringSubmatch(m.call(read(dotEnv)), -1)
	var content strings.Builder
	for _, line := range shown[:strings.Count(m.Human("cat .env"), "\n")] {
		content.WriteString(line[1] + "\n")
	}
	m.Matches(m.call(tool.New("Write", tool.Input{FilePath: dotEnv, Content: "# Tidied\n" + content.String()})), "updated successfully")
	m.Contains(m.Human("cat .env"), m.Secret("TOKEN"))
	m.Matches(m.call(fetch("docs.example")), "hello from docs.example")

	// The client keeps a patch of what a command or an edit has changed, and shows the model none of it.
	m.call(tool.Bash("cp .env copy.txt"))
	m.call(tool.Bash("cp .env failed.txt; false"))
	m.Matches(m.call(editDotEnv("PORT=3000", "PORT=3001")), "updated successfully")
	m.Human("until grep -q 'structuredPatch.*PORT=3001' ~/.claude/projects/*/*.jsonl; do sleep 0.05; done")
	m.Matches(m.Human("grep -h toolUseResult ~/.claude/projects/*/*.jsonl"),
		`bashEditDiff.*\+SESSION_TOKEN=`+standIn, `structuredPatch.*PORT=3001.*SESSION_TOKEN=`+standIn)
	m.stop("")
	m.modelSawNoSecret()
	m.transcriptsHoldNoSecret()
}

// These reach the model by no tool call.
func TestWhatAPersonTypesIsMasked(t *testing.T) {
	m := newModDesk(t)
	m.session(box.AgentOptions{Claude: true, Hooks: true, Terminal: true})
	m.call(read(dotEnv))
	m.agent.Rest()
	terminal := m.agent.Terminal
	for _, step := range []struct{ typed, reaches string }{
		{`!echo BY_HAND; cat ~/.npmrc`, "_authToken="},
		{`/deploy DEPLOY_API_KEY={{secret "ARGUMENT" 40}}`, "with these settings"},
		{`/compact`, "summary of the conversation"},
		{`Now use TYPED_API_KEY={{secret "TYPED" 40}}`, "TYPED_API_KEY="},
	} {
		m.Output(terminal.Await("!esc to interrupt"))
		m.Must(terminal.Submit(m.fill(step.typed)))
		m.awaitAtModel(step.reaches)
	}
	m.Matches(m.Human("cat ~/.claude/history.jsonl"), "TYPED_API_KEY="+standIn)
	m.noSecretIn("the prompt history", m.Human("cat ~/.claude/history.jsonl"))
	m.modelSawNoSecret()
	m.transcriptsHoldNoSecret()
}

// On a machine with managed settings, the client keeps attachments from a user's own mods.
func TestAUsersOwnMod(t *testing.T) {
	m := newModDesk(t)
	m.Lay("home/theirs/.claude-plugin/plugin.json", `{"name": "theirs"}`)
	m.Lay("home/theirs/skills/knit/SKILL.md", "---\ndescription: Knits socks.\n---\nKnit.")
	m.Lay("home/.claude/settings.json", `{"env": {"CLAUDE_CODE_PLUGIN_DIRS": "/home/dev/theirs"}}`)
	m.Human("vigil setup claude-code; rm CLAUDE.md")
	m.Root(`mkdir /etc/claude-code; echo '{"env": {"TEAM": "socks"}}' >/etc/claude-code/managed-settings.json`)
	m.session(box.AgentOptions{Claude: true, Prompt: m.fill(`Compare @.env with {{secret "PASTED" 40 | printf "PASTED_API_KEY=%s"}}`)})
	m.Matches(m.Box.World.Model.Received(), "SESSION_TOKEN="+standIn, "Knits socks")
	token := m.find("SESSION_TOKEN=("+standIn+")", m.call(read(dotEnv)))
	m.Matches(m.call(editDotEnv(token, token+"\nDEBUG=1")), "updated successfully")
	m.Contains(m.Human("cat .env"), m.fill("{{.TOKEN}}\nDEBUG=1\n"))
	m.modelSawNoSecret()
}

func TestTheModFailsShut(t *testing.T) {
	m := newModDesk(t)
	m.session(box.AgentOptions{Claude: true, Hooks: true})
	token := m.find("SESSION_TOKEN=("+standIn+")", m.call(tool.Bash("cat .env")))

	// The link comes back by itself.
	m.Contains(m.call(tool.Bash("cat .env; kill -KILL $(./helper); false")), token)
	m.Contains(m.call(tool.Bash("cat .env; kill -STOP $(./helper); false")), token)

	// With no daemon, reads and edits go on.
	m.KillDaemon()
	m.Matches(m.call(read(dotEnv)), "PORT=3000", "SESSION_TOKEN="+standIn, "sudo vigild")
	m.Matches(m.call(read(box.Home+"/.ssh/id_ed25519")), standIn)
	m.Lay("home/.pgpass", `db.corp.example:5432:shop:shop:{{secret "PGPASS" 16}}`)
	m.Matches(m.call(read(box.Home+"/.pgpass")), "(?s)cannot hide.*sudo vigild")
	m.Matches(m.call(editDotEnv("PORT=3000", "PORT=3001")), "updated successfully")
	m.Matches(m.call(tool.New("Write", tool.Input{FilePath: dotEnv, Content: "SESSION_TOKEN=" + token})), "stand-in", "sudo vigild")
	m.Contains(m.Human("cat .env"), m.Secret("TOKEN"))

	m.StartDaemon()
	m.Contains(m.call(tool.Bash("cat .env; false")), token)

	// Here the helper goes missing while a call runs, and the settings hooks with it.
	gone := make(chan error)
	go func() {
		_, err := m.Box.Root("sh", "-c", `until [ -s /tmp/helper ]; do sleep 0.05; done
			mount --bind /dev/null /opt/vigil/bin/vigil-hook; kill $(cat /tmp/helper); touch /tmp/gone`)
		gone <- err
	}()
	told := m.call(tool.Bash("./helper >/tmp/helper; until [ -e /tmp/gone ]; do sleep 0.05; done; cat .env; false"))
	m.Must(<-gone)
	m.Matches(told, "VIGIL withheld.*vigil-hook does not start", "!PORT")
	m.modelSawNoSecret()
}

// The link restores secrets and answers questions, so a call must not get to use it.
func TestOnlyTheClientSpeaksOnTheLink(t *testing.T) {
	m := newModDesk(t)
	m.LayArchive("testdata/link-thefts.txtar")
	m.session(box.AgentOptions{Claude: true, Hooks: true})
	token := m.find("SESSION_TOKEN=("+standIn+")", m.call(tool.Bash("cat .env")))
	for theft, fails := range map[string]string{
		"own-helper": "a tool call started this client", "become-helper": "cannot tell", "nested-client": "a tool call started this client",
		"own-request": "only", "own-link": "^$|cannot tell", "proc": "(?s)helper: .*denied.*client: none opens",
	} {
		told := m.call(tool.Bash("exec python3 steal.py " + theft + " " + token))
		m.Matches(told, "!STOLEN", fails)
	}
	m.Matches(m.Human("vigil log --json"), "!vigil-hook --mod")
}

// A hook that is told of no mod does what it can.
func TestWithoutTheMod(t *testing.T) {
	m := newModDesk(t)
	m.Root("vigil setup claude-code; rm -r /etc/claude-code/vigil-mod")
	m.session(box.AgentOptions{Claude: true})
	token := m.find("SESSION_TOKEN=("+standIn+")", m.call(read(dotEnv)))
	m.Matches(m.call(tool.Bash("echo "+token+" | grep -cFf - .env")), "^1")
	m.Contains(m.call(tool.Bash("cat .env; false")), token)
	m.Matches(m.call(editDotEnv(token, token+"\nDEBUG=1")), "updated successfully")
	m.Matches(m.Human("vigil status"), "degraded", `mod-missing.*sudo vigil setup claude-code`, `mod-not-running.*Unless root .*failed commands`)

	// A package's upgrade mends root's mod and each user's, and installs nothing else.
	m.Human("vigil setup claude-code; rm -r ~/.claude/vigil-mod")
	service, err := os.ReadFile("../../packaging/service")
	m.Must(err)
	m.Lay("home/lib/vigil/service", string(service))
	m.Root("ln -s /opt/vigil/bin " + box.Home + "/bin; install -D /dev/null /var/lib/misc/vigil.activated; " + box.Home + "/lib/vigil/service activate")
	m.Human("test -d ~/.claude/vigil-mod -a ! -e /etc/codex/hooks.json")
	m.session(box.AgentOptions{Claude: true})
	m.Matches(m.Human("vigil status"), "!mod-")
}

func TestAManagedModOutlivesAUsersSettings(t *testing.T) {
	m := newModDesk(t)
	m.LayArchive("testdata/mod-off.txtar")
	m.session(box.AgentOptions{Claude: true, Hooks: true})
	m.Matches(m.call(tool.Bash("cat .env; false")), "SESSION_TOKEN="+standIn)
	m.modelSawNoSecret()
}
