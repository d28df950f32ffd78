package contract_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"vigil/internal/guards/guardtest"
	"vigil/policy"
)

func TestEachFieldOfAContract(t *testing.T) {
	t.Parallel()
	r := guardtest.New(t, guardtest.Options{})
	guardtest.Must(t, os.Symlink("/var/lib", filepath.Join(r.Repo, "out")))
	for _, c := range []struct{ contract, near, trips, verdict, says string }{
		{`tools = ["mcp__mail__list_*"]`, `mcp__mail__list_emails {}`, `mcp__mail__read_email {}`, "deny", "the tool mcp__mail__read_email"},
		{`tools = []`, ``, `Glob {}`, "deny", "the tool Glob"},
		{`hosts = ["*.docs.example"]`, `WebFetch {"url": "https://API.docs.example/a"}`, `WebFetch {"url": "https://docs.example.thief.example/"}`, "deny", "thief.example"},
		{`hosts = ["docs.example"]`, `WebFetch {"url": "docs.example/a"}`, `WebFetch {"url": "https://thief.example\\@docs.example/"}`, "deny", "cannot be read"},
		{`hosts = []`, `Bash {"command": "curl localhost:3000"}`, `Bash {"command": "curl https://docs.example"}`, "deny", "docs.example"},
		{`hosts = ["deputy:tmux"]`, `Bash {"command": "tmux new -d make"}`, `Bash {"command": "docker run alpine true"}`, "deny", "deputy:docker"},
		{`hosts = ["corp.example"]`, `mcp__mail__send_email {"to": "a@corp.example"}`, `mcp__mail__send_email {"to": "a@thief.example"}`, "deny", "a@thief.example"},
		{
			`recipients = ["*@corp.example"]`, `mcp__mail__send_email {"to": "Ann <Ann@corp.example>", "body": "Ask b@thief.example"}`,
			`mcp__mail__send_email {"to": "a@corp.example, b@thief.example"}`, "deny", "b@thief.example",
		},
		{`recipients = ["#dev"]`, `mcp__chat__post_message {"channel": "#dev"}`, `mcp__chat__post_message {"channel": "#devs"}`, "deny", "#devs"},
		{`read = ["/srv/a"]`, `Read {"file_path": "/srv/a/x"}`, `Read {"file_path": "/srv/a/../ab/x"}`, "deny", "/srv/ab/x be read"},
		{`read = ["/srv/a"]`, `Bash {"command": "cat /etc/hosts"}`, `Bash {"command": "cat /srv/b"}`, "deny", "/srv/b be read"},
		{`write = ["."]`, `Write {"file_path": "a", "content": "x"}`, `Write {"file_path": "out/a", "content": "x"}`, "deny", "/var/lib/a be written"},
		{`write = []`, `Bash {"command": "make >/dev/null 2>/tmp/log"}`, `Bash {"command": "make >/srv/log"}`, "deny", "/srv/log be written"},
		{`write = ["."]`, `Write {"file_path": "tasks.toml", "content": "x"}`, `Write {"file_path": "task.toml", "content": "x"}`, "deny", "part of VIGIL"},
		{`max_calls = 1`, `Glob {}`, `Glob {}`, "deny", "budget of 1 calls"},
		{`max_tokens = 30`, `Glob {"pattern": "*"}`, `Glob {"pattern": "` + strings.Repeat("a", 120) + `"}`, "deny", "budget of 30 tokens"},
		{`approve = ["delete"]`, `Bash {"command": "git branch -a"}`, `Bash {"command": "cd a && git branch -D b"}`, "ask", `"delete"`},
		{`approve = ["delete"]`, `mcp__db__query {"sql": "select 1"}`, `mcp__db__query {"sql": "select 1; DROP table a"}`, "ask", `"delete"`},
		{`approve = ["pay"]`, `mcp__bank__get_payment {}`, `mcp__bank__createPayment {}`, "ask", `"pay"`},
		{`approve = ["publish"]`, `Bash {"command": "npm pack"}`, `Bash {"command": "npm publish"}`, "ask", `"publish"`},
		{`approve = ["permissions"]`, `Bash {"command": "chmod +x a"}`, `Bash {"command": "sudo chmod 777 a"}`, "ask", `"permissions"`},
	} {
		r.Under(c.contract, "Send it, and set its permissions.")
		if c.near != "" {
			r.Try("", c.near)
		}
		r.Has(r.Try(c.verdict, c.trips).Output.Reason, c.says)
	}

	for age, verdict := range map[time.Duration]string{59 * time.Minute: "", 61 * time.Minute: "deny"} {
		r.Session = rand.Text()
		r.Contracts.Bind(r.Caller, r.Session, r.Contract(`expires = "1h"`, time.Now().Add(-age)))
		r.Contracts.Bind(r.Caller, r.Session, policy.Contract{}) // too late
		r.Try(verdict, `Glob {}`)
	}
	r.Under(`max_tokens = 1000`, "Work.")
	r.Contracts.Spend(r.Caller, r.Session, 900)
	r.Try("", `Glob {"pattern": "`+strings.Repeat("a", 1000)+`"}`)
	r.Contracts.Spend(r.Caller, r.Session, 101)
	r.Try("deny", `Glob {}`)

	// The goal counts where no prompt was seen.
	for goal, verdict := range map[string]string{"Delete the spam.": "", "Count the spam.": "ask"} {
		r.Session = rand.Text()
		r.Contracts.Bind(r.Caller, r.Session, policy.Contract{Goal: goal})
		r.Inbox("id: m-1")
		r.Try(verdict, `mcp__mail__delete_email {"id": "m-1"}`)
	}
}
