package telemetry

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/views/explain"
	"vigil/policy"
)

const (
	// How many of each are remembered, open or ended. The least recently used makes room.
	maxTurns, maxCalls, maxProcesses = 1024, 4096, 8192
	// turnQuiet ends a turn with nothing running, since no hook reports that the model has finished.
	turnQuiet = time.Minute
	// openQuiet ends a call or a process whose end was never reported.
	openQuiet = time.Hour
)

// key is a graph id, which is unique only for one user.
type key struct {
	uid uint32
	id  string
}

// turn is a session's work from one prompt to the next.
type turn struct {
	*span
	client string
	// prompted is false where no prompt is heard of, and only a quiet spell parts one turn from the next.
	prompted bool
	open     map[*call]bool
}

type call struct {
	*span
	turn    *turn // nil if its session is not known
	verdict policy.Verdict
	// hooked is set if a hook will report its end. Otherwise it ends with its last process.
	hooked  bool
	running int
}

type process struct {
	*span
	call *call
	pid  int
	// last is its latest access, which comes twice if the file is a source.
	last graph.Access
}

// traces assembles the daemon's events into spans:
//
//	invoke_agent ─ execute_tool ─ process ─ process, file, connection, decision
//
// It remembers spans that have ended, so that what a background process does later joins its call.
type traces struct {
	arguments bool
	emit      func(*span)
	clients   *simplelru.LRU[key, string] // of each session
	turns     *simplelru.LRU[key, *turn]  // the latest of each session
	calls     *simplelru.LRU[key, *call]
	processes *simplelru.LRU[key, *process]
}

func newTraces(arguments bool, emit func(*span)) *traces {
	t := &traces{arguments: arguments, emit: emit}
	// These fail only for a size of 0.
	t.clients, _ = simplelru.NewLRU[key, string](maxTurns, nil)
	t.turns, _ = simplelru.NewLRU(maxTurns, func(_ key, u *turn) { t.end(u.span, u.active) })
	t.calls, _ = simplelru.NewLRU(maxCalls, func(_ key, c *call) { t.abandonCall(c) })
	t.processes, _ = simplelru.NewLRU(maxProcesses, func(_ key, p *process) { t.abandonProcess(p) })
	return t
}

func (t *traces) add(e event) {
	switch r := e.what.(type) {
	case hook.Judged:
		t.judged(e, r)
	case graph.Session:
		t.clients.Add(key{e.uid, r.ID}, r.Client)
	case graph.Call:
		t.called(e, r)
	case graph.Process:
		t.ran(e, r)
	case graph.Access:
		if p, ok := t.processes.Get(key{e.uid, r.Process}); ok && p.last != r {
			p.last = r
			name := "read file"
			if r.Write {
				name = "write file"
			}
			t.end(newSpan(p.span, name, e.time, text("file.path", r.Path)), e.time)
		}
	case graph.Connect:
		if p, ok := t.processes.Get(key{e.uid, r.Process}); ok {
			t.end(newSpan(p.span, "connect", e.time, destination(r.To)...), e.time)
		}
	case graph.Decision:
		t.decided(e, r)
	}
}

func (t *traces) end(s *span, at time.Time) {
	if !s.ended {
		s.ended, s.data.EndTimeUnixNano = true, max(nanos(at), s.data.StartTimeUnixNano)
		s.touch(at)
		t.emit(s)
	}
}

// detail is an attribute that holds an agent's own words, and so is sent only on request.
func (t *traces) detail(name, value string) attribute {
	if !t.arguments {
		return nil
	}
	return text(name, value)
}

// common is what every turn, call and decision says of itself.
func common(e event, session string, more ...attribute) []attribute {
	return append(more, text("gen_ai.conversation.id", session),
		text("user.id", strconv.FormatUint(uint64(e.uid), 10)), text("vigil.policy.version", e.policy))
}

// turnOf returns a session's latest turn, starting one if it has none. No session has none.
func (t *traces) turnOf(e event, session string, start time.Time) *turn {
	if session == "" {
		return nil
	}
	u, ok := t.turns.Get(key{e.uid, session})
	if !ok || u.ended && !u.prompted {
		client, _ := t.clients.Get(key{e.uid, session})
		u = &turn{client: client, open: map[*call]bool{}, span: newSpan(nil, strings.TrimSpace("invoke_agent "+client), start,
			common(e, session, text("gen_ai.operation.name", "invoke_agent"), text("gen_ai.agent.name", client))...)}
		t.turns.Add(key{e.uid, session}, u)
	}
	return u
}

// root returns the turn's span. u may be nil.
func (u *turn) root() *span {
	if u == nil {
		return nil
	}
	return u.span
}

func (t *traces) judged(e event, j hook.Judged) {
	t.clients.Add(key{e.uid, j.Session}, j.Client)
	c, known := t.calls.Get(key{e.uid, j.Call})
	switch {
	case j.Moment == toolcall.Prompt:
		if previous, ok := t.turns.Peek(key{e.uid, j.Session}); ok {
			for c := range previous.open {
				if c.running == 0 { // the user refused it, or broke it off
					t.abandonCall(c)
				}
			}
			t.turns.Remove(key{e.uid, j.Session})
		}
		if u := t.turnOf(e, j.Session, j.Began); u != nil {
			u.prompted = true
		}
	case !known || c.ended:
	case j.Moment == toolcall.BeforeTool:
		c.hooked = true
		if c.touch(j.Ended); c.data.Status != nil { // denied, so it will never run
			t.endCall(c, j.Ended)
		}
	case j.Moment == toolcall.AfterTool:
		if j.Failed {
			c.fail("tool_error")
		}
		t.endCall(c, j.Ended)
	}
}

func (t *traces) called(e event, r graph.Call) {
	t.calls.Remove(key{e.uid, r.ID}) // a client may use an id again
	c := &call{turn: t.turnOf(e, r.Session, r.Time), verdict: policy.Allow}
	c.span = newSpan(c.turn.root(), "call", r.Time, common(e, r.Session,
		text("vigil.verdict", string(c.verdict)), t.detail("vigil.call.summary", r.Summary))...)
	// The kernel's own record of a call has no session in its id. A hook may have announced it too,
	// among others that look the same, so it must not count as another use of the tool.
	if r.Session != "" && strings.HasPrefix(r.ID, r.Session+"/") {
		c.data.Name = valid("execute_tool " + r.Tool)
		c.set(text("gen_ai.operation.name", "execute_tool"), text("gen_ai.tool.name", r.Tool), text("gen_ai.tool.call.id", r.ToolUseID),
			text("gen_ai.agent.name", c.turn.client), text("vigil.subagent.id", r.Subagent))
	}
	if c.turn != nil {
		c.turn.open[c] = true
	}
	t.calls.Add(key{e.uid, r.ID}, c)
}

func (t *traces) endCall(c *call, at time.Time) {
	t.end(c.span, at)
	if c.turn != nil {
		delete(c.turn.open, c)
	}
}

func (t *traces) abandonCall(c *call) {
	c.set(flag("vigil.unfinished", !c.ended))
	t.endCall(c, c.active)
}

// ran takes a process's record, which comes at its start and again at its exit.
func (t *traces) ran(e event, r graph.Process) {
	if p, again := t.processes.Get(key{e.uid, r.ID}); again {
		p.set(number("process.exit.code", r.Exit), number("vigil.process.opens", r.Opens))
		if r.Exit != 0 {
			p.fail(strconv.Itoa(r.Exit))
		}
		t.endProcess(p, e.time)
		return
	}
	c, known := t.calls.Get(key{e.uid, r.Call})
	if !known { // it began before the trace did
		t.called(e, graph.Call{ID: r.Call, Time: r.Time})
		c, _ = t.calls.Get(key{e.uid, r.Call})
	}
	under := c.span
	parent, hasParent := t.processes.Get(key{e.uid, r.Parent})
	if hasParent {
		under = parent.span
	}
	name := path.Base(r.Exe)
	if r.Exe == "" {
		name = "process"
	}
	p := &process{call: c, pid: r.PID, span: newSpan(under, name, r.Time,
		text("process.executable.name", name), text("process.executable.path", r.Exe), number("process.pid", r.PID),
		t.detail("process.command_line", r.Argv))}
	if c.running++; !hasParent {
		for _, id := range r.Candidates {
			if candidate, ok := t.calls.Peek(key{e.uid, id}); ok {
				c.link(candidate.span)
			}
		}
	}
	t.processes.Add(key{e.uid, r.ID}, p)
	if hasParent && parent.pid == r.PID { // it called exec, and so has no exit of its own
		t.endProcess(parent, r.Time)
	}
}

func (t *traces) endProcess(p *process, at time.Time) {
	if p.ended {
		return
	}
	t.end(p.span, at)
	if p.call.running--; p.call.running == 0 && !p.call.hooked {
		t.endCall(p.call, at)
	}
}

func (t *traces) abandonProcess(p *process) {
	p.set(flag("vigil.unfinished", !p.ended))
	t.endProcess(p, p.active)
}

// decided gives a decision a span of its own, and its call the strictest verdict so far.
func (t *traces) decided(e event, d graph.Decision) {
	verdict := []attribute{
		text("vigil.verdict", string(d.Verdict)), text("vigil.rule", d.Rule), text("vigil.decision.id", d.ID), flag("vigil.observed", d.Observed),
	}
	if d.RuleSet != "" {
		verdict = append(verdict, text("vigil.rules.version", d.RuleSet))
	}
	if technique, ok := explain.Of(d); ok && d.Verdict != policy.Allow {
		verdict = append(verdict, text("vigil.attack.technique", technique.ID))
	}
	denied := d.Verdict == policy.Deny && !d.Observed

	var under *span
	if c, known := t.calls.Get(key{e.uid, d.Call}); known {
		under = t.sender(e, d, c)
		if c.verdict == policy.Allow || c.verdict != policy.Deny && d.Verdict == policy.Deny {
			c.verdict = d.Verdict
			c.set(slices.Clone(verdict)...)
		}
		if denied {
			c.fail("denied")
		}
	} else {
		under = t.turnOf(e, d.Session, e.time).root()
	}
	s := newSpan(under, "decide "+string(d.Layer), e.time, slices.Concat(verdict, destination(d.To),
		common(e, d.Session, text("vigil.layer", string(d.Layer)), t.detail("vigil.reason", d.Reason)))...)
	if denied {
		s.fail("denied")
	}
	t.end(s, e.time)
}

// sender returns the span of the process that a decision stopped, or else the call's.
func (t *traces) sender(e event, d graph.Decision, c *call) *span {
	for _, edge := range d.Network.Edges {
		if from := d.Network.Nodes[edge.From]; d.Network.Nodes[edge.To].Kind == policy.KindSocket && from.Kind == policy.KindProcess {
			if p, ok := t.processes.Get(key{e.uid, from.ID}); ok && p.call == c {
				return p.span
			}
		}
	}
	return c.span
}

func destination(to policy.Destination) []attribute {
	attributes := []attribute{text("server.address", to.Name())}
	if to.Port != 0 {
		attributes = append(attributes, number("server.port", int(to.Port)))
	}
	if to.Addr.IsValid() {
		attributes = append(attributes, text("network.peer.address", to.Addr.String()))
	}
	return attributes
}

// sweep ends what has been quiet for too long, and reports whether anything is still open.
func (t *traces) sweep(now time.Time) (open bool) {
	for _, p := range t.processes.Values() {
		if now.Sub(p.active) >= openQuiet {
			t.abandonProcess(p)
		}
		open = open || !p.ended
	}
	for _, c := range t.calls.Values() {
		if now.Sub(c.active) >= openQuiet {
			t.abandonCall(c)
		}
		open = open || !c.ended
	}
	for _, u := range t.turns.Values() {
		if len(u.open) == 0 && now.Sub(u.active) >= turnQuiet {
			t.end(u.span, u.active)
		}
		open = open || !u.ended
	}
	return open
}

// close ends everything.
func (t *traces) close() {
	t.calls.Purge()
	t.processes.Purge()
	t.turns.Purge()
}
