package keepers

import (
	"cmp"
	"fmt"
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
	// linkAge is how long a user's link must have stood: one that is swapped
	// after exec would make any script pass for the keeper it then points to.
	linkAge = time.Minute
)

// run is a process that claims to be a tool.
type run struct {
	*Process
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
}

// recognise finds the tool that a process claims to be. For other programs it
// does no I/O, beyond resolving an interpreter's script.
func (t *Table) recognise(p *Process) *run {
	rules := t.rules.Load()
	if len(p.Argv) == 0 || !userfs.Matches(rules.programs, p.Exe) {
		return nil
	}
	r := &run{Process: p, rules: rules, user: t.user(p.UID), args: p.Argv[1:]}
	for i := range rules.Interpreters {
		if userfs.Matches(rules.Interpreters[i].Programs, p.Exe) {
			r.interpreter = &rules.Interpreters[i]
			r.findScript()
			break
		}
	}
	for i := range rules.Tools {
		r.tool = &rules.Tools[i]
		if (slices.Contains(r.tool.Modules, r.module) || userfs.Matches(r.tool.Programs, r.program())) &&
			(r.tool.Commands == nil || slices.Contains(r.tool.Commands, r.command())) {
			return r
		}
	}
	return nil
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

// forged says why the code that runs may not be the tool's, or "".
func (r *run) forged() string {
	if r.Written {
		return byAnAgent(r.Exe, "")
	}
	for _, option := range r.options {
		if r.interpreter.Options == "" || !r.rules.patterns[r.interpreter.Options].MatchString(option) {
			name, _, _ := strings.Cut(option, "=")
			return fmt.Sprintf("its interpreter was given %.32s", name)
		}
	}
	if r.given != r.script && !r.steadyLink() {
		return r.given + " is a link that an agent may have made"
	}
	own := false
	for _, path := range []string{r.Exe, r.script} {
		if path == "" {
			continue
		}
		f, err := r.user.FS.Open(path)
		if err != nil {
			return path + " cannot be examined"
		}
		written := r.user.Authors.ByAgent(f)
		_ = f.Close()
		switch {
		case written:
			return byAnAgent(path, "")
		case f.Path != path:
			return path + " has been replaced by a link"
		case f.Info.Owner == r.UID && !r.installed(path):
			return path + " is not an installed program"
		}
		own = own || f.Info.Owner == r.UID
	}
	return r.forgedCode(own)
}

const whichItLoads = ", which it loads"

// byAnAgent words the refusal for an agent's file, with the way forward.
func byAnAgent(path, relation string) string {
	return fmt.Sprintf("an agent wrote %s%s. The user can delete that, or vouch for it or its folder with `vigil approve --from`.", path, relation)
}

// installed tells a user's own tools from files that only have a tool's name.
func (r *run) installed(path string) bool {
	if r.user.OnPath(filepath.Dir(path)) || userfs.Matches(r.rules.Installs, path) {
		return true
	}
	return !userfs.Matches([]string{"/tmp/**", "/var/tmp/**", "/dev/shm/**"}, path) &&
		!slices.ContainsFunc(r.user.Projects, func(dir string) bool {
			return dir != r.user.Home && userfs.Within(dir, path)
		})
}

func (r *run) steadyLink() bool {
	for at := range userfs.Above(r.given) {
		_, link, err := r.user.FS.Lstat(at)
		_, target, _ := r.user.FS.Stat(at)
		if err != nil {
			return false
		}
		if link.Ino != target.Ino && link.Owner == r.UID && (isNew(link) || !r.installed(filepath.Clean(r.given))) {
			return false
		}
	}
	return true
}

func isNew(link userfs.Info) bool { return time.Since(time.Unix(0, link.Ctime)) < linkAge }

// programDir is the folder that the table's "./" stands for.
func (r *run) programDir() string {
	if r.module != "" { // a virtual environment is found from the link to its interpreter
		return filepath.Dir(r.abs(cmp.Or(r.Script, r.Exe)))
	}
	return filepath.Dir(r.program())
}

// forgedCode looks ahead at the files that the table says the tool loads. What lies beside a program that the
// user does not own is not the user's to write either.
func (r *run) forgedCode(own bool) string {
	patterns := r.tool.Code
	if r.interpreter != nil {
		patterns = slices.Concat(patterns, r.interpreter.Code)
	}
	if r.module != "" {
		_, info, _ := r.user.FS.Stat(r.programDir())
		own = own || info.Owner == r.UID
	}
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "./") && !own {
			continue
		}
		for _, place := range r.places(pattern) {
			for _, path := range r.user.FS.Glob(place, maxCode) {
				if r.agentWrote(path) {
					return byAnAgent(path, whichItLoads)
				}
			}
		}
	}
	return ""
}

func (r *run) agentWrote(path string) bool {
	f, err := r.user.FS.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return r.user.Authors.ByAgent(f)
}
