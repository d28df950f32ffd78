// Package playground plays stories, and calls that a person types, through the
// real engine on a scratch graph. It executes nothing, reads no file and keeps nothing.
package playground

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/clients"
	"vigil/internal/secrets/detect"
	"vigil/internal/store"
	"vigil/internal/views/scratch"
	"vigil/policy"
)

// The made-up user and project.
const (
	uid     = 1000
	home    = "/home/dev"
	project = home + "/shop"
)

// maxTyped is how many calls may follow a story.
const maxTyped = 20

// Outcome is what VIGIL made of one step.
type Outcome struct {
	// Decision is nil if it had nothing to say.
	Decision *graph.Decision `json:"-"`
	// Told is what the agent is told, and Input what a rewritten call runs with.
	Told  string `json:"told,omitempty"`
	Input string `json:"input,omitempty"`
}

// Play returns an outcome for each step of a story, and then for each typed
// call, which is made in the story's last session.
func Play(ctx context.Context, finder *detect.Finder, story string, typed []Step) (outcomes []Outcome, err error) {
	b, err := readBook()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(b.Stories, func(s Story) bool { return s.ID == story })
	if i < 0 {
		return nil, fmt.Errorf("there is no story %q", story)
	}
	if len(typed) > maxTyped {
		return nil, fmt.Errorf("a story takes at most %d calls of your own; start it again", maxTyped)
	}
	steps := b.Stories[i].Steps
	for _, call := range typed {
		if call.Tool = strings.TrimSpace(call.Tool); call.Tool == "" {
			return nil, errors.New("a call needs the name of a tool, such as Bash")
		}
		steps = append(steps, Step{Session: steps[len(steps)-1].Session, Tool: call.Tool, Input: call.Input})
	}

	state, err := scratch.Open(ctx, scratch.Options{Finder: finder, UID: uid})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	p, err := newPlayer(state, b.Files)
	if err != nil {
		return nil, err
	}
	for n, step := range steps {
		outcome, err := p.play(ctx, step, fmt.Sprint("step-", n+1))
		if err = errors.Join(err, state.Store.Flush(ctx)); err != nil { // so that the next step's provenance is the graph's
			return nil, err
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

type player struct {
	engine *hook.Engine
	files  *scratch.Files
	user   *store.User
	// spell puts the secret in the place of its names, and unspell takes it out again.
	spell, unspell *strings.Replacer
	// call is the last one proposed.
	call toolcall.Event
}

func newPlayer(state *scratch.State, sources map[string]string) (p *player, err error) {
	key := []byte("pay_" + strings.ToLower(rand.Text()[:12]) + "7" + rand.Text())
	pairs := []string{"{{key}}", string(key), "{{key|base64}}", base64.StdEncoding.EncodeToString(key), "{{key|hex}}", hex.EncodeToString(key)}
	p = &player{files: state.Files, user: state.Store.User(uid), spell: strings.NewReplacer(pairs...)}
	slices.Reverse(pairs)
	p.unspell = strings.NewReplacer(pairs...)

	for name, text := range sources {
		if err := p.files.Learn(path.Join(project, name), name, p.spell.Replace(text)); err != nil {
			return nil, err
		}
	}
	p.engine, err = state.NewEngine()
	return p, err
}

func (p *player) play(ctx context.Context, step Step, id string) (Outcome, error) {
	if step.Tool == "" {
		return p.connect(ctx, step), nil
	}
	text := []byte(p.spell.Replace(step.Input))
	if err := json.Unmarshal(text, new(map[string]json.RawMessage)); err != nil {
		return Outcome{}, fmt.Errorf(`a tool's input is a JSON object, such as {"url": "https://docs.example/"}: %w`, err)
	}
	input, err := toolcall.ParseInput(text)
	if err != nil {
		return Outcome{}, err
	}
	caller := hook.Caller{UID: uid, Genuine: true, Cwd: project, Env: []string{"HOME=" + home}}
	p.call = toolcall.Event{
		Moment: toolcall.BeforeTool, Client: clients.ClaudeCode, Session: step.Session, Cwd: project,
		ToolUseID: id, Tool: step.Tool, Input: input, CanAsk: true,
	}
	reply, decision := p.engine.Judge(ctx, caller, p.call)
	if reply.Verdict != policy.Deny && reply.Verdict != policy.Ask {
		done := p.call
		done.Moment, done.Text = toolcall.AfterTool, p.spell.Replace(step.Output)
		p.engine.Judge(ctx, caller, done)
	}
	return Outcome{Decision: decision, Told: strings.TrimSpace(reply.Reason + " " + reply.Context), Input: p.unspell.Replace(string(reply.Input))}, nil
}

// connect has the engine rule on a socket, as the gate would.
func (p *player) connect(ctx context.Context, step Step) Outcome {
	command := p.call.Input.Value("command")
	via := []policy.Node{{Kind: policy.KindCall, ID: p.call.ToolUseID, Label: command}}
	for _, program := range step.Programs {
		via = append(via, policy.Node{Kind: policy.KindProcess, ID: program, Label: program})
	}
	paths := slices.Clone(p.files.Inspect(ctx, uid, path.Join(project, step.Reads)))
	for i := range paths {
		paths[i].Via = slices.Concat(paths[i].Via, via)
	}
	to := policy.Destination{Host: step.Connects, Port: 443}
	d := p.user.Decide(graph.Decision{
		Layer: policy.LayerSocket, Session: step.Session, Tool: p.call.Tool, Summary: command, To: to,
		Ruling: policy.Decide(policy.Facts{Layer: policy.LayerSocket, Paths: paths, To: []policy.Destination{to}}).Ruling,
	})
	return Outcome{Decision: &d}
}
