package mcp

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
	"testing"

	"vigil/internal/secrets/fingerprint"
)

func TestNames(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @modelcontextprotocol/server-filesystem@2026.8.31 /home/dev": "filesystem",
		"uvx mcp-server-git==1.2":                          "git",
		"/usr/local/bin/node /srv/wiki-mcp/dist/index.js":  "wiki",
		"/opt/bin/notes_mcp serve":                         "notes",
		"python3 -m server":                                "server",
		"https://me:pw@mcp.wiki.example/v1/${KEY}?x=a@b.c": "wiki-example",
	} {
		if target, err := NewTarget("", strings.Fields(command), nil); err != nil || target.Name != want {
			t.Errorf("%s is named %q (%v), want %q", command, target.Name, err, want)
		}
	}
	if _, err := NewTarget("filesystem__read", []string{"cat"}, nil); err == nil {
		t.Error("a name that poses as another server's tool was accepted")
	}
}

func TestMasking(t *testing.T) {
	token := rand.Text()
	held, err := Hold([]byte("\ufeffexport API_TOKEN="+token+"\r\n\r\nDB_PASSWORD='hunter$2'\r\nPIN=\"tiger lily\"\nMODE=production\n"),
		nil, Target{Headers: []string{"X-Pin: ${PIN}"}})
	if err != nil {
		t.Fatal(err)
	}
	spell := func(token, hexed, password, pin string) string {
		return `{"` + token + `": [1e400, "production", "` + hexed + `"],  "a": "is ` + password + `", "b": "` + pin + `"}`
	}
	got, err := held.maskJSON([]byte(spell(token, hex.EncodeToString([]byte(token)), `hunter\u00242`, "tiger lily")))
	if want := spell(fingerprint.Marker, fingerprint.Marker, fingerprint.Marker, fingerprint.Marker); err != nil || string(got) != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestMalformedCredentialsAreNotQuoted(t *testing.T) {
	token := rand.Text()
	for _, file := range []string{token, token + "\nA=b\n", `A="` + token} {
		if _, err := Hold([]byte(file), nil, Target{}); err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("%q gives %v", file, err)
		}
	}
}

func TestSchemas(t *testing.T) {
	for _, dialect := range []string{"", "http://json-schema.org/draft-04/schema#", "https://json-schema.org/draft/2020-12/schema"} {
		tool := new(relay).newTool(object{"inputSchema": []byte(`{"$schema": "` + dialect + `", "required": ["n"], "properties": {"n": {"type": "integer"}}}`)})
		for arguments, fits := range map[string]bool{`{"n": 1}`: true, `{"n": 1.5}`: false, `null`: false, ``: false} {
			if err := tool.validate([]byte(arguments)); (err == nil) != fits {
				t.Errorf("%q under %q: %v", arguments, dialect, err)
			}
		}
	}
}
