package shell

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

//go:embed programs.toml
var programsTOML []byte

// program is an entry of programs.toml, which explains the fields.
type program struct {
	Names, Verbs []string
	Role, Host   string
	Skip         int

	Values, Private, Data, Input, Output, Target, Inert string

	options map[string]use
}

// use is what a program does with an option.
type use int

const (
	useFlag use = iota
	useInert
	useValue
	usePrivate
	useData
	useInput
	useOutput
	useTarget
)

func (u use) takesValue() bool { return u >= useValue }

var programs = sync.OnceValue(func() map[string][]*program {
	var table struct{ Program []*program }
	if err := toml.Unmarshal(programsTOML, &table); err != nil {
		panic(err) // it is embedded, and every test reads it
	}
	byName := map[string][]*program{}
	for _, p := range table.Program {
		p.options = map[string]use{}
		for u, names := range map[use]string{
			useInert: p.Inert, useValue: p.Values, usePrivate: p.Private, useData: p.Data,
			useInput: p.Input, useOutput: p.Output, useTarget: p.Target,
		} {
			for name := range strings.FieldsSeq(names) {
				p.options[name] = u
			}
		}
		for _, name := range p.Names {
			byName[name] = append(byName[name], p)
		}
	}
	return byName
})

// invocation is a known program with its arguments sorted out.
type invocation struct {
	*program
	name, verb string
	args       []value
	given      []option
	operands   []value
	stdin      *flow
}

type option struct {
	name string
	use  use
	value
}

// recognise sorts out the arguments of a program that is in the table.
func recognise(name string, args []value) (invocation, bool) {
	for _, p := range programs()[name] {
		if len(p.Verbs) == 0 {
			return p.parse(name, "", args), true
		}
		for _, verb := range p.Verbs {
			words := strings.Fields(verb)
			if len(args) >= len(words) && slices.Equal(texts(args[:len(words)]), words) {
				return p.parse(name, words[len(words)-1], args[len(words):]), true
			}
		}
	}
	return invocation{}, false
}

// runsOperands reports whether the program's operands are a command, whose
// options are its own.
func (p *program) runsOperands() bool {
	return slices.Contains([]string{"wrap", "env", "xargs", "deputy", "container", "print"}, p.Role)
}

func (p *program) parse(name, verb string, args []value) invocation {
	in := invocation{program: p, name: name, verb: verb, args: args}
	for len(args) > 0 {
		arg := args[0]
		switch {
		case arg.text == "--":
			in.operands = append(in.operands, args[1:]...)
			return in
		case len(arg.text) > 1 && arg.text[0] == '-' && p.Role != "print":
			args = in.option(arg, args[1:])
		case p.runsOperands() || (name == "ssh" && len(in.operands) > 0):
			in.operands = append(in.operands, args...)
			return in
		default:
			in.operands, args = append(in.operands, arg), args[1:]
		}
	}
	return in
}

// option takes one word of options, and their value if they have one. It
// returns the arguments that are left.
func (in *invocation) option(arg value, rest []value) []value {
	name, attached, hasValue := strings.Cut(arg.text, "=")
	if _, whole := in.options[name]; !strings.HasPrefix(name, "--") && (!whole || len(name) == 2) {
		// A cluster of letters, of which the first that takes a value ends it.
		for i := 1; ; i++ {
			name, attached = "-"+arg.text[i:i+1], arg.text[i+1:]
			if hasValue = attached != ""; !hasValue || in.options[name].takesValue() {
				break
			}
			if !in.has(name) {
				in.given = append(in.given, option{name: name, use: in.options[name]})
			}
		}
	}
	o := option{name: name, use: in.options[name], value: value{attached, arg.from}}
	if !hasValue && o.use.takesValue() && len(rest) > 0 {
		o.value, rest = rest[0], rest[1:]
	}
	in.given = append(in.given, o)
	return rest
}

// has reports whether one of these options is among the first few given.
func (in *invocation) has(names ...string) bool {
	const few = 256
	return slices.ContainsFunc(in.given[:min(len(in.given), few)], func(o option) bool { return slices.Contains(names, o.name) })
}

// with returns the values of the options that have this use.
func (in *invocation) with(u use) []value {
	var values []value
	for _, o := range in.given {
		if o.use == u {
			values = append(values, o.value)
		}
	}
	return values
}

// named returns the values of the options with these names.
func (in *invocation) named(names ...string) []value {
	var values []value
	for _, o := range in.given {
		if slices.Contains(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// rest returns the operands after those that the table skips.
func (in *invocation) rest() []value { return in.operands[min(in.Skip, len(in.operands)):] }
