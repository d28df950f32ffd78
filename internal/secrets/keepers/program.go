package keepers

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"vigil/internal/support/userfs"
)

// Process is a process as it was at exec. It may be gone by now.
type Process struct {
	UID uint32
	PID int
	// Exe is the file that runs, with links resolved. Script is the path that
	// was given to exec.
	Exe, Script, Cwd string
	Argv, Env        []string
	// Written is set when the kernel knows that an agent wrote Exe.
	Written bool
	// Inode is that of Exe, and Started the time of the exec. They are zero where they are not known.
	Inode   uint64
	Started time.Time
	// Parent is the nearest ancestor in the call that has exec'd.
	Parent *Process
}

const (
	// maxCode bounds the files that one pattern of a tool's code covers.
	maxCode = 10000
	// linkAge is how long a user's link must have stood where the time of the exec is not known, or is not enough.
	linkAge = time.Minute
)

// run is a process that claims to be a tool.
type run struct {
	*Process
	table *Table
	rules *rules
	user  User
	tool  *Tool
	args  []string
	files []configFile

	interpreter *Interpreter
	options     []string // the interpreter's own
	script      string   // resolved
	given       string   // the script as it was named
	module      string
	archives    []string // that the module is imported from

	originals *originals
}

// recognise finds the tool that a process claims to be. For other programs it
// does no I/O, beyond resolving an interpreter's script.
func (t *Table) recognise(p *Process) *run {
	rules := t.rules.Load()
	if len(p.Argv) == 0 || !userfs.Matches(rules.programs, unwrapped(p.Exe)) {
		return nil
	}
	r := &run{Process: p, table: t, rules: rules, user: t.user(p.UID), args: p.Argv[1:]}
	r.originals = &originals{run: r}
	for i := range rules.Interpreters {
		if userfs.Matches(rules.Interpreters[i].Programs, p.Exe) {
			r.interpreter = &rules.Interpreters[i]
			r.findScript()
			break
		}
	}
	for i := range rules.Tools {
		r.tool = &rules.Tools[i]
		if runsInline(r) || runsVia(r) || runsTool(r) {
			return r
		}
	}
	return nil
}

// unwrapped returns the path that a program had before Nix put a wrapper in its place.
func unwrapped(path string) string {
	dir, name := filepath.Split(path)
	for strings.HasPrefix(name, ".") && strings.HasSuffix(name, "-wrapped") {
		name = strings.TrimSuffix(name[1:], "-wrapped")
	}
	return dir + name
}

func runsTool(r *run) bool {
	return (slices.Contains(r.tool.Modules, r.module) || userfs.Matches(r.tool.Programs, unwrapped(r.program()))) &&
		(r.tool.Commands == nil || slices.Contains(r.tool.Commands, r.command())) &&
		(r.tool.Mains == nil || slices.ContainsFunc(r.args, r.tool.Mains.Has))
}

// runsVia reports whether the script is asked to start the tool, as in "corepack pnpm@10 install". If so, it leaves
// only the tool's own arguments.
func runsVia(r *run) bool {
	if r.script == "" || len(r.args) == 0 {
		return false
	}
	asked, _, _ := strings.Cut(r.args[0], "@")
	for _, via := range r.tool.Via {
		if script, first, _ := strings.Cut(via, " "); first == asked && userfs.Matches([]string{script}, r.script) {
			r.args = r.args[1:]
			return true
		}
	}
	return false
}

// runsInline reports whether the interpreter was given the few lines that start the tool from archives, as ensurepip
// does. If so, it describes the run as one of the tool's module.
func runsInline(r *run) bool {
	if r.tool.Inline == "" || r.interpreter == nil || len(r.tool.Modules) == 0 || !slices.Contains(r.Argv, "-c") {
		return false
	}
	match := r.rules.patterns[r.tool.Inline].FindStringSubmatch(strings.Join(r.Argv[1:], " "))
	if len(match) < 2 {
		return false
	}
	r.module, r.script, r.given, r.args, r.options = r.tool.Modules[0], "", "", nil, nil
	r.archives = strings.FieldsFunc(match[1], func(c rune) bool { return strings.ContainsRune("', ", c) })
	if r.Argv[1] == "-I" {
		r.options = r.Argv[1:2]
	}
	return true
}

// again returns a second run like this one, which notes its own configuration files. The script may be gone by now.
func (r *run) again() *run {
	second := *r
	second.files = nil
	return &second
}

func (r *run) program() string {
	if r.interpreter != nil {
		return r.script
	}
	return r.Exe
}

func (r *run) findScript() {
	// The kernel rewrites argv for a "#!" line; take it either way.
	if r.Script != "" && !slices.Contains(r.args, r.Script) {
		if path, _, err := r.user.FS.Stat(r.abs(r.Script)); err == nil && path != r.Exe {
			r.given, r.script = r.abs(r.Script), path
			return
		}
	}
	for i, arg := range r.args {
		if !strings.HasPrefix(arg, "-") {
			if i > 0 && isModuleFlag(r.args[i-1]) {
				r.module = arg
			} else {
				r.given = r.abs(arg)
				r.script, _, _ = r.user.FS.Stat(r.given) // "" matches no tool
			}
			r.options, r.args = r.args[:i], r.args[i+1:]
			return
		}
	}
}

func isModuleFlag(arg string) bool {
	return !strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, "m")
}

// abs does not clean the path: ".." after a link is for the kernel to resolve.
func (r *run) abs(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return r.user.Home + "/" + rest
	}
	if filepath.IsAbs(path) {
		return path
	}
	return r.Cwd + "/" + strings.TrimPrefix(path, "./")
}

// command is the first argument that is no flag and no flag's value.
func (r *run) command() string {
	for i := 0; i < len(r.args); i++ {
		switch arg := r.args[i]; {
		case r.tool.SettingFlags.Has(arg) || r.tool.DirFlags.Has(arg):
			i++
		case !strings.HasPrefix(arg, "-"):
			return arg
		}
	}
	return ""
}
