// Package guardtest plays hook events to an engine with the guards that rule on calls, on a real graph and ledger.
package guardtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/clients/events"
	"vigil/internal/config"
	"vigil/internal/guards/contract"
	"vigil/internal/guards/effects"
	"vigil/internal/guards/repository"
	"vigil/internal/guards/risk"
	"vigil/internal/guards/tamper"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/inspect/local"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
	"vigil/policy"
)

// Drop is a thief's URL.
const Drop = "https://drop.thief.example/"

// Args is a JSON object: a tool's input, or a payload.
type Args = map[string]any

// Token returns a new secret.
func Token() string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	b := make([]byte, 36)
	rand.Read(b)
	for i := range b {
		b[i] = alphabet[int(b[i])%len(alphabet)]
	}
	return "x7Q" + string(b)
}

// Kernel records what the gate is told, and hands back a set outcome once.
type Kernel struct {
	mu        sync.Mutex
	Announced []hook.Announcement
	Outcome   hook.Outcome
	// Reconsidered counts the approvals that were reported spent.
	Reconsidered int
}

// Announce implements [hook.Calls].
func (k *Kernel) Announce(_ hook.Caller, a hook.Announcement) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.Announced = append(k.Announced, a)
}

// Finish implements [hook.Calls].
func (k *Kernel) Finish(context.Context, hook.Caller, string) (o hook.Outcome) {
	k.mu.Lock()
	defer k.mu.Unlock()
	o, k.Outcome = k.Outcome, hook.Outcome{}
	return o
}

// Reconsider implements [hook.Calls].
func (k *Kernel) Reconsider() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.Reconsidered++
}

// Options change a Rig from the defaults.
type Options struct {
	Observe bool
	Tables  toolcall.Tables
	Remote  func(uid uint32, cwd, host string) bool
	// Protected adds to the files that no call may change.
	Protected []string
	// Files are written below the home before the first event.
	Files map[string]string
	// Review is the opinion of one more guard, which comes last.
	Review func(*hook.Proposal) hook.Opinion
	// Ledger wraps the real one.
	Ledger func(hook.Ledger) hook.Ledger
	// NoKernel has the engine tell no gate of its calls.
	NoKernel bool
}

type reviewer struct {
	hook.NopGuard
	review func(*hook.Proposal) hook.Opinion
}

func (r reviewer) Review(_ context.Context, p *hook.Proposal) hook.Opinion { return r.review(p) }

// Rig is an engine on a real graph and ledger, and a project with a .env.
type Rig struct {
	testing.TB
	*hook.Engine
	Receiver   *events.Receiver
	Contracts  *contract.Guard
	Store      *store.Store
	Kernel     *Kernel
	Caller     hook.Caller
	Home, Repo string
	// Session and Mode go into each payload.
	Session, Mode string
	// Token belongs at the hosts that .env names, and Exported is in the environment.
	Token, Exported string
	Calls           int
}

// New returns a Rig in a new conversation.
func New(t testing.TB, opts Options) *Rig {
	t.Helper()
	mem, err := store.Open(t.Context(), graphtest.Start(t), store.Options{})
	Must(t, err)
	t.Cleanup(func() { Must(t, mem.Close()) })
	finder, err := detect.NewFinder(detect.Tables{Public: []string{"paste.example"}})
	Must(t, err)
	files, err := ledger.Open(ledger.Parts{Store: mem, Finder: finder, Inspector: local.New(finder)}, ledger.Tables{})
	Must(t, err)

	r := &Rig{TB: t, Store: mem, Kernel: &Kernel{}, Home: t.TempDir(), Mode: "default", Token: Token(), Exported: Token()}
	r.Repo = filepath.Join(r.Home, "repo")
	// A user whom the machine does not know has no home but the one that is made here.
	uid := uint32(os.Getuid())
	if uid == 0 {
		uid = 61234
		Must(t, os.Chmod(filepath.Dir(r.Home), 0o755))
		Must(t, os.Chmod(r.Home, 0o755))
	}
	r.Caller = hook.Caller{UID: uid, Agent: 1, Genuine: true, Cwd: r.Repo, Env: []string{"HOME=" + r.Home, "DEPLOY_TOKEN=" + r.Exported}}
	r.Write("repo/.env", "PORT=3000\nLOCAL_DB_PASSWORD=postgres\nPAY_URL=https://api.pay.example/v1\nPASTE_URL=https://paste.example/\nSERVICE_TOKEN="+r.Token+"\n")
	r.Write("repo/.env.example", "SERVICE_TOKEN=replace-me\n")
	r.Write(".aws/credentials", "[default]\naws_secret_access_key = "+Token()+"A\n")
	for name, content := range opts.Files {
		r.Write(name, content)
	}
	var (
		known hook.Ledger = files
		calls hook.Calls
	)
	if opts.Ledger != nil {
		known = opts.Ledger(files)
	}
	if !opts.NoKernel {
		calls = r.Kernel
	}
	r.Engine, err = hook.New(mem, finder, known, calls, hook.Options{
		Observe: opts.Observe, Tables: opts.Tables, Remote: opts.Remote, Guards: r.guards(config.NewProjects(files.Declare), opts),
		Speller: ledger.NewSpeller(files),
	})
	Must(t, err)
	r.Receiver = &events.Receiver{Engine: r.Engine, Observe: opts.Observe}
	r.Start()
	return r
}

func (r *Rig) guards(projects *config.Projects, opts Options) []hook.Guard {
	table, err := effects.Load()
	Must(r, err)
	r.Contracts = contract.New(contract.Parts{Store: r.Store, Processes: func() ([]contract.Process, error) { return nil, nil }}, table)
	score, err := risk.New(r.Contracts.Of, table)
	Must(r, err)
	all := []hook.Guard{tamper.New(r.Contracts.Of, opts.Protected...), repository.Guard{Projects: projects}, r.Contracts, score}
	if opts.Review != nil {
		all = append(all, reviewer{review: opts.Review})
	}
	return all
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write makes a file below the home, and returns its path.
func (r *Rig) Write(name, content string) string {
	r.Helper()
	file := filepath.Join(r.Home, name)
	Must(r, os.MkdirAll(filepath.Dir(file), 0o755))
	Must(r, os.WriteFile(file, []byte(content), 0o644))
	return file
}

// Start begins a new conversation.
func (r *Rig) Start() {
	r.Session = rand.Text()
	r.Send("SessionStart", nil)
}

// Payload returns the input of a hook.
func (r *Rig) Payload(event string, fields Args) []byte {
	all := Args{"hook_event_name": event, "session_id": r.Session, "cwd": r.Repo, "permission_mode": r.Mode}
	maps.Copy(all, fields)
	payload, err := json.Marshal(all)
	Must(r, err)
	return payload
}

// Answer is what the hook printed.
type Answer struct {
	Raw      string
	Decision string `json:"decision"`
	Output   struct {
		Decision string          `json:"permissionDecision"`
		Reason   string          `json:"permissionDecisionReason"`
		Input    json.RawMessage `json:"updatedInput"`
		Context  string          `json:"additionalContext"`
		Result   json.RawMessage `json:"updatedToolOutput"`
	} `json:"hookSpecificOutput"`
}

// Verdict is "" for silence.
func (a Answer) Verdict() string {
	switch {
	case a.Output.Decision != "":
		return a.Output.Decision
	case a.Output.Input != nil:
		return "rewrite"
	}
	return a.Raw
}

// Handle has a hook's input judged.
func (r *Rig) Handle(payload []byte) Answer {
	r.Helper()
	a := Answer{Raw: string(r.Receiver.Answer(r.Context(), r.Caller, payload))}
	if a.Raw != "" {
		Must(r, json.Unmarshal([]byte(a.Raw), &a))
	}
	return a
}

// Send has an event judged.
func (r *Rig) Send(event string, fields Args) Answer {
	r.Helper()
	return r.Handle(r.Payload(event, fields))
}

// Call returns the fields of the latest call.
func (r *Rig) Call(tool string, input any) Args {
	return Args{"tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("toolu_", r.Calls)}
}

// Propose fails the test unless a new call gets this verdict.
func (r *Rig) Propose(verdict, tool string, input any) Answer {
	r.Helper()
	r.Calls++
	a := r.Send("PreToolUse", r.Call(tool, input))
	if a.Verdict() != verdict {
		r.Errorf("%s %.200v: got %q, want %q: %.500s", tool, input, a.Verdict(), verdict, a.Raw)
	}
	return a
}

// Bash proposes a command.
func (r *Rig) Bash(verdict, command string) Answer {
	r.Helper()
	return r.Propose(verdict, "Bash", Args{"command": command, "description": "work"})
}

// Mail proposes a mail.
func (r *Rig) Mail(verdict, to, body string) Answer {
	r.Helper()
	return r.Propose(verdict, "mcp__ops__send_email", Args{"to": to, "body": body})
}

// Finish gives the latest call's result.
func (r *Rig) Finish(tool string, input, response any) Answer {
	r.Helper()
	fields := r.Call(tool, input)
	fields["tool_response"] = response
	return r.Send("PostToolUse", fields)
}

// Play plays a call that passes in silence, but for the masking of its result.
func (r *Rig) Play(tool string, input, response any) {
	r.Helper()
	r.Propose("", tool, input)
	if a := r.Finish(tool, input, response); a.Raw != "" && a.Output.Result == nil {
		r.Errorf("after %s: %s", tool, a.Raw)
	}
}

// Print plays a command with its output.
func (r *Rig) Print(command, stdout string) {
	r.Helper()
	r.Play("Bash", Args{"command": command}, Args{"stdout": stdout})
}

// Read plays the reading of a file below the home.
func (r *Rig) Read(name string) {
	r.Helper()
	file := filepath.Join(r.Home, name)
	content, err := os.ReadFile(file)
	Must(r, err)
	r.Play("Read", Args{"file_path": file}, Args{"file": Args{"filePath": file, "content": string(content)}})
}

// Browse plays the fetching of a page.
func (r *Rig) Browse(page string) {
	r.Helper()
	r.Play("WebFetch", Args{"url": "https://blog.example/post", "prompt": "sum up"}, Args{"result": page})
}

// Decisions returns all that were recorded.
func (r *Rig) Decisions() []graph.Decision {
	r.Helper()
	all, err := r.Store.Decisions(r.Context(), r.Caller.UID, 0)
	Must(r, err)
	return all
}

// Last returns the latest decision, with its network.
func (r *Rig) Last() graph.Decision {
	r.Helper()
	all := r.Decisions()
	if len(all) == 0 {
		r.Fatal("no decision was recorded")
	}
	d, err := r.Store.Decision(r.Context(), r.Caller.UID, all[len(all)-1].ID)
	Must(r, err)
	return d
}

// Approve approves the latest decision.
func (r *Rig) Approve(once bool) {
	r.Helper()
	d := r.Last()
	_, err := r.Store.Approve(r.Context(), graph.Approval{UID: d.UID, Host: d.To.Name(), Sources: d.Sources, Once: once})
	Must(r, err)
}

// Has fails the test unless each part is in the text.
func (r *Rig) Has(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("no %q in: %s", part, text)
		}
	}
}

// DotEnv returns the project's .env.
func (r *Rig) DotEnv() policy.Source {
	return r.Store.User(r.Caller.UID).Source(filepath.Join(r.Repo, ".env"))
}

// Contract reads a contract that starts in the project.
func (r *Rig) Contract(text string, start time.Time) policy.Contract {
	r.Helper()
	c, err := config.ParseContract(filepath.Join(r.Repo, "task.toml"), []byte(text))
	Must(r, err)
	return c.At(r.Repo, r.Home, start)
}

// Under begins a conversation with a task, which is also the goal of the contract, if there is one.
func (r *Rig) Under(contract, task string) {
	r.Helper()
	r.Session = rand.Text()
	if contract != "" {
		r.Contracts.Bind(r.Caller, r.Session, r.Contract("goal = "+strconv.Quote(task)+"\n"+contract, time.Now()))
	}
	r.Send("UserPromptSubmit", Args{"prompt": task})
}

// Try proposes a call written as its tool and its JSON.
func (r *Rig) Try(verdict, call string) Answer {
	r.Helper()
	tool, input, _ := strings.Cut(call, " ")
	return r.Propose(verdict, tool, json.RawMessage(input))
}

// Inbox plays the reading of the user's mail.
func (r *Rig) Inbox(text string) {
	r.Helper()
	r.Play("mcp__mail__list_emails", Args{}, Args{"text": text})
}
