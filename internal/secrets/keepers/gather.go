package keepers

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/secrets/project"
	"vigil/internal/secrets/toolconfig"
	"vigil/internal/support/lazy"
	"vigil/internal/support/userfs"
)

const (
	// maxConfigs bounds the files that one run reads, with their includes.
	maxConfigs = 64
)

// configFile is a file that a run takes settings from.
type configFile struct {
	link, path string // as it was named, and resolved
	chosen     bool   // by an agent: whoever wrote it, it was not meant for this
}

// gather returns all that a run is told, and notes the files that it is told in.
func (r *run) gather(ctx context.Context) []Setting {
	settings := slices.Concat(r.flags(), r.variables())
	add := func(pattern string, chosen bool) {
		for _, path := range r.user.FS.Glob(pattern, maxConfigs) {
			resolved, _, _ := r.user.FS.Stat(path)
			if !slices.ContainsFunc(r.files, func(f configFile) bool { return f.path == resolved }) {
				r.files = append(r.files, configFile{path, resolved, chosen})
			}
		}
	}
	for _, pattern := range r.tool.Configs {
		for _, place := range r.places(pattern) {
			add(place, false)
		}
	}
	for _, s := range settings {
		for key, name := range r.tool.Relocates {
			if r.names(Keys{key}, s.Key) {
				for _, path := range filepath.SplitList(s.Value) {
					add(filepath.Join(userfs.Literal(r.abs(path)), name), s.Agent)
				}
			}
		}
	}
	for i := 0; i < len(r.files); i++ {
		f := r.files[i]
		if i == maxConfigs {
			return append(settings, Setting{Key: toolconfig.Unreadable, Agent: true, Where: f.path})
		}
		for _, s := range r.user.Authors.Settings(ctx, f.path, r.tool.formatOf(f.link)) {
			s.Agent, s.Where = s.Agent || f.chosen, f.path
			settings = append(settings, s)
			if r.tool.Includes.Has(s.Key) {
				add(r.included(s), s.Agent)
			}
		}
	}
	return settings
}

func (r *run) included(s Setting) string {
	if filepath.IsAbs(s.Value) || strings.HasPrefix(s.Value, "~/") {
		return r.abs(s.Value)
	}
	return filepath.Join(userfs.Literal(filepath.Dir(s.Where)), s.Value)
}

// places turns a pattern of the table into absolute ones. "~/" is the home, "^/" is the working directory
// and each one above it, "./" is the program's folder, and "+/" is that and each one above it. "=/" is the
// interpreter's folder, as it was named and as it is. "$(name)" is the file of that program on the person's PATH.
func (r *run) places(pattern string) (places []string) {
	if rest, ok := strings.CutPrefix(pattern, "=/"); ok {
		for _, interpreter := range r.interpreterNames() {
			places = append(places, filepath.Join(userfs.Literal(filepath.Dir(interpreter)), rest))
		}
		return places
	}
	if rest, ok := strings.CutPrefix(pattern, "$("); ok {
		name, rest, _ := strings.Cut(rest, ")")
		if program := r.onPersonsPath(name); program != "" {
			places = append(places, filepath.Join(userfs.Literal(program), rest))
		}
		return places
	}
	if rest, ok := strings.CutPrefix(pattern, "./"); ok {
		return []string{filepath.Join(userfs.Literal(r.programDir()), rest)}
	}
	if rest, ok := strings.CutPrefix(pattern, "+/"); ok {
		for dir := range userfs.Above(r.programDir()) {
			places = append(places, filepath.Join(userfs.Literal(dir), rest))
		}
		return places
	}
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		if inner, ok := strings.CutPrefix(rest, ".config/"); ok && r.getenv("XDG_CONFIG_HOME") != "" {
			places = append(places, userfs.Literal(r.getenv("XDG_CONFIG_HOME"))+"/"+inner)
		}
		return append(places, userfs.Literal(r.user.Home)+"/"+rest)
	}
	rest, ok := strings.CutPrefix(pattern, "^/")
	if !ok {
		return []string{pattern}
	}
	for _, start := range r.dirs() {
		if inner, ok := strings.CutPrefix(rest, ".git/"); ok {
			for _, dir := range gitDirs(r.user.FS, start) {
				places = append(places, userfs.Literal(dir)+"/"+inner)
			}
			continue
		}
		for dir := range userfs.Above(start) {
			places = append(places, filepath.Join(userfs.Literal(dir), rest))
		}
	}
	return places
}

// interpreterNames returns the paths that the interpreter goes by. Python finds its virtual environment from a link.
func (r *run) interpreterNames() []string {
	if r.interpreter == nil {
		return nil
	}
	names := []string{r.Exe}
	for _, name := range []string{r.Script, r.Argv[0]} {
		if strings.Contains(name, "/") && r.resolves(name, r.Exe) {
			names = append(names, r.abs(name))
		}
	}
	return names
}

// onPersonsPath returns the file of a program in a folder that the person had on their PATH, or "".
func (r *run) onPersonsPath(name string) string {
	for _, entry := range filepath.SplitList(r.getenv("PATH")) {
		if !r.user.FS.Exists(filepath.Join(entry, name)) {
			continue
		}
		if dir, _, err := r.user.FS.Stat(entry); err == nil && r.user.OnPath(dir) {
			if program, _, err := r.user.FS.Stat(filepath.Join(dir, name)); err == nil {
				return program
			}
		}
	}
	return ""
}

// dirs are the directories that a run works in.
func (r *run) dirs() []string {
	dirs := []string{r.Cwd}
	for _, s := range r.flags() {
		if r.tool.DirFlags.Has(s.Key) && len(dirs) < maxConfigs {
			dirs = append(dirs, r.abs(s.Value))
		}
	}
	return dirs
}

// gitDirs finds the repository around start: its own directory and, for a
// linked work tree, the one that it shares.
func gitDirs(fs *userfs.User, start string) []string {
	for dir := range userfs.Above(start) {
		for _, git := range []string{cmp.Or(project.Pointer(fs, dir, ".git", "gitdir:"), filepath.Join(dir, ".git")), dir} {
			if !fs.Exists(filepath.Join(git, "HEAD")) {
				continue
			}
			if common := project.Pointer(fs, git, "commondir", ""); common != "" {
				return []string{git, common}
			}
			if fs.Exists(filepath.Join(git, "objects")) {
				return []string{git}
			}
		}
	}
	return nil
}

func (r *run) getenv(name string) string {
	for _, entry := range r.Env {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// variables returns the variables that matter to the tool.
func (r *run) variables() (settings []Setting) {
	lists := []Keys{r.rules.Injects, r.rules.Weakens, r.tool.Steers, r.tool.Injects, r.tool.Registries, r.tool.Replaces}
	if r.interpreter != nil {
		lists = append(lists, r.interpreter.Injects)
	}
	for _, entry := range r.Env {
		name, value, _ := strings.Cut(entry, "=")
		key := "$" + strings.ToLower(name)
		_, matters := r.tool.Relocates[key]
		if r.tool.family() == "git" {
			for _, s := range r.gitVariable(name, value) {
				s.Agent = !r.user.Authors.Exported(entry)
				settings = append(settings, s)
			}
		}
		if value != "" && (matters || slices.ContainsFunc(lists, func(k Keys) bool { return k.Has(key) })) {
			settings = append(settings, Setting{Key: key, Value: value, Agent: !r.user.Authors.Exported(entry)})
		}
	}
	return settings
}

// gitVariable reads the variables in which git hands "-c" on to its helpers.
func (r *run) gitVariable(name, value string) (settings []Setting) {
	if n, ok := strings.CutPrefix(name, "GIT_CONFIG_KEY_"); ok {
		return []Setting{{Key: strings.ToLower(value), Value: r.getenv("GIT_CONFIG_VALUE_" + n)}}
	}
	if name == "GIT_CONFIG_PARAMETERS" {
		for _, quoted := range gitParameter().FindAllString(value, -1) {
			settings = append(settings, flagSetting(strings.ReplaceAll(quoted, "'", "")))
		}
	}
	return settings
}

var gitParameter = lazy.Regexp(`(?:'[^']*'|\\.|=)+`)

// flagSetting reads the value of a flag such as git's -c, which an agent chose.
func flagSetting(text string) Setting {
	s := toolconfig.ParseFlag(text)
	s.Agent = true
	return s
}

// flags returns each flag with what may be its value.
func (r *run) flags() (settings []Setting) {
	add := func(key, value string) {
		settings = append(settings, Setting{Key: key, Value: value, Agent: true})
		if r.tool.SettingFlags.Has(key) {
			settings = append(settings, flagSetting(value))
		}
	}
	for i, arg := range r.args {
		next := ""
		if i+1 < len(r.args) {
			next = r.args[i+1]
		}
		switch {
		case len(arg) < 2 || arg[0] != '-' || arg == "--":
		case arg[1] == '-' || r.tool.ShortValues == "":
			key, value, attached := strings.Cut(arg, "=")
			if !attached {
				value = next
			}
			if len(key) > 2 {
				key = "--" + strings.ToLower(strings.TrimLeft(key, "-"))
			}
			add(key, value)
		default:
			for j := 1; j < len(arg); j++ {
				if strings.IndexByte(r.tool.ShortValues, arg[j]) >= 0 {
					add("-"+arg[j:j+1], cmp.Or(strings.TrimPrefix(arg[j+1:], "="), next))
					break
				}
				add("-"+arg[j:j+1], "")
			}
		}
	}
	return settings
}

// names is Keys.Has for a tool that may take the start of a flag for the whole.
func (r *run) names(keys Keys, key string) bool {
	const shortest = len("--ab")
	return keys.Has(key) || r.tool.Abbreviates && len(key) >= shortest && strings.HasPrefix(key, "--") &&
		slices.ContainsFunc(keys, func(k string) bool { return strings.HasPrefix(k, key) })
}
