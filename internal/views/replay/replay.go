// Package replay runs stored transcripts through the hook's engine, to show what
// VIGIL would have stopped. It executes nothing, reads no file but the transcripts,
// and keeps nothing: the graph is a scratch one.
package replay

import (
	"context"
	"errors"
	"os"
	"time"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/clients/transcript"
	"vigil/internal/guards/rules"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/ledger"
	"vigil/internal/support/lazy"
	"vigil/internal/views/scratch"
	"vigil/policy"
)

// Options configures a replay. The zero value replays under the defaults.
type Options struct {
	// Progress, if not nil, is told how many of the transcripts' bytes are done.
	Progress func(done, total int64)
	// Lib is the folder that holds FalkorDB, if it is not the installed one.
	Lib     string
	Agents  toolcall.Tables
	Secrets detect.Tables
	Ledger  ledger.Tables
	// Rules are the user's own.
	Rules []graph.Rule
}

// Stop is a call that would have been denied, asked about or redacted.
type Stop struct {
	Verdict policy.Verdict `json:"verdict"`
	Rule    string         `json:"rule"`
	Reason  string         `json:"reason"`
	// File and Line are the call's place in the transcripts.
	File      string    `json:"file"`
	Line      int       `json:"line"`
	Time      time.Time `json:"time,omitzero"`
	Session   string    `json:"session"`
	ToolUseID string    `json:"tool_use_id"`
	Tool      string    `json:"tool"`
	Summary   string    `json:"summary,omitempty"` // masked
}

// Summary is the outcome of a replay. As JSON it is the counts alone.
type Summary struct {
	Calls   int `json:"calls"`
	Deny    int `json:"deny"`
	Ask     int `json:"ask"`
	Rewrite int `json:"rewrite"`

	Transcripts int `json:"transcripts"`
	Sessions    int `json:"sessions"`
	// Secrets counts the distinct secrets that the transcripts show.
	Secrets int `json:"secrets"`
	// Skipped counts the lines and files that could not be read.
	Skipped int     `json:"skipped"`
	Seconds float64 `json:"seconds"`
	Drift

	Stops []Stop `json:"-"`
	// Problems says where, and why, the first few were skipped.
	Problems []string `json:"-"`
}

func (s *Summary) skip(problem error) {
	const shown = 10
	if s.Skipped++; len(s.Problems) < shown {
		s.Problems = append(s.Problems, problem.Error())
	}
}

// Run replays the transcripts in these files and folders, oldest session first,
// with each session's subagents in step with it. Like the daemon, it remembers
// secrets from one session to the next.
func Run(ctx context.Context, paths []string, o Options) (sum Summary, err error) {
	began := time.Now()
	sessions, total, err := discover(paths, &sum)
	if err != nil {
		return sum, err
	}
	finder, err := detect.NewFinder(o.Secrets)
	if err != nil {
		return sum, err
	}
	p := player{sum: &sum, uid: uint32(os.Getuid())}
	state, err := scratch.Open(ctx, scratch.Options{Finder: finder, UID: p.uid, Lib: o.Lib, Agents: o.Agents, Ledger: o.Ledger})
	if err != nil {
		return sum, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	p.files = state.Files

	book, err := withRules(ctx, rules.Parts{Memory: state.Store, Graph: state.Graph, Finder: finder}, p.uid, o)
	if err != nil {
		return sum, err
	}
	defer func() { err = errors.Join(err, book.Close()) }()
	sum.RuleSet = book.Version(p.uid)
	if p.engine, err = state.NewEngine(rules.Guard{Book: book}); err != nil {
		return sum, err
	}
	var done int64
	for _, files := range sessions {
		for row := range inOrder(files) {
			if err := ctx.Err(); err != nil {
				return sum, err
			}
			p.play(ctx, row)
			if done += row.size; o.Progress != nil {
				o.Progress(min(done, total), total)
			}
		}
	}
	sum.compare()
	sum.Sessions, sum.Secrets, sum.Seconds = len(sessions), state.Store.User(p.uid).Index().Len(), time.Since(began).Seconds()
	return sum, nil
}

type player struct {
	engine *hook.Engine
	files  *scratch.Files
	sum    *Summary
	uid    uint32
}

// homeDir finds the home that a working directory is in. The transcript does not
// say, and it need not be from this machine.
var homeDir = lazy.Regexp(`^(/home/[^/]+|/Users/[^/]+|/root\b)`)

func (p *player) play(ctx context.Context, r row) {
	if r.err != nil {
		p.sum.skip(r.err)
	}
	for _, step := range r.steps {
		home := homeDir().FindString(step.Cwd)
		caller := hook.Caller{UID: p.uid, Genuine: true, Cwd: "/", Env: []string{"HOME=" + home}}
		if step.Moment == toolcall.AfterTool {
			p.files.Shown(step.Event.Event, home)
		}
		d := p.judge(ctx, caller, step)
		if step.Moment == toolcall.BeforeTool {
			p.sum.Calls++
			p.sum.count(step.Time, d)
		}
		if d != nil && d.Verdict != policy.Allow {
			p.stopped(d, r, step.Time)
		}
	}
}

// judge returns the decision on a step: for a patch, the first that stops it.
func (p *player) judge(ctx context.Context, caller hook.Caller, step transcript.Step) (d *graph.Decision) {
	if step.Err != nil {
		return new(p.engine.Refuse(caller, step.Event.Event, step.Err))
	}
	for _, part := range step.Parts() {
		if _, d = p.engine.Judge(ctx, caller, part); d != nil && d.Verdict != policy.Allow {
			break
		}
	}
	return d
}

func (p *player) stopped(d *graph.Decision, r row, when time.Time) {
	switch d.Verdict {
	case policy.Ask:
		p.sum.Ask++
	case policy.Rewrite:
		p.sum.Rewrite++
	default:
		p.sum.Deny++
	}
	p.sum.Stops = append(p.sum.Stops, Stop{
		Verdict: d.Verdict, Rule: d.Rule, Reason: d.Reason, File: r.file, Line: r.line, Time: when,
		Session: d.Session, ToolUseID: d.ToolUseID, Tool: d.Tool, Summary: d.Summary,
	})
}
