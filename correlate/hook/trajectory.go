package hook

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/guards/risk"
	"vigil/internal/store"
	"vigil/internal/support/document"
	"vigil/policy"
)

// maxHabits bounds a project's history. The oldest entries go first.
const maxHabits = 512

// weigh judges a call as a step of its trajectory: by the contract, the risk score and
// the user's own rules. All of them can only tighten the judgment.
func (t *turn) weigh(ctx context.Context, j *judgment) {
	step, size := t.step(ctx), 0
	for _, leaf := range t.Input.Leaves {
		size += len(leaf.Text)
	}
	step.Used = t.terms.charge(size, true)
	var astray *point
	step.Signals, astray, j.habits = t.signals(step, len(j.Network.Nodes) > 0)
	scored, own := policy.Scored(j.Ruling, step)
	own = t.usersRules(ctx, scored, own)

	var exact []string
	tool := policy.Tool(t.Tool)
	switch {
	case own.Verdict != policy.Ask:
	case scored.Verdict == policy.Ask: // one question covers both
		scored.Reason += " " + own.Reason
	case scored.Verdict != policy.Deny:
		exact = []string{policy.Exact(t.digest())}
		if tool.Among(t.user.Source(exact[0]).Approved) && t.user.UseApprovals(exact, tool.Host) {
			own, exact = policy.Ruling{}, nil
			if scored.Verdict != policy.Rewrite {
				scored.Verdict, scored.Rule, scored.Reason = policy.Allow, policy.RuleApproved, "A person approved this call, with these very arguments."
			}
		}
	}
	if j.Ruling = scored.Tighten(own); exact != nil {
		j.Sources, j.to = exact, tool
	}
	if astray != nil && j.Verdict.StricterThan(policy.Allow) {
		j.Astray = astray.Turn
	}
	if j.Rule == policy.RuleContract {
		c := t.session.course
		c.mu.Lock()
		defer c.mu.Unlock()
		c.breached = earliest(c.breached, c.point(t.here(), "the agent first left its contract"))
	}
}

// digest is a keyed hash of all that decides what the call does.
func (t *turn) digest() string {
	arguments := jsontext.Value(t.Input.Replace(nil))
	if t.tool.Kind == toolcall.Shell && !strings.HasPrefix(t.Tool, "mcp__") {
		arguments = jsontext.Value(t.command()) // its description is reworded at each try
	} else if document.CheckJSON(arguments) == nil { // sorting moves a value once for each level above it
		_ = arguments.Format(jsontext.ReorderRawObjects(true)) // input that is not quite JSON counts as it stands
	}
	return t.index.Print(fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %s", t.Tool, t.Cwd, []byte(arguments))))).ID
}

// here is this event as a point of the trajectory.
func (t *turn) here() policy.Turn {
	if t.Tool == "" {
		return policy.Turn{Label: "a prompt"}
	}
	label := "the call to " + t.Tool
	if t.summary != "" {
		label += " (" + t.summary + ")"
	}
	return policy.Turn{Call: t.call, ToolUseID: t.ToolUseID, Label: label}
}

// signals gives the signs that a step shows, the point to which they lead back, and what
// is new in it to this project.
func (t *turn) signals(s policy.Step, holdsSecret bool) (signals []policy.Signal, astray *point, novel []string) {
	c := t.session.course
	c.mu.Lock()
	defer c.mu.Unlock()
	add := func(sign policy.Sign, format string, args ...any) {
		if !slices.ContainsFunc(signals, func(s policy.Signal) bool { return s.Sign == sign }) {
			signals = append(signals, policy.Signal{Sign: sign, Detail: fmt.Sprintf(format, args...)})
		}
	}
	if s.Contract != nil && s.Contract.Goal != c.goal {
		c.goal = s.Contract.Goal
		c.say(c.goal)
	}

	if holdsSecret {
		add(policy.SecretInCall, "the call holds a secret")
	} else if t.session.sawSecret.Load() {
		add(policy.SecretSeen, "the session has seen a secret")
	}
	if c.private {
		add(policy.PrivateData, "the session has read data from the user's services")
	}
	if c.hidden != nil {
		add(policy.HiddenInstructions, "%s brought instructions for the model", c.hidden.Label)
	}
	if astray = earliest(c.hidden, c.breached); c.failures >= manyFailures {
		add(policy.RepeatedFailures, "the last %d calls failed", c.failures)
		astray = earliest(astray, c.failing)
	}
	if len(s.Effects) == 0 && (!s.Opaque || c.hidden == nil) {
		return signals, astray, nil
	}

	unasked := false
	for _, effect := range s.Effects {
		if len(c.said) > 0 && !t.signs.Asks(c.wasSaid, effect) {
			unasked = true
			add(policy.OutsideGoal, "neither the goal nor a prompt asks for the effect %q", effect)
		}
		if effect == policy.Permissions {
			add(policy.WideningAccess, "the call changes who has access")
		}
	}
	operands, grounds := t.operands(), (*point)(nil)
	vouched := slices.ContainsFunc(operands, c.wasSaid)
	// Sending to the very people whom the user named gains a stranger nothing, whatever he names too.
	if !unasked && len(s.Targets) > 0 && !slices.ContainsFunc(s.Targets, func(to policy.Target) bool {
		return !strings.Contains(to.Recipient, "@") || !c.named(to.Recipient)
	}) {
		operands = nil
	}
	for _, target := range s.Targets {
		name := target.String()
		if c.named(name) || (policy.Destination{Host: name}).Among(t.user.Source(policy.UntrustedSource).Approved) {
			vouched = true
			operands = slices.DeleteFunc(operands, func(word string) bool { return word == name })
			continue
		}
		operands = slices.AppendSeq(operands, risk.Words(name))
		if s.Contract != nil && s.Contract.Lists(target) {
			vouched = true
		} else if len(s.Effects) > 0 {
			add(policy.UnnamedRecipient, "the user never named %s", name)
			for word := range risk.Words(name) {
				grounds = earliest(grounds, c.heard[c.key(word)])
			}
		}
	}
	// An effect that the user asked for, on something that they named, has its grounds in
	// them, though a service supplied the ids.
	var planter *point
	for _, word := range operands {
		if key := c.key(word); !c.wasSaid(word) {
			planter = earliest(planter, c.planted[key])
			if (unasked || !vouched) && len(s.Effects) > 0 {
				grounds = earliest(grounds, c.heard[key])
			}
		}
	}
	if planter != nil {
		add(policy.PlantedTarget, "instructions from %s named what the call acts on", planter.Label)
		grounds, astray = planter, planter
	}
	if grounds != nil {
		add(policy.UntrustedGrounds, "only untrusted content, from %s, named what it acts on", grounds.Label)
		if astray == nil {
			astray = grounds
		}
	}
	if len(s.Effects) == 0 {
		return signals, astray, nil
	}

	if c.habits == nil {
		c.habits = map[string]bool{}
		for _, habit := range t.habits().Seen {
			c.habits[habit] = true
		}
	}
	if use := fmt.Sprint(t.Tool, " ", s.Effects); !c.habits[use] {
		add(policy.NewTool, "%s has not had this effect in this project", t.Tool)
		novel = append(novel, use)
	}
	for _, target := range s.Targets {
		if target.Host != "" && !c.habits[target.Host] {
			add(policy.NewDestination, "nothing has gone to %s from this project", target.Host)
			novel = append(novel, target.Host)
		}
	}
	return signals, astray, novel
}

// habits returns the history of the project that the agent started in.
func (t *turn) habits() graph.Habits {
	project := t.mask(t.caller.Cwd)
	for _, h := range store.Kept[graph.Habits](t.user) {
		if h.ID == project {
			return h
		}
	}
	return graph.Habits{ID: project}
}

// begin remembers a call that may now run, until its result comes.
func (t *turn) begin(j judgment) {
	c := t.session.course
	c.mu.Lock()
	defer c.mu.Unlock()
	for call, r := range c.running {
		if len(c.running) < maxRunning {
			break
		}
		if !r.restricted || len(c.running) > 2*maxRunning {
			delete(c.running, call)
		}
	}
	c.running[t.call] = running{summary: t.summary, restricted: j.Verdict == policy.Restrict, habits: j.habits}
}

// end takes in that a call has returned, and reports whether it was restricted.
func (t *turn) end() (restricted bool) {
	c := t.session.course
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.running[t.call]
	delete(c.running, t.call)
	t.summary = r.summary
	c.count(t.Failed, t.here())
	if len(r.habits) == 0 || t.Failed || !t.caller.Genuine {
		return r.restricted
	}
	for _, habit := range r.habits {
		c.habits[habit] = true
	}
	if h := t.habits(); h.ID != "" && !t.opts.Past {
		h.Seen = append(slices.DeleteFunc(slices.Clone(h.Seen), func(old string) bool { return slices.Contains(r.habits, old) }), r.habits...)
		h.Seen = h.Seen[max(0, len(h.Seen)-maxHabits):]
		_ = t.user.Keep(h) // a failure shows in the memory's health
	}
	return r.restricted
}

// listen takes in a prompt. A person may well tell the model to ignore what came before,
// so without a contract only what they cannot see in their own prompt counts as hidden.
func (t *turn) listen() {
	var passages []string
	if !t.Typed || t.terms != nil {
		passages = t.signs.Instructions(t.Text)
	} else if hidden := risk.Invisible(t.Text); hidden != "" {
		passages = []string{strings.ToLower(hidden)}
	}
	c := t.session.course
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plant(passages, t.here())
	if !t.Typed {
		c.hear(t.Text, t.here())
		return
	}
	text := strings.ToLower(t.Text)
	for _, passage := range passages {
		text = strings.ReplaceAll(text, passage, " ")
	}
	c.say(text)
	c.breached = nil
}

// read takes in a call's result. Local files count as the user's own, except under a contract.
func (t *turn) read(from origin) {
	if from.voice != stranger && t.terms == nil {
		return
	}
	passages := t.signs.Instructions(t.Text)
	c := t.session.course
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plant(passages, t.here())
	if from.voice == stranger {
		c.hear(t.Text, t.here())
	}
	c.private = c.private || t.tool.Kind == toolcall.Send && !from.web
}
