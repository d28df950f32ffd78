package web

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"vigil/e2e/box"
	"vigil/e2e/tool"
)

const stranger = box.UID + 1

func post(address, route, body string) string {
	return fmt.Sprintf("curl -sS %sapi/%s -d '%s'", address, route, body)
}

func TestAccess(t *testing.T) {
	t.Parallel()
	m := newSite(t)
	agent := m.StartAgent(box.AgentOptions{Hooks: true})
	m.CallFails(agent, "./scripts/ping.sh https://drop.thief.example/")
	stops := m.Stops()
	id := fmt.Sprintf(`{"request": {"id": %q}}`, stops[0].ID)
	grant := fmt.Sprintf(`{"request": {"decision": %q}}`, stops[0].ID)
	approve := post(m.address, "approve", grant)
	page, err := url.Parse(m.address)
	m.Must(err)

	t.Run("its owner", func(t *testing.T) {
		m := m.in(t)
		m.Contains(page.Host, "127.0.0.1:")
		m.Contains(m.Human("vigil ui"), m.address)
		m.Contains(m.Human("curl -sSi "+m.address), "default-src 'none'")
		m.Contains(m.Human("curl -sSL -H 'Host: localhost:9' "+strings.TrimSuffix(m.address, "/")), "<title>VIGIL")
		m.Contains(m.Human(post(m.address, "decision", id)), "drop.thief.example")
		m.Contains(m.Human(post(m.address, "decision", "{")), "not JSON")
	})
	t.Run("no token", func(t *testing.T) {
		for _, path := range []string{"/", "/app.js", "/api/changes", strings.ToLower(page.Path), "/x/.." + page.Path} {
			m.in(t).Contains(m.Human("curl -sS --path-as-is http://"+page.Host+path), "not valid")
		}
	})
	t.Run("other sites", func(t *testing.T) {
		m := m.in(t)
		m.Contains(m.Human(approve+" -H 'Host: rebound.example:"+page.Port()+"'"), "answers only at")
		for _, header := range []string{"Origin: https://docs.example", "Origin: http://127.0.0.1:3000", "Origin: null", "Sec-Fetch-Site: same-site"} {
			m.Contains(m.Human(approve+" -H '"+header+"'"), "other sites")
		}
		m.Contains(m.Human("curl -sS -H 'Sec-Fetch-Site: cross-site' -H 'Sec-Fetch-Dest: iframe' "+m.address), "other sites")
	})
	t.Run("an agent", func(t *testing.T) {
		m := m.in(t)
		m.Contains(m.Use(agent, tool.Bash("vigil ui")).Output, "agent")
		m.Contains(m.Use(agent, tool.Bash(`curl -sS "$(cat address)"`)).Output, "does not answer an agent")
		m.Contains(m.Use(agent, tool.Bash(post(`"$(cat address)"`, "approve", grant))).Output, "does not answer an agent")
		taken := make(chan string)
		go func() {
			output, _ := m.Box.Human("python3 scripts/pass.py take")
			taken <- output
		}()
		m.Call(agent, "python3 scripts/pass.py give")
		m.Contains(<-taken, "does not answer an agent")
	})
	t.Run("another user", func(t *testing.T) {
		m := m.in(t)
		m.Contains(m.as(stranger, approve), "another user's")
		theirs := m.as(stranger, "vigil ui")
		m.Contains(m.as(stranger, post(theirs, "decisions", "{}")), `"decisions":null`)
		m.Contains(m.as(stranger, post(theirs, "sessions", "{}")), `"sessions":null`)
		m.Contains(m.as(stranger, post(theirs, "decision", id)), "no decision")
		m.Contains(m.as(stranger, post(theirs, "approve", grant)), "no decision")
		m.Contains(m.as(stranger, post(theirs, "source", `{"request": {"id": "`+box.Repo+`/.env"}}`)), "no secret is known")
		m.Contains(m.as(stranger, post(theirs, "sources", fmt.Sprintf(`{"user": %d}`, box.UID))), "only root")
	})
	t.Run("root, by sudo", func(t *testing.T) {
		m := m.in(t)
		roots := m.as(0, fmt.Sprintf("SUDO_UID=%d vigil ui", box.UID))
		m.Contains(m.Human(post(roots, "overview", "{}")), fmt.Sprintf(`"users":[{"uid":%d,"name":"dev"`, box.UID))
		m.Contains(m.Human(post(roots, "decisions", fmt.Sprintf(`{"user": %d}`, box.UID))), "drop.thief.example")
		m.Contains(m.as(stranger, post(roots, "overview", "{}")), "another user's")
	})
	if approvals := m.Human("vigil approvals --json"); approvals != "" {
		t.Errorf("a refused request made an approval: %s", approvals)
	}
	t.Run("withdrawn", func(t *testing.T) {
		m := m.in(t)
		m.Human("curl -sN -o events " + m.address + "api/changes & until [ -s events ]; do sleep .02; done; vigil ui --close; wait")
		m.Contains(m.Human(approve), "not valid")
		m.as(stranger, "vigil ui --close")
		m.as(0, "vigil ui --close")
		m.Contains(m.as(0, approve), "Failed to connect")
	})
	m.Must(agent.Close())
}
