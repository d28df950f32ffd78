package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"vigil/internal/api"
	"vigil/internal/api/frame"
)

// bin holds the real programs, and an empty one to compare with.
var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "vigil-hook-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	if output, err := exec.Command("go", "build", "-o", bin, ".", "../vigil", "./testdata/empty").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func event(name, tool, mode string) string {
	input := `{"command":"ls"}`
	if tool == "Read" || tool == "Edit" {
		input = `{"file_path":"/notes.txt"}`
	}
	return fmt.Sprintf(`{"session_id":"s","cwd":"/","permission_mode":%q,"hook_event_name":%q,"tool_name":%q,"tool_use_id":"t",`+
		`"tool_input":%s}`, mode, name, tool, input)
}

type result struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func hook(socket, input string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(bin, "vigil-hook"), "--socket", socket)
	cmd.Stdin = strings.NewReader(input)
	return cmd
}

// want checks for a verdict with a reason, or for silence.
func (r result) want(t *testing.T, verdict, reason string) {
	t.Helper()
	var reply struct {
		HookSpecificOutput struct{ PermissionDecision, PermissionDecisionReason string }
	}
	if verdict != "" || r.stdout != "" {
		must(t, json.Unmarshal([]byte(r.stdout), &reply))
	}
	got := reply.HookSpecificOutput
	if r.status != 0 || r.stderr != "" || got.PermissionDecision != verdict || !strings.Contains(got.PermissionDecisionReason, reason) {
		t.Errorf("got %+v, want %q with %q", r, verdict, reason)
	}
}

// serve answers hook events on a new socket.
func serve(t testing.TB, handle func([]byte) []byte) (socket string) {
	return serveRoutes(t, api.HookRoute(api.Anyone, func(_ context.Context, _ api.Peer, event []byte) []byte { return handle(event) }))
}

func serveRoutes(t testing.TB, routes ...api.Route) (socket string) {
	socket = filepath.Join(t.TempDir(), "s")
	listener, err := api.Listen(socket)
	must(t, err)
	server := &api.Server{Log: slog.New(slog.DiscardHandler), Routes: routes}
	go server.Serve(t.Context(), listener)
	return socket
}

func TestEventAndReplyPassUnchanged(t *testing.T) {
	socket := serve(t, bytes.ToUpper)
	for _, size := range []int{0, 1, 64 << 10, frame.MaxEvent} {
		got := run(t, hook(socket, strings.Repeat("a", size)))
		if got != (result{stdout: strings.Repeat("A", size)}) {
			t.Errorf("%d bytes: status %d, %d bytes back, %q", size, got.status, len(got.stdout), got.stderr)
		}
	}
}

func TestOversizedInputIsDenied(t *testing.T) {
	got := run(t, hook(serve(t, bytes.ToUpper), strings.Repeat("a", frame.MaxEvent+1)))
	if got.status != exitDenied || !strings.Contains(got.stderr, "larger than 16 MiB") {
		t.Errorf("got %+v", got)
	}
}

func TestWithTheDaemonDown(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	for _, c := range []struct{ input, verdict, reason string }{
		{event("PreToolUse", "Read", "default"), "", ""},
		{event("PreToolUse", "Edit", "bypassPermissions"), "", ""},
		{event("PreToolUse", "Bash", "default"), "ask", "sudo vigild"},
		{event("PreToolUse", "mcp__new__tool", "default"), "ask", "sudo vigild"},
		{event("PreToolUse", "WebFetch", "bypassPermissions"), "deny", "sudo vigild"},
		{event("PostToolUse", "Bash", "default"), "", ""},
		{event("UserPromptSubmit", "", "default"), "", ""},
		{event("SessionStart", "", "default"), "", ""},
		{`{"hook_event_name":"PreToolUse","tool_na`, "deny", "not a valid event"},
		{"", "deny", "not a valid event"},
	} {
		run(t, hook(socket, c.input)).want(t, c.verdict, c.reason)
	}
}

func TestWithADaemonThatFails(t *testing.T) {
	for cause, answer := range map[string][]byte{
		"broken off":      append(frame.AppendHeader(nil, frame.Done, 10), "{"...),
		"another version": []byte("HTTP/1.1 400 Bad Request\r\n\r\n"),
		"too busy":        append(frame.AppendHeader(nil, frame.Error, 8), "too busy"...),
		"timed out":       nil,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			input := event("PreToolUse", "Bash", "default")
			listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
			must(t, err)
			defer listener.Close()
			go func() {
				if answer == nil {
					return
				}
				if conn, err := listener.Accept(); err == nil {
					_, _ = io.CopyN(io.Discard, conn, int64(frame.HeaderSize+len(frame.Hook)+len(input)))
					_, _ = conn.Write(answer)
					_ = conn.Close()
				}
			}()
			run(t, hook(listener.Addr().String(), input)).want(t, "ask", cause)
		})
	}
}

func TestAPatientHookOutlastsItsDeadline(t *testing.T) {
	t.Parallel()
	socket := serveRoutes(t, api.PatientHookRoute(func(_ context.Context, _ api.Peer, event []byte, keepWaiting func() error) []byte {
		for range deadlineSeconds + 1 {
			time.Sleep(time.Second)
			_ = keepWaiting()
		}
		return event
	}))
	cmd := hook(socket, "yes")
	cmd.Args = slices.Insert(cmd.Args, 1, "--wait")
	if got := run(t, cmd); got != (result{stdout: "yes"}) {
		t.Errorf("got %+v", got)
	}
}

func TestInputThatNeverEndsIsDenied(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	defer w.Close()
	cmd := hook(serve(t, bytes.ToUpper), "")
	cmd.Stdin = r
	if got := run(t, cmd); got.status != exitDenied || !strings.Contains(got.stderr, "timed out") {
		t.Errorf("got %+v", got)
	}
}

func TestAloneItFailsAndSaysWhy(t *testing.T) {
	cmd := hook(filepath.Join(t.TempDir(), "s"), event("PreToolUse", "Bash", "default"))
	cmd.Path = filepath.Join(t.TempDir(), "vigil-hook")
	must(t, os.Link(filepath.Join(bin, "vigil-hook"), cmd.Path))
	if got := run(t, cmd); got.status != exitFailed || !strings.Contains(got.stderr, "sudo vigild") {
		t.Errorf("got %+v", got)
	}
}

func TestItLinksAlmostNothing(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	for _, heavy := range []string{"net", "fmt", "regexp", "encoding/json", "runtime/cgo"} {
		if slices.Contains(strings.Fields(string(output)), heavy) {
			t.Errorf("vigil-hook links %s", heavy)
		}
	}
}

// BenchmarkProcess times the whole hook process against an empty Go program, in
// turns so that both meet the same load. The server allows at once, so this is
// the hook's own cost without the daemon's judging.
func BenchmarkProcess(b *testing.B) {
	socket := serve(b, func([]byte) []byte { return nil })
	input := filepath.Join(b.TempDir(), "event")
	must(b, os.WriteFile(input, []byte(event("PreToolUse", "Bash", "default")), 0o600))
	took := map[string][]time.Duration{}
	for b.Loop() {
		for _, program := range []string{"vigil-hook", "empty"} {
			stdin, err := os.Open(input)
			must(b, err)
			cmd := exec.Command(filepath.Join(bin, program), "--socket", socket)
			cmd.Stdin = stdin
			start := time.Now()
			must(b, cmd.Run())
			took[program] = append(took[program], time.Since(start))
			must(b, stdin.Close())
		}
	}
	median := func(program string) float64 {
		slices.Sort(took[program])
		return float64(took[program][len(took[program])/2].Microseconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median("vigil-hook"), "µs/hook")
	b.ReportMetric(median("empty"), "µs/empty")
	b.ReportMetric(median("vigil-hook")/median("empty"), "×empty")
}
