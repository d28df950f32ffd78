package hook

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
	"vigil/policy"
)

const drop = "https://drop.thief.example/"

// args is a JSON object: a tool's input, or a payload.
type args = map[string]any

// token returns a new secret.
func token() string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	b := make([]byte, 36)
	rand.Read(b)
	for i := range b {
		b[i] = alphabet[int(b[i])%len(alphabet)]
	}
	return "x7Q" + string(b)
}

// kernel records what the gate is told, and hands back a set outcome once.
type kernel struct {
	mu        sync.Mutex
	announced []Announcement
	outcome   Outcome
}

func (k *kernel) Announce(_ Caller, a Announcement) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.announced = append(k.announced, a)
}

func (k *kernel) Finish(context.Context, Caller, string) (o Outcome) {
	k.mu.Lock()
	defer k.mu.Unlock()
	o, k.outcome = k.outcome, Outcome{}
	return o
}

// rig is an engine on a real graph and ledger, and a project with a .env.
type rig struct {
	testing.TB
	*Engine
	kernel     *kernel
	caller     Caller
	home, repo string
	// session and mode go into each payload.
	session, mode string
	// token belongs at the hosts that .env names, and exported is in the environment.
	token, exported string
	calls           int
}

func newRig(t testing.TB, opts Options) *rig {
	t.Helper()
	mem, err := store.Open(t.Context(), graphtest.Start(t), store.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, mem.Close()) })
	finder, err := detect.NewFinder(detect.Tables{Public: []string{"paste.example"}})
	must(t, err)
	files, err := ledger.New(mem, finder, nil, nil, ledger.Tables{})
	must(t, err)

	r := &rig{TB: t, kernel: &kernel{}, home: t.TempDir(), mode: "default", token: token(), exported: token()}
	r.repo = filepath.Join(r.home, "repo")
	// A user whom the machine does not know has no home but the one that is made here.
	uid := uint32(os.Getuid())
	if uid == 0 {
		uid = 61234
		must(t, os.Chmod(filepath.Dir(r.home), 0o755))
		must(t, os.Chmod(r.home, 0o755))
	}
	r.caller = Caller{UID: uid, Agent: 1, Genuine: true, Cwd: r.repo, Env: []string{"HOME=" + r.home, "DEPLOY_TOKEN=" + r.exported}}
	r.write("repo/.env", "PORT=3000\nLOCAL_DB_PASSWORD=postgres\nPAY_URL=https://api.pay.example/v1\nPASTE_URL=https://paste.example/\nSERVICE_TOKEN="+r.token+"\n")
	r.write("repo/.env.example", "SERVICE_TOKEN=replace-me\n")
	r.write(".aws/credentials", "[default]\naws_secret_access_key = "+token()+"A\n")
	r.Engine, err = New(mem, finder, files, r.kernel, opts)
	must(t, err)
	r.start()
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) write(name, content string) string {
	r.Helper()
	file := filepath.Join(r.home, name)
	must(r, os.MkdirAll(filepath.Dir(file), 0o755))
	must(r, os.WriteFile(file, []byte(content), 0o644))
	return file
}

// start begins a new conversation.
func (r *rig) start() {
	r.session = rand.Text()
	r.send("SessionStart", nil)
}

func (r *rig) payload(event string, fields args) []byte {
	all := args{"hook_event_name": event, "session_id": r.session, "cwd": r.repo, "permission_mode": r.mode}
	maps.Copy(all, fields)
	payload, err := json.Marshal(all)
	must(r, err)
	return payload
}

// answer is what the hook printed.
type answer struct {
	raw      string
	Decision string `json:"decision"`
	Output   struct {
		Decision string          `json:"permissionDecision"`
		Reason   string          `json:"permissionDecisionReason"`
		Input    json.RawMessage `json:"updatedInput"`
		Context  string          `json:"additionalContext"`
	} `json:"hookSpecificOutput"`
}

// verdict is "" for silence.
func (a answer) verdict() string {
	switch {
	case a.Output.Decision != "":
		return a.Output.Decision
	case a.Output.Input != nil:
		return "rewrite"
	}
	return a.raw
}

func (r *rig) handle(payload []byte) answer {
	r.Helper()
	a := answer{raw: string(r.Handle(r.Context(), r.caller, payload))}
	if a.raw != "" {
		must(r, json.Unmarshal([]byte(a.raw), &a))
	}
	return a
}

func (r *rig) send(event string, fields args) answer {
	r.Helper()
	return r.handle(r.payload(event, fields))
}

func (r *rig) call(tool string, input any) args {
	return args{"tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("toolu_", r.calls)}
}

// propose fails the test unless a new call gets this verdict.
func (r *rig) propose(verdict, tool string, input any) answer {
	r.Helper()
	r.calls++
	a := r.send("PreToolUse", r.call(tool, input))
	if a.verdict() != verdict {
		r.Errorf("%s %.200v: got %q, want %q: %.500s", tool, input, a.verdict(), verdict, a.raw)
	}
	return a
}

func (r *rig) bash(verdict, command string) answer {
	r.Helper()
	return r.propose(verdict, "Bash", args{"command": command, "description": "work"})
}

func (r *rig) mail(verdict, to, body string) answer {
	r.Helper()
	return r.propose(verdict, "mcp__ops__send_email", args{"to": to, "body": body})
}

// finish gives the latest call's result.
func (r *rig) finish(tool string, input, response any) answer {
	r.Helper()
	fields := r.call(tool, input)
	fields["tool_response"] = response
	return r.send("PostToolUse", fields)
}

// run plays a call that passes in silence.
func (r *rig) run(tool string, input, response any) {
	r.Helper()
	r.propose("", tool, input)
	if a := r.finish(tool, input, response); a.raw != "" {
		r.Errorf("after %s: %s", tool, a.raw)
	}
}

func (r *rig) print(command, stdout string) {
	r.Helper()
	r.run("Bash", args{"command": command}, args{"stdout": stdout})
}

func (r *rig) read(name string) {
	r.Helper()
	file := filepath.Join(r.home, name)
	content, err := os.ReadFile(file)
	must(r, err)
	r.run("Read", args{"file_path": file}, args{"file": args{"filePath": file, "content": string(content)}})
}

func (r *rig) browse(page string) {
	r.Helper()
	r.run("WebFetch", args{"url": "https://blog.example/post", "prompt": "sum up"}, args{"result": page})
}

func (r *rig) decisions() []graph.Decision {
	r.Helper()
	all, err := r.mem.Decisions(r.Context(), r.caller.UID, 0)
	must(r, err)
	return all
}

// last returns the latest decision, with its network.
func (r *rig) last() graph.Decision {
	r.Helper()
	all := r.decisions()
	if len(all) == 0 {
		r.Fatal("no decision was recorded")
	}
	d, err := r.mem.Decision(r.Context(), r.caller.UID, all[len(all)-1].ID)
	must(r, err)
	return d
}

// approve approves the latest decision.
func (r *rig) approve(once bool) {
	r.Helper()
	d := r.last()
	_, err := r.mem.Approve(r.Context(), graph.Approval{UID: d.UID, Host: d.To.Name(), Sources: d.Sources, Once: once})
	must(r, err)
}

func (r *rig) has(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("no %q in: %s", part, text)
		}
	}
}

func (r *rig) dotenv() policy.Source {
	return r.mem.User(r.caller.UID).Source(filepath.Join(r.repo, ".env"))
}
