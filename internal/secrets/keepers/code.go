package keepers

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"vigil/internal/support/userfs"
)

// Code follows what one run of a tool loads. A tool that loads what an agent wrote is that agent's program.
// It is not safe for concurrent use.
type Code struct {
	run *run
	// intact reports whether it started as the person's program, with no code put into it.
	intact func() bool
	// places are the patterns of the files that would be run, and not merely read.
	places []string
	// unpacked counts the reads that are left for each source file that the run has written itself.
	unpacked map[string]int
	// lastSource is the person's file that it has loaded last, whose bytecode it may write next.
	lastSource string
	// scriptRead is set once the interpreter has opened the script that it was started with.
	scriptRead bool
}

// maxUnpacked bounds the files that one run is remembered to have written. Reading any other costs the role.
const maxUnpacked = 1 << 18

// Code returns a follower for a process, or nil if it claims to be no tool.
func (t *Table) Code(p *Process) *Code {
	r := t.recognise(p)
	if r == nil || r.tool.Role == roleRunner {
		return nil
	}
	patterns := slices.Concat(r.tool.Loads, r.tool.Code)
	if r.interpreter != nil {
		patterns = slices.Concat(patterns, r.interpreter.Loads, r.interpreter.Code)
	}
	c := &Code{run: r, intact: sync.OnceValue(r.intact)}
	for _, pattern := range patterns {
		c.places = append(c.places, r.places(pattern)...)
	}
	for _, path := range slices.Concat([]string{r.given, r.script}, r.archives) {
		if path != "" {
			c.places = append(c.places, userfs.Literal(filepath.Clean(path)))
		}
	}
	for _, s := range r.variables() {
		for _, dir := range r.followedIn(s) {
			if r.injects(s) { // a library is reported as such, wherever it is
				c.places = append(c.places, userfs.Literal(dir)+"/**")
			}
		}
	}
	if r.archives != nil { // they and their folder last only as long as it runs
		c.intact()
	}
	isolated := slices.ContainsFunc(r.options, func(option string) bool { return strings.ContainsAny(option, "IP") })
	if r.module != "" && !isolated { // Python then imports from the working directory
		c.places = append(c.places, userfs.Literal(r.Cwd)+"/**")
	}
	return c
}

// Runs reports whether the tool would run the file at path. npm reads a project's scripts only to pack them.
func (c *Code) Runs(path string) bool {
	return path != "" && userfs.Matches(c.places, filepath.Clean(path))
}

// Refusal is the role of a run that has loaded an agent's file.
func (c *Code) Refusal(path string) Role {
	return c.run.refused(byAnAgent(c.run, path, whichItLoads))
}

// Genuine reports whether a file that an agent wrote is all the same the tool's own.
func (c *Code) Genuine(file Seen) bool {
	c.intact() // now, since a tool that upgrades itself removes its script before it compiles the new files
	return c.run.originals.genuineAsSeen(file)
}

// Compiles notes that the run has read back a file that it unpacked. If that is genuine, so is its bytecode.
func (c *Code) Compiles(file Seen) {
	c.lastSource = ""
	if c.run.originals.members(file.Path) != nil && c.Genuine(file) {
		c.lastSource = file.Path
	}
}

// Loaded notes that the run has loaded a file of the person's.
func (c *Code) Loaded(path string) { c.lastSource = path }

// Wrote notes that the run has written a file, and reports whether that is its own bytecode,
// which is as good as the code that it was compiled from.
func (c *Code) Wrote(path string) (own bool) {
	source := c.lastSource
	c.lastSource = ""
	if !c.IsBytecode(path) {
		c.noteUnpacked(path)
		return false
	}
	// An installer can be made to write any file, so the bytecode must be the interpreter's doing.
	if dir, name := filepath.Split(path); filepath.Base(dir) == "__pycache__" {
		module, _, _ := strings.Cut(name, ".")
		own = source == filepath.Join(dir, "..", module+".py")
	} else {
		own = !strings.Contains(path, "/node_modules/")
	}
	return own && c.intact()
}

func (r *run) intact() bool {
	return forged(r) == "" && !slices.ContainsFunc(r.variables(), func(s Setting) bool { return s.Agent && r.injects(s) && !r.benign(s) })
}

// IsBytecode reports whether a file is in an interpreter's cache of compiled code.
func (c *Code) IsBytecode(path string) bool {
	return c.run.interpreter != nil && userfs.Matches(c.run.interpreter.Bytecode, path)
}

// noteUnpacked lets an installer read a source file back once, to compile it or mend its first line.
// It does both to a script.
func (c *Code) noteUnpacked(path string) {
	if !slices.Contains([]string{".py", ".js", ".cjs", ".mjs"}, filepath.Ext(path)) || len(c.unpacked) >= maxUnpacked {
		return
	}
	if c.unpacked == nil {
		c.unpacked = map[string]int{}
	}
	if c.unpacked[path] = 1; filepath.Base(filepath.Dir(path)) == "bin" {
		c.unpacked[path] = 2
	}
}

// ReadsBack reports whether opening a file is the installer's reading of what it has just unpacked.
// To import that file it would have to open it again, or its bytecode.
func (c *Code) ReadsBack(path, given string) bool {
	if filepath.Base(cmp.Or(given, path)) != filepath.Base(path) {
		return false
	}
	if c.movesLauncher(path) {
		return true
	}
	left := c.unpacked[path]
	if left <= 1 {
		delete(c.unpacked, path)
	} else {
		c.unpacked[path] = left - 1
	}
	return left > 0
}

// movesLauncher reports whether opening a file is the tool's putting away one of its own scripts, as it upgrades itself.
// Only the first opening of such a script runs it, and no import finds a name with no extension.
func (c *Code) movesLauncher(path string) bool {
	r := c.run
	if len(r.tool.Templates) == 0 || !userfs.Matches(r.tool.Programs, path) || strings.Trim(filepath.Ext(path), ".0123456789") != "" {
		return false
	}
	started := c.scriptRead || r.module != ""
	c.scriptRead = true
	return started
}

// Follow notes a link that the run has resolved among its modules, and reports whether a person can have meant
// it. What lies in the folder that it leads to is code too.
func (c *Code) Follow(link string) bool {
	fs := c.run.user.FS
	_, info, err := fs.Lstat(link)
	if err != nil {
		return false
	}
	if info.Owner != c.run.UID || link == c.run.given {
		return true
	}
	target, _ := fs.Readlink(link) // what is no link any more is refused as new
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	resolved, leadsTo, err := fs.Stat(link)
	if err != nil || isNew(info) || !leadsTo.IsDir() {
		return false
	}
	c.places = append(c.places, userfs.Literal(target)+"/**", userfs.Literal(resolved)+"/**")
	return true
}
