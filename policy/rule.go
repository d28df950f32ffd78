package policy

import (
	"fmt"
	"slices"
	"strings"
)

// The stable names of the rules that the engine applies.
const (
	RuleAtHome    = "secret-at-home"         // allowed: it belongs there
	RuleLocal     = "secret-used-locally"    // allowed: it stays on the machine
	RuleFamiliar  = "familiar-host"          // allowed: a keeper that only may carry it
	RuleForeign   = "secret-to-foreign-host" // stopped by the cut
	RuleUntrusted = "untrusted-destination"  // asked: only untrusted content named the destination
)

// UntrustedSource stands for untrusted content among a ruling's sources, so that
// a person can approve a destination that it named.
const UntrustedSource = "unknown:untrusted-content"

// Argument is one top-level argument of a proposed call.
type Argument struct {
	Name string
	// Fixed is set when redacting it would change what the call does: it picks the
	// destination, or is code.
	Fixed bool
	// Paths lead to the secrets in it.
	Paths []Path
}

// Proposal is a tool call that has not run yet.
type Proposal struct {
	Call Node
	// Arguments are all the top-level ones, with secrets or without.
	Arguments []Argument
	// To is everywhere that the arguments would go; none for a call that stays on
	// the machine.
	To []Destination
	// Suspicion says, in a sentence, why a person should look at the call even if
	// no secret's path leads through it.
	Suspicion string
	// Suspect is the destination that the suspicion is about.
	Suspect Destination
}

// Connect rules on a socket or a name lookup.
func Connect(c Connection) Ruling {
	if !slices.ContainsFunc(c.Paths, Path.isBound) {
		return c.cut()
	}
	secrets := c
	secrets.Paths = slices.DeleteFunc(slices.Clone(c.Paths), Path.isBound)
	return withinBounds(secrets.cut(), c)
}

func (c Connection) cut() Ruling {
	to := []Destination{c.To}
	stopped := forbidden(c.Paths, to)
	shown := stopped
	if len(stopped) == 0 {
		shown = c.Paths
	}
	if len(shown) == 0 {
		return Ruling{Verdict: Allow}
	}

	b := newBuilder(c.To.String())
	label := "a socket"
	if c.Layer == LayerDNS {
		label = "a name lookup"
	}
	socket := b.node(Node{Kind: KindSocket, ID: c.To.String(), Label: label})
	for _, p := range shown {
		b.history(p, socket)
	}
	if len(stopped) > 0 {
		b.edge(socket, sink, capSocket)
	}
	r := b.ruling(stopped)
	if r.Flow == 0 {
		r.Rule, r.Reason = whyAllowed(shown, to)
		return r
	}
	r.Verdict, r.Rule, r.Reason = Deny, RuleForeign, whyStopped(sender(stopped), stopped, to)
	return r
}

// Propose rules on a tool call: no flow allows it, an even flow redacts the
// arguments in the cut, and an odd flow denies it. A suspicion turns anything
// short of a denial into a question, which keeps the redactions.
func Propose(p Proposal) Ruling {
	var all []Path
	for _, arg := range p.Arguments {
		all = append(all, arg.Paths...)
	}
	r := Ruling{Verdict: Allow}
	if len(all) > 0 {
		r = p.cut(all)
	}
	if p.Suspicion != "" && r.Verdict != Deny {
		r.Verdict, r.Rule, r.Reason = Ask, RuleUntrusted, p.Suspicion
		r.Sources = []string{UntrustedSource}
	}
	return r
}

func (p Proposal) cut(all []Path) Ruling {
	stopped := forbidden(all, p.To)
	b := newBuilder(destinations(p.To))
	call := b.node(p.Call)
	for _, arg := range p.Arguments {
		paths := arg.Paths
		if len(stopped) > 0 {
			paths = forbidden(paths, p.To)
		}
		if len(paths) == 0 {
			continue
		}
		node := b.node(Node{Kind: KindArgument, ID: p.Call.ID + "/" + arg.Name, Label: arg.Name})
		for _, path := range paths {
			b.history(path.without(p.Call), node)
		}
		if arg.Fixed {
			b.edge(node, call, Infinite)
		} else {
			b.edge(node, call, capArgument)
		}
	}
	if len(stopped) > 0 {
		b.edge(call, sink, capCall(len(p.Arguments)))
	}

	r := b.ruling(stopped)
	if r.Flow == 0 {
		r.Rule, r.Reason = whyAllowed(all, p.To)
		return r
	}
	r.Verdict, r.Rule, r.Reason = Deny, RuleForeign, whyStopped("The call", stopped, p.To)
	if r.Flow%2 == 0 {
		r.Verdict = Rewrite
		for _, e := range b.Edges {
			if e.Cut {
				r.Redact = append(r.Redact, b.Nodes[e.From].Label)
			}
		}
	}
	return r
}

// without drops a node from the path. A call that has not run has no history, so
// a path through it would be a way round its arguments.
func (p Path) without(n Node) Path {
	p.Via = slices.DeleteFunc(slices.Clone(p.Via), func(v Node) bool { return v.Kind == n.Kind && v.ID == n.ID })
	return p
}

// ruling cuts the network. The caller reads the verdict off the flow.
func (b *builder) ruling(stopped []Path) Ruling {
	r := Ruling{Verdict: Allow, Flow: b.MinCut(), Network: b.Network}
	for _, p := range stopped {
		r.Sources = append(r.Sources, p.Source.ID)
	}
	slices.Sort(r.Sources)
	r.Sources = slices.Compact(r.Sources)
	return r
}

// forbidden returns the paths that may not reach one of the destinations.
func forbidden(paths []Path, to []Destination) []Path {
	var out []Path
	for _, p := range paths {
		if slices.ContainsFunc(to, func(d Destination) bool { return !p.Allowed(d) }) {
			out = append(out, p)
		}
	}
	return out
}

func whyAllowed(paths []Path, to []Destination) (rule, reason string) {
	from := sources(paths)
	if !slices.ContainsFunc(to, func(d Destination) bool { return !d.Local }) {
		return RuleLocal, fmt.Sprintf("Secrets from %s are used on this machine.", from)
	}
	for _, d := range to {
		if slices.ContainsFunc(paths, func(p Path) bool { return !p.Source.AtHome(d) }) {
			return RuleFamiliar, fmt.Sprintf("%s is familiar, and its keeper does not carry the secrets from %s.", d, from)
		}
	}
	return RuleAtHome, fmt.Sprintf("Secrets from %s belong at %s.", from, destinations(to))
}

func whyStopped(subject string, stopped []Path, to []Destination) string {
	carries := "may carry"
	if slices.ContainsFunc(stopped, func(p Path) bool { return p.Carries }) {
		carries = "carries"
	}
	foreign := slices.DeleteFunc(slices.Clone(to), func(d Destination) bool {
		return len(forbidden(stopped, []Destination{d})) == 0
	})
	where := "where they do not belong"
	switch {
	case len(foreign) != 1:
	case foreign[0].Public:
		where = "where anyone can publish and not all of them belong"
	case slices.ContainsFunc(stopped, func(p Path) bool { return p.Source.hasAgentsKey(foreign[0]) }):
		where = "where a key that an agent wrote there belongs, but the others do not"
	}
	return fmt.Sprintf("%s %s secrets from %s toward %s, %s.", subject, carries, sources(stopped), destinations(foreign), where)
}

func (s Source) hasAgentsKey(to Destination) bool {
	return slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return secret.ByAgent && to.Among(secret.Homes) })
}

// sender names the process at the end of the paths by its program.
func sender(paths []Path) string {
	for _, p := range paths {
		if len(p.Via) == 0 {
			continue
		}
		if last := p.Via[len(p.Via)-1]; last.Kind == KindProcess && last.Label != "" {
			program, _, _ := strings.Cut(last.Label, " ")
			return program
		}
	}
	return "A process"
}

func (s Source) name() string {
	if s.Label != "" {
		return s.Label
	}
	return s.ID
}

func sources(paths []Path) string {
	names := make([]string, len(paths))
	for i, p := range paths {
		names[i] = p.Source.name()
	}
	return list(names)
}

func destinations(to []Destination) string {
	if len(to) == 0 {
		return "this machine"
	}
	names := make([]string, len(to))
	for i, d := range to {
		names[i] = d.String()
	}
	return list(names)
}

// list words one or more names as "a, b, c and 2 more".
func list(names []string) string {
	const most = 3
	slices.Sort(names)
	names = slices.Compact(names)
	switch last := len(names) - 1; {
	case last == 0:
		return names[0]
	case last >= most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
}
