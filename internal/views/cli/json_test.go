package cli

import (
	"context"
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"vigil/internal/api"
	"vigil/internal/api/frame"
)

var update = flag.Bool("update", false, "rewrite testdata/json.golden")

// TestJSONOutput pins what --json prints of the daemon's answers.
func TestJSONOutput(t *testing.T) {
	const golden = "testdata/json.golden"
	runDir := sampleDaemon(t)
	var out strings.Builder
	for _, command := range []string{"log", "why ID", "secrets", "approvals", "contract list", "rules", "rules test testdata/rule.cypher", "query Q"} {
		out.WriteString("$ vigil " + command + " --json\n")
		args := append(strings.Fields(command), "--json", "--run-dir", runDir)
		if status := Main(t.Context(), Process{Args: args, Stdout: &out, Stderr: t.Output()}); status != 0 {
			t.Errorf("vigil %s exits %d", command, status)
		}
	}
	if *update {
		if err := os.WriteFile(golden, []byte(out.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(golden); err != nil || out.String() != string(want) {
		t.Errorf("the output is not that in %s (%v); if that is meant, run with -update:\n%s", golden, err, &out)
	}
}

// sampleDaemon answers each route with the full sample that pins its format, and returns the socket's folder.
func sampleDaemon(t *testing.T) string {
	samples, err := os.ReadFile("../../api/testdata/wire.golden")
	if err != nil {
		t.Fatal(err)
	}
	server := &api.Server{Log: slog.New(slog.DiscardHandler)}
	for line := range strings.Lines(string(samples)) {
		if name, sample, ok := strings.Cut(line, " answer full "); ok {
			answer := func(context.Context, api.Peer, any) (json.RawMessage, error) { return json.RawMessage(sample), nil }
			server.Routes = append(server.Routes, api.Call[any, json.RawMessage](name).Route(api.Anyone, answer))
		} else if name, sample, ok := strings.Cut(line, " item full "); ok {
			stream := func(_ context.Context, _ api.Peer, _ any, send func(json.RawMessage) error) error {
				return send(json.RawMessage(sample))
			}
			server.Routes = append(server.Routes, api.Stream[any, json.RawMessage](name).Route(api.Anyone, stream))
		}
	}
	dir := t.TempDir()
	listener, err := api.Listen(filepath.Join(dir, frame.SocketName))
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)
	return dir
}
