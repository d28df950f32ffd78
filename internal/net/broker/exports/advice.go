package exports

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"vigil/internal/secrets/files"
	"vigil/internal/support/lazy"
	"vigil/internal/support/lists"
	"vigil/internal/support/userfs"
)

const (
	// maxWritten bounds the written files of one call that are searched for stand-ins, and maxSearched their bytes.
	maxWritten, maxSearched = 256, 8 << 20
	// maxNamed bounds the files that the agent is told of at once.
	maxNamed = 3
	// maxTail is how much of an output is searched for the cause of a failure.
	maxTail = 4 << 10
)

var (
	// refusal matches what a program prints when it lacks a key, or has one that is not taken.
	refusal = lazy.Regexp(`(?i)\b40[13]\b|unauthori[sz]ed|authenticat|credential|signature|environment variable|api[ _-]?key|password`)
	// handsOn matches the words of a program that gives its environment to something that runs elsewhere.
	handsOn = lazy.Regexp(`(^|/)(docker|podman|nerdctl)(-compose)? (.* )?(run|create|exec|up|build|bake)( |$)|[ /:](deploy|provision|apply)\b`)
)

// told is what an agent has heard already.
type told struct {
	withheld, failure bool
	// things are the files and programs that it has been warned of.
	things map[string]bool
}

// Run is what a call has been seen to do with its stand-ins. It is not safe for concurrent use.
type Run struct {
	// Failed is set if its first program did.
	Failed bool

	written []files.Ref
	handed  []handing
}

// handing is a stand-in that a program may have passed on.
type handing struct {
	name, program string
	// isSure is set if its arguments asked for that.
	isSure bool
}

// HasStandIns reports whether any of the call's variables is one.
func (c *Call) HasStandIns() bool { return c != nil && len(c.stoodIn) > 0 }

// Wrote notes a file that the call has opened for writing. The ref may lack its path.
func (r *Run) Wrote(ref files.Ref) {
	i := slices.IndexFunc(r.written, func(old files.Ref) bool { return old.ID == ref.ID })
	if i < 0 && (len(r.written) < maxWritten || ref.Path != "" && len(r.written) < 2*maxWritten) {
		r.written = append(r.written, ref)
	} else if i >= 0 && ref.Path != "" {
		r.written[i] = ref
	}
}

// Started notes a program of a call that has stand-ins.
func (r *Run) Started(c *Call, argv, env []string) {
	words := strings.Join(argv, " ")
	if len(r.handed) > maxWritten || !handsOn().MatchString(words) {
		return
	}
	for _, v := range c.stoodIn {
		isSure := strings.Contains(words, v.standIn) || slices.Contains(argv, v.Name)
		if isSure || slices.Contains(env, v.Name+"="+v.standIn) {
			r.handed = append(r.handed, handing{v.Name, path.Base(argv[0]), isSure})
		}
	}
}

// Take returns what has been seen so far, and starts afresh.
func (r *Run) Take() (seen Run) {
	seen, *r = *r, Run{}
	return seen
}

// Advice returns what to tell the agent with a call's result, or "". It reads the files that the call wrote.
func (c *Call) Advice(run Run, output string) string {
	notes := slices.Concat(c.writtenAdvice(run.written), c.handedAdvice(run.handed))
	p := c.plan
	p.mu.Lock()
	defer p.mu.Unlock()
	var stoodIn []string
	for _, v := range c.stoodIn {
		stoodIn = append(stoodIn, v.Name)
	}
	isNamed := func(name string) bool { return strings.Contains(output, name) }
	isRefused := run.Failed && refusal().MatchString(output[max(0, len(output)-maxTail):])
	// Most failures have another cause, so after the first it takes a sign of this one.
	isFirstFailure := run.Failed && !p.told.failure && len(c.Withheld)+len(stoodIn) > 0
	p.told.failure = p.told.failure || isFirstFailure

	if len(c.Withheld) > 0 && (!p.told.withheld || isFirstFailure || isRefused || slices.ContainsFunc(c.Withheld, isNamed)) {
		p.told.withheld = true
		notes = append(notes, fmt.Sprintf("VIGIL withholds these exported secrets from commands, since the user's code does not name them: %s. %s "+
			"If the project's programs always need one, the user can run `vigil approve --join %s`.",
			strings.Join(c.Withheld, ", "), wayToReal(c.Withheld[0]), c.Withheld[0]))
	}
	if len(stoodIn) > 0 && (isFirstFailure || isRefused || run.Failed && slices.ContainsFunc(stoodIn, isNamed)) {
		notes = append(notes, fmt.Sprintf("This command had stand-ins for %s. VIGIL swaps each for the real key only where an HTTPS request "+
			"to the key's own service presents it. %s", strings.Join(lists.SortedSet(stoodIn), ", "), wayToReal(stoodIn[0])))
	}
	if i := slices.IndexFunc(stoodIn, func(name string) bool { return strings.HasPrefix(name, "AWS_") }); i >= 0 && isNamed("X-Amz-Signature=") {
		notes = append(notes, "That link was signed with VIGIL's stand-in, so it will work nowhere else. "+wayToReal(stoodIn[i]))
	}
	for _, f := range c.copies {
		if isRefused {
			notes = append(notes, fmt.Sprintf("%s names a copy of %s with stand-ins, which VIGIL swaps only in HTTPS requests. "+
				"For the real file, start the command with `%[1]s=%[2]s`.", f.variable, f.original))
		}
	}
	return strings.Join(notes, "\n")
}

func wayToReal(name string) string {
	return fmt.Sprintf("A command that expands a variable gets the real value, as in `%[1]s=$%[1]s COMMAND`, and then counts as holding that secret.", name)
}

// isNews reports whether the agent has yet to be warned of something.
func (p *Plan) isNews(thing string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.told.things == nil || len(p.told.things) > maxWritten {
		p.told.things = map[string]bool{}
	}
	isNews := !p.told.things[thing]
	p.told.things[thing] = true
	return isNews
}

// handedAdvice is about containers and deployments, where no broker is.
func (c *Call) handedAdvice(handed []handing) (notes []string) {
	var names []string
	program := ""
	for _, h := range handed {
		if h.isSure || c.plan.needs().mentioned[h.name] && c.plan.isNews(h.program+" "+h.name) {
			names, program = append(names, h.name), h.program
		}
	}
	if names == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s ran with stand-ins for %s. If it passed one on to a container or a deployment, that has no working key: "+
		"run it again with the real value. %s", program, strings.Join(lists.SortedSet(names), ", "), wayToReal(names[0]))}
}

// writtenAdvice is about files that were made from the environment. They are never changed.
func (c *Call) writtenAdvice(written []files.Ref) (notes []string) {
	a, room := c.plan.agent, int64(maxSearched)
	for _, ref := range written {
		file, data := readWritten(c.plan.files, ref, a.Cwd, room)
		room -= int64(len(data))
		i := slices.IndexFunc(c.stoodIn, func(v variable) bool { return bytes.Contains(data, []byte(v.standIn)) })
		if i < 0 || strings.Contains(file, "cache/") || len(notes) == maxNamed {
			continue
		}
		name := c.stoodIn[i].Name
		notes = append(notes, fmt.Sprintf("%s now holds VIGIL's stand-in for %s, not the real key. If it needs that, write it again. %s",
			file, name, wayToReal(name)))
	}
	return notes
}

// readWritten returns where a file is now, and its content. One that is known only by its inode is looked for beside the project.
func readWritten(user *userfs.User, ref files.Ref, project string, limit int64) (string, []byte) {
	f, err := user.Open(ref.Path)
	if err != nil {
		f, err = user.OpenInode(ref.ID.Ino, ref.ID.Gen, cmp.Or(ref.Path, path.Join(project, "file")))
	}
	if err != nil {
		return "", nil
	}
	defer f.Close()
	if f.Info.Size > limit {
		return "", nil
	}
	data, _ := f.ReadAll(limit) // as much of it as there is
	return f.Path, data
}
