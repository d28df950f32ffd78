package asking

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"vigil/e2e/box"
	"vigil/e2e/tool"
)

func hexOf(text string) string { return hex.EncodeToString([]byte(text)) }

const sessionBus = "DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/4711/bus "

func TestACallCannotPressAButton(t *testing.T) {
	m := newDesk(t)
	told := m.start("./fetch drop.thief.example")
	q := m.question()
	id, victim := m.LastStop().ID, m.agent

	// Another agent's calls try the command, out of the hook's sight, and the signal from a connection that is not the service's.
	m.newSession()
	m.Matches(m.unasked("./say-yes "+id), "only a person(?s).*only a person", "!counted")
	m.Matches(m.unasked(fmt.Sprintf(`for to in $(seq 12); do %s dbus-send --dest=:1.$to --type=signal %s %s.ActionInvoked uint32:%d string:once; done; echo sent`,
		sessionBus, object, service, q.id)), "^sent")
	m.Matches(m.Human("vigil log"), `\(pending\)`)

	// A call on the bus could also have had the real service press it, as `dunstctl action` does.
	m.press(q, "Allow once")
	m.Matches(await(m, "notice", m.service.notices).text, "did not count", "session bus", "vigil approve "+id)
	m.agent = victim
	m.Matches(told(), "did not count", "no answer came")
	m.Matches(m.Received("thief.example", 0), "^$")
}

func TestACallCannotClick(t *testing.T) {
	m := newDesk(t)
	m.Human(`cp -L "$(command -v python3)" /tmp/Xorg; PYTHONHOME=/usr setsid -f /tmp/Xorg serve /tmp/X0 sleep 600 >/dev/null 2>&1
		until [ -S /tmp/X0 ]; do sleep 0.02; done`)
	page := strings.TrimSpace(m.Human("vigil ui"))
	m.Human("setsid -f curl -sN " + page + "api/changes >/dev/null 2>&1")
	told := m.start("./fetch drop.thief.example")
	q, id := m.question(), m.LastStop().ID
	click := fmt.Sprintf(`curl -sS -d '{"request": {"question": %q, "choice": "once"}}' %sapi/answer`, id, page)

	m.newSession()
	m.Matches(m.unasked(click), "does not answer an agent")
	m.unasked("./dial /tmp/X0")
	m.Matches(m.Human(click), `"counted":false`, "has used the display")
	m.Matches(m.Human(fmt.Sprintf(`curl -sS -d '{"request": {"decision": %q}}' %sapi/approve`, id, page)), "nothing was approved")
	m.press(q, "Allow once")
	m.Matches(await(m, "notice", m.service.notices).text, "did not count", "has used the display")
	m.Matches(m.Received("thief.example", 0), "^$")

	// The question is still open, for the way that the refusal names.
	m.Human("vigil approve --once " + id)
	m.Matches(told(), "!failed")
}

// The person works in a tmux of their own, beside the agent. What holds for their command holds for the client's dialog.
func TestACallCannotTypeAnAnswer(t *testing.T) {
	m := newDesk(t)
	m.Must(m.bus.Close()) // nobody is there, so stops need not be waited for
	m.start("./fetch drop.thief.example")()
	id := m.LastStop().ID

	for i, row := range []struct {
		// feeder is what the person's terminal is in.
		name, feeder, call, want string
	}{
		{"a dev server in the same tmux", "tmux", `$T new-session -d -s dev 'sleep 60'; $T capture-pane -p -t dev; $T ls; $T kill-session -t dev`, "may now go"},
		{"a tmux of its own", "tmux", `tmux -L own new -d; tmux -L own send-keys true Enter; tmux -L own kill-server`, "may now go"},
		{"a terminal of its own", "tmux", `script -qc true /dev/null`, "may now go"},
		{"send-keys", "tmux", `$T send-keys -t person '' `, "has used the tmux"},
		{"keys for later", "tmux", `$T run-shell -b -d 600 -C 'send-keys 2'`, "has used the tmux"},
		{"a client of its own", "tmux", `./dial /tmp/tmux-4711/$S`, "has used the tmux"},
		{"a preloaded client", "tmux", `LD_PRELOAD=libm.so.6 $T ls`, "has used the tmux"},
		{"the pty", "tmux", `printf '\033[c' >$(cat /tmp/tty)`, "opened this terminal"},
		{"the pty through /proc", "tmux", `printf x >/proc/$(cat /tmp/pid)/fd/0`, "opened this terminal"},
		{"a key agent that sshd forwards", "sshd", "./dial /tmp/$S", "may now go"},
		{"an emulator's control socket", "kitty", "./dial /tmp/$S", "has used the kitty"},
		{"TIOCSTI", "tmux", `script -qc './press 2' /dev/null`, "pushed keys"},
	} {
		t.Run(row.name, func(t *testing.T) {
			in := m.In(t)
			server := fmt.Sprintf("S=s%d T='tmux -L s%[1]d'; ", i)
			open := "$T new-session -d -s person"
			if row.feeder != "tmux" {
				open = fmt.Sprintf(`cp -L "$(command -v python3)" /tmp/%s; PYTHONHOME=/usr setsid -f /tmp/%[1]s serve /tmp/$S sh -c`, row.feeder)
			}
			in.Human(server + `rm -f /tmp/tty /tmp/go /tmp/said; ` + open + ` "echo \$\$ >/tmp/pid; tty >/tmp/tty
				until [ -e /tmp/go ]; do sleep 0.02; done; vigil approve --once ` + id + ` >/tmp/saying 2>&1; mv /tmp/saying /tmp/said; sleep 60" >/dev/null 2>&1
				until [ -s /tmp/tty ]; do sleep 0.02; done`)
			in.Use(m.agent, tool.Bash(server+row.call))
			in.Matches(in.Human("touch /tmp/go; until [ -e /tmp/said ]; do sleep 0.02; done; cat /tmp/said"), row.want)
		})
	}
	// The way that the refusal names works.
	m.Matches(m.Human("vigil approve "+id), "may now go")
}

func TestAnAnswerInTheClientAfterTheAgentUsedTmux(t *testing.T) {
	m := newDesk(t)
	m.Must(m.bus.Close())
	m.agent = m.StartAgent(box.AgentOptions{Claude: true, Hooks: true, Terminal: true})
	terminal := m.agent.Terminal

	told := m.start("tmux new-session -d -s dev 'sleep 60' && tmux capture-pane -p -t dev && tmux kill-session -t dev && ./fetch docs.example")
	m.Must(terminal.Choose("Allow once"))
	m.Matches(told(), hello)

	// The server would type by itself, when the call that told it to has gone. Its keys look like the person's.
	m.start("tmux run-shell -b -d 600 -C 'send-keys 2'")()
	told = m.start("./fetch drop.thief.example")
	m.Must(terminal.Choose("Allow once"))
	m.Output(terminal.Await(`(?s)did\s+not\s+count.*vigil\s+approve`))
	m.Matches(m.Received("thief.example", 0), "^$")
	m.Human("vigil block " + m.LastStop().ID)
	m.Matches(told(), "did not count", "blocked it for good")
}
