package shell

import (
	"errors"
	"path"
	"slices"
	"strings"

	"vigil/internal/support/lazy"
)

// maxWrappers bounds how many of sudo, env and the like may precede a program.
const maxWrappers = 32

// run analyses one simple command.
func (a *analyzer) run(args []value, stdin *flow) *flow {
	if len(args) == 0 {
		return nil
	}
	if a.wrappers++; a.wrappers > maxWrappers {
		a.Err, args = ErrTooComplex, []value{{}}
	}
	defer func() { a.wrappers-- }()

	name := path.Base(args[0].text)
	in, known := recognise(name, args[1:])
	in.stdin = stdin
	if known && len(in.with(useInert)) == 0 {
		switch in.Role {
		case "wrap":
			return a.run(in.rest(), stdin)
		case "env":
			return a.inner(func() *flow { return a.env(in) })
		case "xargs":
			return a.xargs(in)
		}
	}
	a.Commands = append(a.Commands, texts(args))
	switch {
	case !known:
		return a.builtin(name, args, stdin)
	case len(in.with(useInert)) > 0:
		a.Opaque = true
		return nil
	}
	out := a.perform(in)
	if outputs := in.with(useOutput); len(outputs) > 0 && outputs[0].text != "-" {
		for _, file := range outputs {
			a.write(file, out)
		}
		return nil
	}
	return out
}

// builtin analyses the shell's own commands, and shells.
func (a *analyzer) builtin(name string, args []value, stdin *flow) *flow {
	operands := slices.DeleteFunc(slices.Clone(args[1:]), func(v value) bool { return strings.HasPrefix(v.text, "-") })
	switch {
	case name == "cd" || name == "pushd":
		a.changeDir(append(operands, value{text: "~"})[0].text)
	case name == "source" || name == ".":
		a.Opaque = true
		a.load(a.read(operands[:min(len(operands), 1)]...))
	case name == "eval":
		a.load(data(args[1:]...))
		return a.nested(args[1:], stdin)
	case name == "read":
		for _, operand := range operands {
			a.vars[operand.text] = value{Unknown, stdin}
		}
	case name == "unset":
		for _, operand := range operands {
			a.vars[operand.text] = value{}
		}
	case name == "printenv" && len(operands) > 0:
		a.ReadsEnviron = true
		for i, operand := range operands {
			operands[i] = a.variable(operand.text)
		}
		return data(operands...)
	case name == "printenv" || (name == "set" && len(args) == 1):
		return a.environ()
	case isPOSIXShell(name):
		return a.inner(func() *flow { return a.shell(args, stdin) })
	case !slices.Contains([]string{"set", "true", "false", "sleep", "wait", "test", "[", "mkdir", "wc", "exit"}, name):
		a.Opaque = true
	}
	return nil
}

func (a *analyzer) changeDir(dir string) {
	if a.mounts != nil {
		a.dir = Unknown
		if path.IsAbs(dir) {
			a.dir = dir
		}
		return
	}
	var ok bool
	if a.dir, ok = a.locate(dir); !ok {
		a.dir = Unknown
	}
}

// shell analyses `sh -c SCRIPT ARG...`, or a script piped into a shell.
func (a *analyzer) shell(args []value, stdin *flow) *flow {
	words := texts(args)
	script, inline := InlineScript(words)
	switch {
	case inline:
		at := 1 + slices.Index(words[1:], script)
		for i, name := range []string{"0", "1", "2", "3"} {
			if at+1+i < len(args) {
				a.vars[name] = args[at+1+i]
			}
		}
		all := value{Unknown, data(args[at+1:]...)}
		a.vars["@"], a.vars["*"] = all, all
		return a.nested(args[at:at+1], stdin)
	case script == "":
		a.piped(stdin)
	}
	a.Opaque = true
	return nil
}

// nested analyses words that a shell joins and reads again. What the outer shell
// expanded into them is in every part that is not known.
func (a *analyzer) nested(words []value, stdin *flow) *flow {
	from := make([]*flow, len(words))
	for i, word := range words {
		from[i] = word.from
	}
	outer := a.vars[unknownVariable]
	a.vars[unknownVariable] = value{Unknown, join(from...)}
	defer func() { a.vars[unknownVariable] = value{Unknown, outer.from} }()
	return a.script(strings.Join(texts(words), " "), stdin)
}

// cronTime matches the schedule before a job in a crontab.
var cronTime = lazy.Regexp(`(?m)^\s*(@\w+|[\d*][\d*/,-]*(\s+[\w*/,-]+){4})\s+`)

// piped analyses text that is handed over to be run: a script, or a crontab.
func (a *analyzer) piped(script *flow) {
	if all, work := script.flatten(); a.spend(work) {
		for _, text := range all.Texts {
			a.guess(value{text: cronTime().ReplaceAllString(text, "")})
		}
	}
}

// guess analyses what may be no script at all, so that a syntax error in it is
// not the command's.
func (a *analyzer) guess(script ...value) {
	before := a.Err
	if a.nested(script, nil); !errors.Is(a.Err, ErrTooComplex) {
		a.Err = before
	}
}

func (a *analyzer) env(in invocation) *flow {
	for _, name := range in.named("-u", "--unset") {
		a.vars[name.text] = value{}
	}
	for _, dir := range in.named("-C", "--chdir") {
		a.changeDir(dir.text)
	}
	command := in.operands
	for ; len(command) > 0; command = command[1:] {
		word := command[0]
		if name, text, ok := strings.Cut(word.text, "="); ok {
			a.vars[name] = value{text, word.from}
		} else if word.text == Unknown && len(command) > 1 {
			a.load(word.from) // env $(cat .env) COMMAND
		} else {
			break
		}
	}
	switch split := in.named("-S", "--split-string"); {
	case len(split) > 0:
		return a.nested(slices.Concat(split, command), in.stdin)
	case len(command) > 0:
		return a.run(command, in.stdin)
	case in.has("-i", "--ignore-environment"):
		return nil
	}
	return a.environ()
}

// xargs runs its command with its input among the arguments.
func (a *analyzer) xargs(in invocation) *flow {
	input := join(in.stdin, a.read(in.with(useInput)...))
	if len(in.operands) == 0 {
		return input
	}
	command := slices.Clone(in.operands)
	marks := in.named("-I")
	if len(marks) == 0 || marks[0].text == "" {
		return a.run(append(command, value{Unknown, input}), nil)
	}
	for i, word := range command {
		if strings.Contains(word.text, marks[0].text) {
			command[i] = value{strings.ReplaceAll(word.text, marks[0].text, Unknown), join(word.from, input)}
		}
	}
	return a.run(command, nil)
}

// perform analyses a program by its role in the table.
func (a *analyzer) perform(in invocation) *flow {
	switch in.Role {
	case "print":
		return data(in.operands...)
	case "filter":
		return a.filter(in)
	case "archive":
		return a.archive(in)
	case "tee":
		for _, file := range in.operands {
			a.write(file, in.stdin)
		}
		return in.stdin
	case "change":
		for _, file := range in.operands {
			a.write(file, nil)
		}
	case "place":
		if last := len(in.operands) - 1; last > 0 {
			a.write(in.operands[last], a.read(in.operands[:last]...))
		}
	case "container", "deputy", "terminal", "schedule":
		a.Opaque = true
		a.handOver(in)
	default:
		a.transfer(in)
	}
	return nil
}

func (a *analyzer) filter(in invocation) *flow {
	files := slices.Concat(in.rest(), in.with(useInput))
	a.Opaque = a.Opaque || in.name == "rg" || (in.name == "grep" && in.has("-r", "-R", "--recursive"))
	switch {
	case (in.name == "sed" || in.name == "yq") && in.has("-i", "--in-place", "--inplace"):
		for _, file := range files {
			a.write(file, a.read(file))
		}
		return nil
	case (in.name == "awk" || in.name == "jq") && len(in.operands) > 0 && environInProgram().MatchString(in.operands[0].text):
		return a.environ()
	case len(files) == 0 || slices.Contains(texts(files), "-"):
		return join(in.stdin, a.read(files...))
	}
	return a.read(files...)
}

var environInProgram = lazy.Regexp(`\bENVIRON\b|\$ENV\b|(^|[^.\w"])env\b`)

// archive analyses tar and zip when they create one.
func (a *analyzer) archive(in invocation) *flow {
	files, creates, named := in.operands, in.name == "zip" || in.has("-c", "--create"), in.name == "zip" || in.has("-f")
	if in.name == "tar" && !creates && len(in.given) == 0 && len(files) > 0 { // tar czf
		creates, named, files = strings.Contains(files[0].text, "c"), strings.Contains(files[0].text, "f"), files[1:]
	}
	// With these, the operands do not say what goes in.
	if !creates || len(files) == 0 || in.has("-C", "--directory", "--exclude-vcs-ignores", "--exclude-from", "-X") || len(in.with(usePrivate)) > 0 {
		return nil
	}
	if !named || files[0].text == "-" {
		return a.read(files...)
	}
	a.write(files[0], a.read(files[1:]...))
	return nil
}
