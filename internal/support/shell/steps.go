package shell

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxSteps is how many steps of a command are listed, and maxSettings how many of its variables are followed.
	maxSteps, maxSettings = 64, 64
	// maxValue bounds a variable that is put into words, since each use copies it.
	maxValue = 4096
)

// Outline lists the programs that a command spells out. It says what to expect, and proves nothing: a function,
// an alias or a sourced file can make the shell do otherwise, so compare it with what really starts.
type Outline struct {
	// Steps are in the order of the text.
	Steps []Step
	// Exports names the variables that the command gives to any program, spelled out or not.
	Exports map[string]bool
	// Plain is set if the shell itself computes nothing: all that it can write to a pipe stands in the text.
	Plain bool
	// Inert is set if the shell keeps nothing that it expands: it only hands variables to programs, as they are.
	Inert bool
}

// Step is one simple command with literal words, which starts a program.
type Step struct {
	// Words have "~" for the home.
	Words []string
	// Pipeline numbers the pipelines that have steps. Those of one start in any order.
	Pipeline int
	// Dir is where it runs, and OldDir where the shell was before, each as Resolve takes it. They can be Unknown.
	Dir, OldDir string
	// Env holds the variables that the command has exported for it. A value can be Unknown.
	Env map[string]string
}

// builtins start no program.
var builtins = strings.Fields(`: . [ alias bg bind break builtin caller cd command compgen complete continue declare dirs disown echo
	enable eval exec exit export false fc fg getopts hash history jobs kill let local mapfile popd printf pushd pwd read readarray
	readonly return set shift shopt source test trap true type typeset ulimit umask unalias unset wait`)

// OutlineOf reads a Bash command. One that cannot be read has no steps.
func OutlineOf(command string) Outline {
	file, err := parse(command)
	if err != nil {
		return Outline{}
	}
	o := outliner{Outline: Outline{Exports: map[string]bool{}, Plain: true, Inert: true}}
	o.state = shellState{dir: ".", vars: map[string]string{}, env: map[string]string{}}
	o.stmts(file.Stmts)
	return o.Outline
}

type outliner struct {
	Outline
	state shellState
	// piping is set inside a pipeline, and computed once one of its parts may write more than the text shows.
	piping, computed bool
	pipeline         int
}

// shellState is what a subshell takes a copy of.
type shellState struct {
	dir, oldDir string
	vars, env   map[string]string
}

func (o *outliner) subshell(run func()) {
	outer := o.state
	o.state.vars, o.state.env = maps.Clone(outer.vars), maps.Clone(outer.env)
	run()
	o.state = outer
}

// compute notes something that only running the command would tell.
func (o *outliner) compute() { o.Plain, o.computed = false, o.piping }

// alter notes something that may change the shell's variables or its folder in a way that the text does not show.
func (o *outliner) alter() {
	o.Inert = false
	o.compute()
}

func (o *outliner) stmts(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		o.stmt(stmt)
	}
}

func (o *outliner) stmt(stmt *syntax.Stmt) {
	if !o.piping {
		o.computed = false
		if last := len(o.Steps) - 1; last >= 0 {
			o.pipeline = o.Steps[last].Pipeline + 1
		}
	}
	spelled := true
	_, isSimple := stmt.Cmd.(*syntax.CallExpr)
	for _, r := range stmt.Redirs {
		spelled = spelled && !strings.Contains(o.word(r.Word)+o.word(r.Hdoc), Unknown)
		if !isSimple && (r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut) {
			o.compute() // the shell keeps the file open, and can read it
		}
	}
	switch {
	case !spelled:
		o.alter()
	case stmt.Background:
		o.subshell(func() { o.command(stmt.Cmd) })
	default:
		o.command(stmt.Cmd)
	}
}

func (o *outliner) command(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case *syntax.CallExpr:
		o.call(cmd)
	case *syntax.DeclClause:
		for _, as := range cmd.Args {
			o.assign(as, cmd.Variant.Value == "export")
		}
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
			o.pipe(cmd)
			return
		}
		o.choice(cmd.X, cmd.Y)
	case *syntax.Subshell:
		o.subshell(func() { o.stmts(cmd.Stmts) })
	case *syntax.Block:
		o.stmts(cmd.Stmts)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			o.stmt(cmd.Stmt)
		}
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			o.choice(slices.Concat(cmd.Cond, cmd.Then)...)
		}
	default: // a loop, a case or a function, which can run any of its commands any number of times
		o.alter()
	}
}

// choice takes statements of which some may not run. What they write to a pipe then tells which did.
func (o *outliner) choice(stmts ...*syntax.Stmt) {
	if o.stmts(stmts); o.piping {
		o.compute()
	}
}

func (o *outliner) pipe(cmd *syntax.BinaryCmd) {
	outer := o.piping
	o.piping = true
	o.subshell(func() { o.stmt(cmd.X) })
	o.subshell(func() { o.stmt(cmd.Y) })
	o.piping = outer
}

func (o *outliner) call(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		for _, as := range call.Assigns {
			o.assign(as, false)
		}
		return
	}
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		words[i] = o.word(arg)
	}
	if name := call.Args[0].Lit(); name == "" || strings.ContainsAny(name, "{*?[") && name != "[" || name == "command" {
		o.alter() // it can turn out to be any builtin
	}
	if len(words) > 1 && (words[0] == "exec" || words[0] == "command") {
		words = words[1:]
	}
	if slices.Contains(builtins, words[0]) {
		o.builtin(words, call.Args)
		return
	}
	o.subshell(func() {
		for _, as := range call.Assigns {
			o.assign(as, true)
		}
		isUnknown := func(word string) bool { return strings.Contains(word, Unknown) }
		if s := o.state; !o.computed && len(o.Steps) < maxSteps && !slices.ContainsFunc(words, isUnknown) {
			o.Steps = append(o.Steps, Step{Words: words, Pipeline: o.pipeline, Dir: s.dir, OldDir: s.oldDir, Env: s.env})
		}
	})
}

func (o *outliner) builtin(words []string, args []*syntax.Word) {
	s := &o.state
	switch words[0] {
	case "cd", "pushd", "popd":
		to := Unknown
		switch {
		case words[0] == "popd" || words[len(words)-1] == "-":
			to = s.oldDir
		case len(words) == 1:
			to = "~"
		case len(words) == 2 && len(s.dir) < maxPath:
			to = path.Clean(Resolve(words[1], s.dir, ""))
			if strings.Contains(words[1], Unknown) || s.dir == Unknown && !isRooted(words[1]) {
				to = Unknown
			}
		}
		if s.dir, s.oldDir = to, s.dir; to == Unknown {
			o.alter()
		}
	case "echo", "printf":
		// A program's words are checked when it starts. Nothing shows what a pattern came to here.
		if slices.ContainsFunc(args, hasPattern) {
			o.compute()
		}
		o.Inert = o.Inert && words[0] == "echo"
	case ":", "true", "false", "exit":
	case "[", "test", "set", "wait", "kill": // they print nothing of their own, but some of their options assign
		o.Inert = false
	default:
		o.alter()
	}
}

func hasPattern(word *syntax.Word) bool {
	return slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return ok && strings.ContainsAny(lit.Value, "*?[")
	})
}

func (o *outliner) assign(as *syntax.Assign, export bool) {
	if as.Name == nil || as.Index != nil || as.Array != nil {
		o.alter()
		return
	}
	s, name, value := o.state, as.Name.Value, o.word(as.Value)
	old, known := s.vars[name]
	if as.Naked {
		value = old
	}
	if as.Append || as.Naked && !known || strings.Contains(value, Unknown) {
		value = Unknown
		o.alter()
	}
	if !known && len(s.vars) >= maxSettings {
		return
	}
	s.vars[name] = value
	if _, exported := s.env[name]; exported || export {
		s.env[name], o.Exports[name] = value, true
	}
}

// word gives a word's text, with Unknown for each part that the command does not spell out.
func (o *outliner) word(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return literal(word, func(part syntax.WordPart) string {
		if sub, ok := part.(*syntax.CmdSubst); ok {
			o.subshell(func() { o.stmts(sub.Stmts) })
			if text, ok := quotedText(sub); ok {
				return text
			}
		}
		name := variableIn(part)
		if o.compute(); name == "" {
			o.alter()
		} else if value, known := o.state.vars[name]; known && len(value) <= maxValue {
			return value
		} else if name == "HOME" {
			return "~"
		}
		return Unknown
	})
}

// variableIn returns NAME for $NAME and ${NAME}, and nothing for any other expansion.
func variableIn(part syntax.WordPart) string {
	p, ok := part.(*syntax.ParamExp)
	if !ok || p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil || p.Exp != nil {
		return ""
	}
	return p.Param.Value
}

// quotedText returns the text of $(cat <<'EOF' …), which is how agents quote a message.
func quotedText(sub *syntax.CmdSubst) (string, bool) {
	if len(sub.Stmts) != 1 || len(sub.Stmts[0].Redirs) != 1 {
		return "", false
	}
	call, ok := sub.Stmts[0].Cmd.(*syntax.CallExpr)
	body := sub.Stmts[0].Redirs[0].Hdoc
	if !ok || len(call.Assigns) > 0 || len(call.Args) != 1 || call.Args[0].Lit() != "cat" || body == nil || body.Lit() == "" {
		return "", false
	}
	return strings.TrimRight(body.Lit(), "\n"), true
}
