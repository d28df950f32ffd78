package mcp

import (
	"os"
	"strings"
	"testing"
)

func TestATrustedPackageRunnerStartsOutsideTheProject(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("notes.db", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir("notes-server", 0o700); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ command, want, dir string }{
		{"npx -y notes-server", "/pinned -y notes-server", "/empty"},
		{"/usr/bin/npx files . ../docs --root=./src notes.db /etc", "/pinned files /p/shop /p/docs --root=/p/shop/src /p/shop/notes.db /etc", "/empty"},
		{"uv tool run notes-server", "/pinned tool run notes-server", "/empty"},
		{"uv run ./server.py", "/pinned run ./server.py", ""},
		{"node server.js", "/pinned server.js", ""},
		{"https://wiki.example/mcp", "https://wiki.example/mcp", ""},
	} {
		target := Target{Command: strings.Fields(test.command)}
		got := target.Pinned("/pinned", "/p/shop", "/empty")
		if got.ID() != target.ID() {
			t.Errorf("%s: trust would reset its tools' pins", test.command)
		}
		if strings.Join(got.Command, " ") != test.want || got.Dir != test.dir {
			t.Errorf("%s: got %q in %q, want %q in %q", test.command, got.Command, got.Dir, test.want, test.dir)
		}
	}
}

func TestATaskRunnerIsNotTrusted(t *testing.T) {
	for _, command := range []string{"npm start", "/usr/bin/npm --silent run mcp", "make serve"} {
		if _, err := (Target{Command: strings.Fields(command)}).Program(); err == nil || !strings.Contains(err.Error(), "own command") {
			t.Errorf("%s: %v", command, err)
		}
	}
}
