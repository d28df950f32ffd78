package gateway

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"

	"vigil/internal/api"
	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
)

const (
	maxConversations = 256
	maxOpenCalls     = 1024 // of one conversation
	// conversationHeader lets a client say which conversation a request belongs to.
	conversationHeader = "X-Vigil-Conversation"
)

// conversation is one session of the engine's.
type conversation struct {
	session string
	began   time.Time
	// tokens have been used, and not yet reported.
	tokens atomic.Int64
	// reported holds the hashes of the pieces, prompts and results that the daemon has been told of.
	reported *lru.Cache[uint64, struct{}]
	// open holds the calls that have no result yet, and notes what the model is to be told with one.
	open  *lru.Cache[string, call]
	notes *lru.Cache[string, string]
	// thread is the opening of the exchange that a person has a part in. Any other is a subagent's.
	thread atomic.Uint64
	// explained is the hash of the text that carries the note on stand-ins.
	explained atomic.Uint64
	// sawMarker is set once the model has been shown a marker, for which nothing can be put back.
	sawMarker atomic.Bool
}

// stored is an answer that the provider keeps, and that a later request can go on from.
type stored struct {
	conv *conversation
	owed []owed
}

func fieldOf(pieces []piece, name string) gjson.Result {
	if i := slices.IndexFunc(pieces, func(p piece) bool { return p.field == name }); i >= 0 {
		return gjson.ParseBytes(pieces[i].raw)
	}
	return gjson.Result{}
}

// findConversation finds the request's conversation, and returns the results that the provider is still owed.
func (x *exchange) findConversation(r *http.Request, pieces []piece) []owed {
	kept := fieldOf(pieces, "conversation")
	x.keptAs = cmp.Or(kept.Str, kept.Get("id").Str)
	_, retrieved, _ := strings.Cut(r.URL.Path, "/responses/")
	earlier, _ := x.responses.Get(cmp.Or(fieldOf(pieces, "previous_response_id").Str, x.keptAs, retrieved))
	if x.conv = earlier.conv; x.conv != nil && !x.fromCall {
		return earlier.owed
	}

	name := cmp.Or(r.Header.Get(conversationHeader), r.Header.Get("X-Claude-Code-Session-Id"),
		r.Header.Get("Session-Id"), r.Header.Get("Session_id"), x.keptAs)
	if name == "" {
		name = fmt.Sprintf("%016x", x.openingOf(pieces))
	}
	if x.fromCall {
		name = "call " + name
	}
	x.opening.Lock()
	defer x.opening.Unlock()
	key := maphash.String(x.seed, name)
	if x.conv, _ = x.conversations.Get(key); x.conv == nil {
		// The client's own name is not used: it could be a secret, or the session of its hooks.
		x.conv = &conversation{
			session: Client + "-" + strings.ToLower(rand.Text()[:12]), began: time.Now(),
			reported: cache[uint64, struct{}](2 * maxPieces),
			open:     cache[string, call](maxOpenCalls), notes: cache[string, string](maxOpenCalls),
		}
		x.conversations.Add(key, x.conv)
	}
	return earlier.owed
}

// openingOf returns a hash of the first words in the user's name, which each later turn repeats.
func (x *exchange) openingOf(pieces []piece) uint64 {
	for _, p := range pieces {
		if !isHistory(p.field) {
			continue
		}
		opening, ok := x.openings.Get(p.hash)
		if !ok {
			if said := readEntry(gjson.ParseBytes(p.raw)).said; len(said) > 0 {
				opening = maphash.String(x.seed, said[0])
			}
			x.openings.Add(p.hash, opening)
		}
		if opening != 0 {
			return opening
		}
	}
	return 0
}

// unreported is what the daemon has yet to be told of a conversation.
type unreported struct {
	events   []api.Event
	reported map[uint64]bool
	closed   []string
}

// findUnreported picks out the prompts and results that are new in a request.
func (c *conversation) findUnreported(x *exchange, pieces []piece) unreported {
	n := unreported{reported: map[uint64]bool{}}
	isNew := func(hash uint64) bool {
		_, old := c.reported.Get(hash)
		if old = old || n.reported[hash]; !old {
			n.reported[hash] = true
		}
		return !old
	}
	// Clients move their cache marks at each turn, so a new piece may hold an old text.
	prompt := func(text string, typed bool) {
		if text != "" && isNew(maphash.String(x.seed, "prompt "+text)) {
			n.events = append(n.events, api.Event{Moment: api.Prompt, Client: Client, Session: c.session, Text: text, Typed: typed})
		}
	}
	typed := c.hasPerson(x, pieces)
	for _, p := range pieces {
		instructs := p.field == "system" || p.field == "instructions"
		if !isHistory(p.field) && !instructs || !isNew(p.hash) {
			continue
		}
		item := gjson.ParseBytes(p.raw)
		if instructs {
			prompt(textOf(item), false)
			continue
		}
		e := readEntry(item)
		for _, made := range e.calls {
			c.open.ContainsOrAdd(made.id, made)
		}
		for _, r := range e.results {
			if x.fromCall {
				prompt(r.text, false) // a call could make up where it came from
			} else if isNew(maphash.String(x.seed, r.id+" "+r.text)) {
				made, _ := c.open.Get(r.id)
				event := c.event(api.AfterTool, call{r.id, made.tool, made.input})
				event.Text, event.Failed = r.text, r.failed
				n.events = append(n.events, event)
			}
			n.closed = append(n.closed, r.id)
		}
		for _, text := range e.told {
			prompt(text, false)
		}
		for _, text := range e.said {
			prompt(text, typed && len(e.results) == 0)
		}
	}
	return n
}

// hasPerson reports whether a person wrote what a request says in the user's name. A subagent's
// prompt is a model's, and a request without tools may be a chore, such as summing up a page.
func (c *conversation) hasPerson(x *exchange, pieces []piece) bool {
	if x.fromCall || !slices.ContainsFunc(pieces, func(p piece) bool { return p.field == "tools" && p.size > len("null") }) {
		return false
	}
	if x.keptAs != "" || fieldOf(pieces, "previous_response_id").Str != "" {
		return true
	}
	opening := x.openingOf(pieces)
	c.thread.CompareAndSwap(0, opening)
	return c.thread.Load() == opening
}

// markReported is called once the daemon has been told.
func (c *conversation) markReported(n unreported) {
	for hash := range n.reported {
		c.reported.Add(hash, struct{}{})
	}
	for _, id := range n.closed {
		c.open.Remove(id)
	}
}

func (c *conversation) event(moment api.Moment, made call) api.Event {
	return api.Event{
		Moment: moment, Client: Client, Session: c.session,
		ToolUseID: made.id, Tool: cmp.Or(made.tool, "unnamed"), Input: cmp.Or(made.input, "{}"),
	}
}

// annotate adds to an item's results what VIGIL did to their calls. masked is nil for an item that is unchanged.
func (c *conversation) annotate(raw, masked []byte) []byte {
	if c.notes.Len() == 0 {
		return masked
	}
	item := string(raw)
	if masked != nil {
		item = string(masked)
	}
	for _, r := range readEntry(gjson.Parse(item)).results {
		note, ok := c.notes.Get(r.id)
		switch content := get(item, r.path); {
		case !ok:
		case content.Type == gjson.String:
			item = set(item, r.path, quote(content.Str+"\n\n"+note))
		case content.Get("0.type").Exists():
			item = set(item, r.path+".-1", fmt.Sprintf(`{"type":%q,"text":%s}`, r.part, quote(note)))
		}
	}
	if bytes.Equal(raw, []byte(item)) {
		return nil
	}
	return []byte(item)
}

// ruling is the daemon's word on a call.
type ruling struct {
	// denial is what stands in the call's place, if it may not run.
	denial string
	// input is what it runs with.
	input string
}

// markerInCall is why a call is denied that would save or send a marker as if it were the data.
const markerInCall = "VIGIL denied this call, because it holds " + fingerprint.Marker +
	", which only hides data from you and would take the place of that data. Leave those parts alone."

// rule has a call judged, once however often an answer repeats it.
func (x *exchange) rule(made call) (ruling, error) {
	if r, ok := x.rulings[made]; ok {
		return r, nil
	}
	reply := api.Reply{Verdict: policy.Deny, Reason: markerInCall}
	if !x.conv.sawMarker.Load() || !fingerprint.HasMarker(made.input) {
		event := x.conv.event(api.BeforeTool, made)
		event.ForCall = x.fromCall
		var err error
		if reply, err = api.Judge.Do(x.ctx, x.Daemon, event); err != nil {
			return ruling{}, unchecked(err)
		}
	}
	r := ruling{input: cmp.Or(reply.Input, made.input)}
	x.conv.notes.Remove(made.id) // local models use an id again
	if reply.Verdict == policy.Deny || reply.Verdict == policy.Ask {
		r.denial = fmt.Sprintf("[The call of %s did not run. %s]", made.tool, reply.Reason)
	} else {
		x.conv.open.Add(made.id, call{made.id, made.tool, r.input})
		if reply.Context != "" {
			x.conv.notes.Add(made.id, reply.Context)
		}
	}
	x.rulings[made] = r
	return r, nil
}

// allDenied reports whether the answer had calls, and none is left.
func (x *exchange) allDenied() bool {
	for _, r := range x.rulings {
		if r.denial == "" {
			return false
		}
	}
	return len(x.rulings) > 0
}
