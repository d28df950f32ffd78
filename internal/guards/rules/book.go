package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/store"
	"vigil/policy"
)

// RuleUnchecked asks about a call on which a user's rule gave no answer.
const RuleUnchecked = "rule-unanswered"

const (
	// Deadline is the longest that a verdict waits for all of a user's rules.
	Deadline = 500 * time.Millisecond
	// MaxRules is how many rules one user can have.
	MaxRules = 32
	// queryTime and queryMemory are what one rule may take on one scene to be admitted.
	queryTime, queryMemory = 25 * time.Millisecond, 32 << 20
	// stuck is how long a server may go on with one job before it is ended.
	stuck = 3 * time.Second
	// catchUp is how long a verdict waits for the latest history to reach the graph.
	catchUp = 350 * time.Millisecond
)

// Parts are what a Book rests on.
type Parts struct {
	Memory *store.Store
	Graph  *graph.Graph
	Finder *detect.Finder
	// Lib is the folder that holds FalkorDB, if it is not the installed one.
	Lib string
	// Patience replaces Deadline, where nobody is waiting.
	Patience time.Duration
}

// Book keeps each user's rules, and applies them. It is safe for concurrent use.
type Book struct {
	Parts
	tools atomic.Pointer[toolcall.Tools]
	users sync.Map // by uid
}

// userRules is one user's rules, and the server that runs them. There is none while there are no rules.
type userRules struct {
	set     atomic.Pointer[Set]
	failure atomic.Pointer[error] // of the last ruling, if it failed
	testing sync.Mutex

	busy    chan struct{} // has room for the one who uses the sandbox, or changes the rules
	sandbox *graph.Sandbox
}

// Set is a user's rules by name, and their version.
type Set struct {
	Version string       `json:"version"`
	Rules   []graph.Rule `json:"rules"`
}

// Open returns a Book with the rules that are in memory.
func Open(ctx context.Context, p Parts, tables toolcall.Tables) (*Book, error) {
	b := &Book{Parts: p}
	for _, user := range p.Memory.Users() {
		if s := b.rulesOf(user.UID()); len(s.set.Load().Rules) > 0 {
			_ = b.start(ctx, s) // it is tried again, and reported, at the first call
		}
	}
	return b, b.SetTables(tables)
}

// SetTables replaces the additions to the tool table.
func (b *Book) SetTables(extra toolcall.Tables) error {
	tools, err := toolcall.NewTools(extra)
	if err == nil {
		b.tools.Store(tools)
	}
	return err
}

// Close ends the servers. Nothing may be using the Book.
func (b *Book) Close() (err error) {
	for _, s := range b.users.Range {
		if s, ok := s.(*userRules); ok {
			s.busy <- struct{}{}
			err = errors.Join(err, s.stop())
			<-s.busy
		}
	}
	return err
}

func (b *Book) rulesOf(uid uint32) *userRules {
	s, known := b.users.Load(uid)
	if !known {
		fresh := &userRules{busy: make(chan struct{}, 1)}
		fresh.load(b.Memory.User(uid))
		s, _ = b.users.LoadOrStore(uid, fresh)
	}
	found, _ := s.(*userRules)
	return found
}

func (s *userRules) load(user *store.User) {
	rules := store.Kept[graph.Rule](user)
	s.set.Store(&Set{graph.RuleSet(rules), rules})
}

func (b *Book) start(ctx context.Context, s *userRules) (err error) {
	if s.sandbox == nil {
		s.sandbox, err = graph.OpenSandbox(ctx, b.Lib, queryMemory)
	}
	return err
}

func (s *userRules) stop() (err error) {
	if s.sandbox != nil {
		err, s.sandbox = s.sandbox.Close(), nil
	}
	return err
}

// List returns a user's rules.
func (b *Book) List(uid uint32) Set { return *b.rulesOf(uid).set.Load() }

// Version returns the version of a user's rules, or "" if there are none.
func (b *Book) Version(uid uint32) string { return b.List(uid).Version }

// Failure says why a user's rules gave no answer on the last call, if they did not.
func (b *Book) Failure(uid uint32) error {
	if err := b.rulesOf(uid).failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Put puts in force a rule that has passed its test, in place of any of the same name.
func (b *Book) Put(ctx context.Context, uid uint32, r graph.Rule) error {
	return b.change(ctx, uid, r, func(s *userRules, known bool) error {
		if !known && len(s.set.Load().Rules) >= MaxRules {
			return fmt.Errorf("you have %d rules, which is the limit; remove one first", MaxRules)
		}
		return b.start(ctx, s)
	})
}

// Remove withdraws a rule.
func (b *Book) Remove(ctx context.Context, uid uint32, name string) error {
	return b.change(ctx, uid, graph.Rule{ID: name}, func(_ *userRules, known bool) error {
		if !known {
			return fmt.Errorf("you have no rule named %q; `vigil rules` lists them", name)
		}
		return nil
	})
}

func (b *Book) change(ctx context.Context, uid uint32, r graph.Rule, prepare func(s *userRules, known bool) error) error {
	s, user := b.rulesOf(uid), b.Memory.User(uid)
	select {
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := prepare(s, slices.ContainsFunc(s.set.Load().Rules, func(old graph.Rule) bool { return old.ID == r.ID })); err != nil {
		return err
	}
	err := user.Keep(r)
	s.failure.Store(nil)
	if s.load(user); len(s.set.Load().Rules) == 0 {
		err = errors.Join(err, s.stop())
	}
	return err
}

// Proposal is a call that is about to run.
type Proposal struct {
	UID  uint32
	Home string
	toolcall.Event
	// Call is its id in the graph, and Summary its masked gist.
	Call, Summary string
	// Verdict is VIGIL's own.
	Verdict policy.Verdict
}

// Judge returns the strictest ruling of the user's rules that find a call, or the zero value.
// It returns by the deadline. A call that a rule could not answer for is asked about, since
// otherwise an agent could pass any rule by making it slow.
func (b *Book) Judge(ctx context.Context, p Proposal) policy.Ruling {
	s := b.rulesOf(p.UID)
	rules := s.set.Load().Rules
	if !slices.ContainsFunc(rules, func(r graph.Rule) bool { return r.Verdict.StricterThan(p.Verdict) }) {
		return policy.Ruling{}
	}
	patience := cmp.Or(b.Patience, Deadline)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	j := &evaluation{Book: b, own: s, Proposal: p}
	done := make(chan error, 1)
	go func() { done <- j.run(ctx) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = fmt.Errorf("they took longer than %s", patience)
	}
	s.failure.Store(&err)
	found := *cmp.Or(j.found.Load(), &policy.Ruling{})
	if err == nil || found.Verdict != "" {
		return found
	}
	return policy.Ruling{Verdict: policy.Ask, Rule: RuleUnchecked, Reason: fmt.Sprintf("The user's own rules gave no answer: %s.", b.mask(p.UID, err.Error()))}
}

func (b *Book) mask(uid uint32, text string) string {
	return fingerprint.Mask(text, b.Memory.User(uid).Index(), b.Finder)
}

// evaluation is the ruling on one call. It may go on after the verdict has been given.
type evaluation struct {
	*Book
	Proposal
	own   *userRules
	found atomic.Pointer[policy.Ruling] // the strictest so far
}

func (j *evaluation) run(ctx context.Context) error {
	r := reader{j.tools.Load(), j.Cwd, j.Home}
	text := j.Summary
	if tool := r.tools.Lookup(j.Tool); tool.Kind == toolcall.Shell { // a summary is cut short
		text = j.mask(j.UID, j.Input.Value(tool.Code...))
	} else if tool.Kind == toolcall.Read || tool.Kind == toolcall.Write {
		text = j.mask(j.UID, j.Input.Value(tool.File...))
	}
	call, err := r.act(j.Tool, text)
	select {
	case j.own.busy <- struct{}{}:
		defer func() { <-j.own.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	scene := graph.Scene{Client: j.Client, Cwd: j.mask(j.UID, j.Cwd), Call: call}
	err = cmp.Or(j.apply(ctx, scene, false), err)
	if slices.ContainsFunc(j.own.set.Load().Rules, func(rule graph.Rule) bool { return j.matters(rule, true) }) {
		var unread error
		if scene.Earlier, unread = j.past(ctx, r); unread == nil {
			unread = j.apply(ctx, scene, true)
		}
		err = cmp.Or(err, unread)
	}
	return err
}

// matters reports whether a rule of one kind could still change the verdict.
func (j *evaluation) matters(r graph.Rule, back bool) bool {
	found := j.found.Load()
	return looksBack(r) == back && r.Verdict.StricterThan(j.Verdict) && (found == nil || r.Verdict.StricterThan(found.Verdict))
}

// apply runs the rules that look back, or those that do not.
func (j *evaluation) apply(ctx context.Context, scene graph.Scene, back bool) (failure error) {
	job, cancel := context.WithTimeout(context.WithoutCancel(ctx), stuck+j.Patience)
	defer cancel()
	shown := false
	for _, r := range j.own.set.Load().Rules {
		if !j.matters(r, back) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if !shown {
			if err := j.start(job, j.own); err != nil {
				return err
			}
			if err := j.own.sandbox.Show(job, scene); err != nil {
				return err
			}
			shown = true
		}
		found, err := j.own.sandbox.Finds(job, r.Query, cmp.Or(j.Patience, Deadline/2))
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("%s: %w", r.ID, err))
		} else if found {
			j.found.Store(new(ruling(r)))
		}
	}
	return failure
}

// past returns the session's earlier calls.
func (j *evaluation) past(ctx context.Context, r reader) (earlier []graph.Act, err error) {
	flushing, cancel := context.WithTimeout(ctx, cmp.Or(j.Patience, catchUp))
	defer cancel()
	if err := j.Memory.Flush(flushing); err != nil {
		return nil, fmt.Errorf("the latest calls are not in the graph yet: %w", err)
	}
	_, calls, err := j.Graph.Timeline(ctx, j.UID, j.Session, 0, Window)
	if errors.Is(err, graph.ErrNotFound) {
		return nil, nil
	}
	for _, past := range calls {
		if past.Call.ID != j.Call {
			earlier = append(earlier, r.earlier(past))
		}
	}
	return window(earlier), err
}
