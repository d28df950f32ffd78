package exports

import (
	"fmt"
	"slices"
	"strings"

	"vigil/internal/net/broker"
	"vigil/internal/secrets/ledger"
	"vigil/internal/support/lazy"
	"vigil/internal/support/lists"
	"vigil/internal/support/newborn"
	"vigil/internal/support/procs"
	"vigil/internal/support/shell"
)

// WithheldVariable lists what a call lacks, for an agent that has no hook to tell it.
const WithheldVariable = "VIGIL_WITHHELD"

// Start is a call's first program, as its client starts it.
type Start struct {
	shell.Launch
	Env []string
	// OnlyTrust is set if it may be the start of a client, which needs the real keys.
	OnlyTrust bool
}

// Call is what one call is given.
type Call struct {
	Edit  newborn.Edit
	Terms *broker.Terms
	// Hidden are the secrets that it has no business with. A program that has one all the same carries it.
	Hidden []ledger.Variable
	// Withheld are the names that it lacks.
	Withheld []string

	plan    *Plan
	stoodIn []variable
	copies  []fileCopy
}

// Call returns what a call gets.
func (p *Plan) Call(start Start) (*Call, error) {
	copies := p.currentCopies()
	t, err := p.trustFor(start.Env)
	if err != nil {
		return nil, err
	}
	c := &Call{plan: p, Terms: t.terms, Edit: newborn.Edit{Set: slices.Clone(t.set)}}
	if start.OnlyTrust {
		return c, nil
	}
	for _, f := range copies {
		if given := procs.Getenv(start.Env, f.variable); given == "" || given == f.original {
			c.copies, c.Edit.Set = append(c.copies, f), append(c.Edit.Set, f.variable+"="+f.path)
		}
	}
	// A shell's start-up files, or the client's snapshot of them, run after this edit and may undo it.
	var again []string
	for _, set := range c.Edit.Set {
		if name, _, _ := strings.Cut(set, "="); procs.Getenv(start.Env, name) != "" && isPlain().MatchString(set) {
			again = append(again, "export "+set)
		}
	}
	if len(p.variables) > 0 {
		again = append(again, c.hide(start)...)
	}
	if len(again) > 0 {
		if i, arg, ok := start.Prefaced("{ " + strings.Join(again, "; ") + "; }"); ok {
			c.Edit.Args = map[int]string{i: arg}
		}
	}
	return c, nil
}

// Missed returns what holds for a call that has not been given its environment after all.
func (c *Call) Missed() *Call {
	if c == nil {
		return nil
	}
	return &Call{plan: c.plan, Hidden: c.Hidden}
}

// isPlain matches an assignment that needs no quotes, inside a client's own or not.
var isPlain = lazy.Regexp(`^[\w=+./:-]+$`)

// hide takes the secrets that a call's command does not ask for out of its environment, and returns the commands that do so.
func (c *Call) hide(start Start) (commands []string) {
	p, use := c.plan, shell.Analyze(start.Command)
	// A listing that is only printed can do without the real values. One that goes anywhere else would hold false ones.
	usesAll := use.ReadsEnviron && (use.Opaque || len(use.Writes)+len(use.Sends) > 0)
	for _, v := range p.variables {
		if usesAll || slices.Contains(use.Variables, v.Name) {
			continue
		}
		value, fate := procs.Getenv(start.Env, v.Name), p.fateOf(v)
		if fate == Passed {
			continue
		}
		c.Hidden = append(c.Hidden, v.Variable)
		// Which of two values the shell ends up with is not known, and a value that the client chose is not this secret.
		hasRival := slices.ContainsFunc(p.variables, func(other variable) bool { return other.Name == v.Name && other.Variable != v.Variable })
		isInherited := value != "" && value == v.secret.Value
		isSure := !hasRival && (isInherited || value == "")
		switch {
		case !isSure && !isInherited:
		case fate == Withheld:
			c.Withheld, c.Edit.Unset = append(c.Withheld, v.Name), append(c.Edit.Unset, v.Name)
			commands = append(commands, "unset "+v.Name)
		case fate == StoodIn:
			if c.stoodIn = append(c.stoodIn, v); isInherited {
				c.Edit.Set = append(c.Edit.Set, v.Name+"="+v.standIn)
			}
			if isSure && isPlain().MatchString(v.standIn) {
				commands = append(commands, fmt.Sprintf("test -z ${%s:+x} || %[1]s=%[2]s", v.Name, v.standIn))
			}
		}
	}
	if c.Withheld = lists.SortedSet(c.Withheld); len(c.Withheld) > 0 {
		c.Edit.Set = append(c.Edit.Set, WithheldVariable+"="+strings.Join(c.Withheld, ","))
	}
	return commands
}
