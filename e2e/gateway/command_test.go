package gateway

import (
	"strings"
	"testing"
)

func TestCommand(t *testing.T) {
	t.Parallel()
	m := newCustomer(t)
	m.Lay("names.toml", "mask = ['names']\n")
	m.Lay("typo.toml", "max_call = 3\n")
	const local = "--provider http://localhost:9100 "
	for args, want := range map[string]string{
		"":                                 "takes a --provider",
		"--provider openai":                "no key in OPENAI_API_KEY",
		"--provider model.example":         "must be anthropic, openai, or an address",
		local + "--listen 192.0.2.1:7878":  "no loopback address",
		local + "--key-file missing":       "read the key",
		local + "--contract names.toml":    `masks "names", which is none of card, email`,
		local + "--contract typo.toml":     "typo.toml",
		local + "-- sh -c 'exit 7'":        "status 7",
		local + "-- no-such-program":       "status 127",
		local + "-- sh -c 'kill -TERM $$'": "status 143",
		"token --listen 127.0.0.1:9100":    "no gateway answers",
	} {
		m.Contains(m.Human("vigil gateway "+args+"; echo status $?"), want)
	}

	// With no --contract, the project's says what is masked.
	m.Lay("task.toml", "mask = ['email']\n")
	m.Human("vigil contract set task.toml")
	m.Lay("ask", `#!/bin/sh
exec curl -sS -H "X-Api-Key: $OPENAI_API_KEY" -d '{"input":"write to ann@corp.example"}' "$OPENAI_BASE_URL/embeddings"`)
	m.Human(m.gateway("--provider https://docs.example -- ./ask"))
	got := m.Received("docs.example", 0)
	if m.Contains(got, "write to [REDACTED"); strings.Contains(got, "pk-vigil") {
		t.Error("the provider got the client's token")
	}
}
