// Package hook judges an agent's hook events. It tracks secrets by value: what a
// call shows the model becomes fingerprints, and a later call that holds one is
// allowed, redacted or denied by the minimum cut.
package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/clients/payload"
	"vigil/internal/guards/risk"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// The stable names of the rules that the hook applies besides the cut.
const (
	RuleGated      = "left-to-the-gate"      // allowed: the command uses a secret, and sends it nowhere plainly
	RuleUnreadable = "unreadable-input"      // the call could not be checked
	RuleTamper     = "guard-switched-off"    // it would disable the hooks or change VIGIL
	RuleMarker     = "marker-over-secret"    // it would destroy a secret with a redaction marker
	RuleRepository = "repository-restricted" // the repository's own configuration says so
)

// Caller is who sent a hook event.
type Caller struct {
	UID   uint32
	Agent uint64
	// Genuine is false for an event sent from inside a call. It is judged, but
	// nothing that it says loosens a later verdict.
	Genuine bool
	// Cwd and Env are the agent's.
	Cwd string
	Env []string
}

// Announcement is a call that is about to run.
type Announcement struct {
	// Call is its id in the graph.
	Call, Session, ToolUseID, Tool string
	// Summary is masked. Command, a shell tool's, is not.
	Summary, Command string
	// Paths lead to the secrets that the command spells out or expands. Each source
	// lists only those.
	Paths []policy.Path
	// Bounds keep the call to the homes of their sources, without exposing it.
	Bounds []policy.Path
}

// Outcome is what the kernel saw of a call.
type Outcome struct {
	// Stops are the gate's denials that this agent has not been told of.
	Stops []graph.Decision
	// Carried are the secrets that the call carried.
	Carried []policy.Path
}

// Calls is the kernel's side of the correlation.
type Calls interface {
	// Announce is told of each call that may run.
	Announce(Caller, Announcement)
	// Finish is called after a call, and with no id at other events.
	Finish(ctx context.Context, c Caller, toolUseID string) Outcome
}

// Ledger is what the hook needs to know of files. A *ledger.Ledger knows today's,
// and a replay supplies those of the past.
type Ledger interface {
	Enrol(ctx context.Context, uid uint32, cwd string, env []string) []ledger.Variable
	Inspect(ctx context.Context, uid uint32, path string) []policy.Path
	Named(path string) bool
	Edited(ctx context.Context, uid uint32, path, call string)
	Saw(ctx context.Context, uid uint32, path string)
	Derive(ctx context.Context, uid uint32, path, call string, paths []policy.Path)
}

// Tightening is what a repository's own configuration says of a tool.
type Tightening struct {
	Ask, Deny bool
	// Send has the tool treated as one that can send.
	Send bool
	// File is the configuration, for people.
	File string
}

// Options configures an Engine. The zero value enforces the defaults.
type Options struct {
	// Observe records verdicts without enforcing them.
	Observe bool
	// Past is set when the events are history, which this machine's present
	// addresses and links say nothing about.
	Past   bool
	Tables toolcall.Tables
	// Protected adds to the files and folders that no call may change.
	Protected []string
	// Remote, if not nil, reports whether a host is a remote of the repository around a folder.
	Remote func(uid uint32, cwd, host string) bool
	// Tighten, if not nil, looks up a repository's own rules.
	Tighten func(uid uint32, cwd, tool string) Tightening
	// Spent, if not nil, is called when a call has used up a single-use approval.
	Spent func()
	// Terms, if not nil, gives the contract that a caller is under, or nil. It is asked
	// at each event of an agent, and once for each conversation under no agent.
	Terms func(Caller) *Terms
	// Rules, if not nil, rules on each call by the user's own rules. Only a stricter verdict
	// counts, with its rule and reason. RuleSet gives their version, for each decision.
	Rules   func(context.Context, Proposed) policy.Ruling
	RuleSet func(uid uint32) string
	Log     *slog.Logger
}

// Engine judges hook events. It is safe for concurrent use.
type Engine struct {
	watcher
	mem      *store.Store
	finder   *detect.Finder
	files    Ledger
	calls    Calls
	opts     Options
	tools    atomic.Pointer[toolcall.Tools]
	signs    *risk.Signs
	sessions sessions
	dialogue payload.Dialogue
}

// New returns an engine. calls may be nil, where no kernel stands behind it.
func New(mem *store.Store, finder *detect.Finder, files Ledger, calls Calls, opts Options) (*Engine, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	signs, err := risk.NewSigns()
	if err != nil {
		return nil, err
	}
	e := &Engine{signs: signs, mem: mem, finder: finder, files: files, calls: calls, opts: opts}
	if err := e.SetTables(opts.Tables); err != nil {
		return nil, err
	}
	return e, nil
}

// SetTables replaces the additions to the tool table.
func (e *Engine) SetTables(extra toolcall.Tables) error {
	tools, err := toolcall.NewTools(extra)
	if err == nil {
		e.tools.Store(tools)
	}
	return err
}

// Handle judges one hook payload, and returns what the hook should print.
func (e *Engine) Handle(ctx context.Context, caller Caller, input []byte) (stdout []byte) {
	event, err := payload.Parse(input)
	if err == nil {
		from := payload.Speaker{UID: caller.UID, Agent: caller.Agent, Genuine: caller.Genuine}
		return e.dialogue.Answer(from, event, func(part toolcall.Event) toolcall.Reply {
			reply, _ := e.Judge(ctx, caller, part)
			return reply
		})
	}
	if event.MayBeCall() {
		e.Refuse(caller, event.Event, err)
	}
	if e.opts.Observe {
		return nil
	}
	return payload.Refuse(event, err)
}

// Refuse records the denial of a call that could not be read.
func (e *Engine) Refuse(caller Caller, event toolcall.Event, cause error) graph.Decision {
	t := e.turn(caller, event)
	return t.decide(unreadable(cause), policy.Destination{})
}

func unreadable(cause error) policy.Ruling {
	return policy.Ruling{Verdict: policy.Deny, Rule: RuleUnreadable, Reason: fmt.Sprintf("The call could not be checked: %v.", cause)}
}

// Judge answers one event. It also returns the decision, if one was recorded.
func (e *Engine) Judge(ctx context.Context, caller Caller, event toolcall.Event) (toolcall.Reply, *graph.Decision) {
	if event.Moment == toolcall.Other {
		return toolcall.Reply{}, nil
	}
	began := time.Now()
	t := e.turn(caller, event)
	t.enter(ctx)
	var reply toolcall.Reply
	switch event.Moment {
	case toolcall.BeforeTool:
		reply = t.before(ctx)
	case toolcall.ConfigChange:
		reply = t.configChanged()
	default:
		reply = t.after(ctx)
	}
	if e.opts.Observe {
		reply = toolcall.Reply{}
	}
	t.report(began)
	return reply, t.decision
}

// turn is the judging of one event.
type turn struct {
	*Engine
	toolcall.Event
	caller Caller
	user   *store.User
	// index and files are the user's and the engine's, except in a Check.
	index   *fingerprint.Index
	files   Ledger
	session *session
	table   *toolcall.Tools
	tool    toolcall.Tool
	// call is the tool call's id in the graph, and summary its masked gist.
	call, summary string
	decision      *graph.Decision
	terms         *Terms
	// analysis is of a proposed command, and effects are those of any proposed call.
	analysis shell.Analysis
	effects  []policy.Effect
}

func (e *Engine) turn(caller Caller, event toolcall.Event) *turn {
	t := &turn{Engine: e, Event: event, caller: caller, user: e.mem.User(caller.UID), table: e.tools.Load()}
	t.index, t.files = t.user.Index(), e.files
	if !path.IsAbs(t.Cwd) {
		t.Cwd = caller.Cwd
	}
	if t.Session == "" {
		t.Session = fmt.Sprintf("agent-%d", caller.Agent)
	}
	if !caller.Genuine {
		t.Session = "inner:" + t.Session // so that it can replace no record of the agent's own
	}
	if t.Tool != "" {
		if t.tool = t.table.ForCall(t.Tool, t.Input); t.Whole {
			t.tool.Replaces = nil
		}
		if t.call = t.Session + "/" + t.ToolUseID; t.ToolUseID == "" {
			t.call += rand.Text()
		}
	}
	return t
}

// enter finds the session, and has the sources around it fingerprinted when it
// starts or moves. The model can come by them with no tool call, through a mention.
func (t *turn) enter(ctx context.Context) {
	t.session = t.sessions.get(t.caller, t.Session)
	if t.terms = t.termsOf(); !t.session.recorded.Swap(true) {
		t.user.Record(graph.Session{ID: t.Session, Client: t.Client, Cwd: t.mask(t.Cwd)})
	}
	t.session.enrol(t.Cwd, t.Moment == toolcall.SessionStart, func() []ledger.Variable {
		return t.files.Enrol(ctx, t.caller.UID, t.Cwd, t.caller.Env)
	})
}

// conversation finds a session outside any of its events.
func (e *Engine) conversation(caller Caller, id string) *turn {
	t := e.turn(caller, toolcall.Event{Session: id})
	t.session = e.sessions.get(caller, t.Session)
	return t
}

// decide records a ruling on this event.
func (t *turn) decide(r policy.Ruling, to policy.Destination) graph.Decision {
	if t.opts.RuleSet != nil {
		r.RuleSet = t.opts.RuleSet(t.caller.UID)
	}
	d := t.user.Decide(graph.Decision{
		Layer: policy.LayerHook, Session: t.Session, Call: t.call, ToolUseID: t.ToolUseID, Tool: t.Tool,
		Summary: t.summary, To: to, Observed: t.opts.Observe, Ruling: r,
	})
	t.decision = &d
	return d
}

// explain words a decision for the agent: what happened, why, and the way forward.
func explain(what string, d graph.Decision) string {
	return fmt.Sprintf("VIGIL %s. %s %s", what, d.Reason, cmp.Or(d.Advice, policy.Advice(d.ID, d.Ruling, d.To)))
}

func (t *turn) mask(text string) string { return fingerprint.Mask(text, t.index, t.finder) }

func (t *turn) getenv(name string) string {
	for _, entry := range t.caller.Env {
		if rest, ok := strings.CutPrefix(entry, name); ok && strings.HasPrefix(rest, "=") {
			return rest[1:]
		}
	}
	return ""
}

// abs resolves a file's name as a tool or a command gave it.
func (t *turn) abs(file string) string { return shell.Resolve(file, t.Cwd, t.getenv("HOME")) }
