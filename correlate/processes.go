package correlate

import (
	"path"
	"slices"
	"strings"
	"time"

	"vigil/graph"
	"vigil/internal/keepers"
	"vigil/internal/secrets"
	"vigil/policy"
	"vigil/sensor"
)

const (
	// maxRecorded is how many of a call's programs are stored as they start. Later ones are stored if they matter.
	maxRecorded = 64
	// maxScripted is the same for the first program of each install script.
	maxScripted = 4096
	// maxDeparted is how many ended processes a call remembers, for the children and sockets that outlive them.
	maxDeparted = 1024
	maxLineage  = 6
	maxLabel    = 200
	// maxMasked bounds the work of masking a command line of which only the start is kept.
	maxMasked = 8 << 10
)

// image is one run of a program. Processes that are forked from it share it until they call exec.
type image struct {
	keepers.Process
	id      uint64
	parent  *image
	depth   int
	started time.Time
	command string  // if it is a shell that was given one
	wrapper bool    // the shell that a client runs a tool call's command in
	cut     bool    // its arguments or environment are not known in full
	sourced bool    // a shell that has loaded a start-up file with secrets in it
	script  *script // the install script that it is part of, if any

	// code follows what it loads, if it claims to be a tool. It is looked for once.
	code       *keepers.Code
	recognised bool
	// kept are the secrets that it has read as their keeper.
	kept []policy.Path
	// demoted is set once it has loaded an agent's code, or code that went unseen.
	demoted bool
	// resumed is set if it started under an earlier daemon, which knew what it kept.
	resumed bool

	label    string
	role     *keepers.Role
	familiar map[string]bool
	record   *graph.Process
}

// process is one process, from its fork or exec to its next exec or its end.
type process struct {
	sensor.Process
	call  *call
	image *image
	// carried are the exposures that it read itself, has in its arguments, or inherited by fork.
	carried exposures
	reads   []*pipe
	stdin   uint64
	// severed is set when it has been cut off from systemd-resolved, and has not turned to DNS since.
	severed bool
	gone    bool
	origin  *call // whose connection a process of a bridge carries
}

// processOf returns the process behind an event. A clean call's forks are not reported, so it may be new.
func (c *Correlator) processOf(k *call, p sensor.Process) *process {
	known := k.processes[p.ID]
	if known == nil {
		known = c.discover(k, p)
	}
	if p.LoadsLost && !known.image.demoted {
		c.demote(known, keepers.Role{})
	}
	return known
}

func (c *Correlator) discover(k *call, p sensor.Process) *process {
	img := k.images[p.Image]
	if img == nil {
		var exec sensor.Exec
		if p.PID != 0 && !k.over {
			exec = inspect(p.PID)
		}
		img = c.imageOf(p, exec, nil)
		img.id, img.script, img.resumed = p.Image, c.scriptOf(k, exec.Env, nil), k.resumed
		k.images[img.id] = img
	}
	known := &process{Process: p, call: k, image: img}
	k.processes[p.ID] = known
	return known
}

func (c *Correlator) imageOf(p sensor.Process, exec sensor.Exec, parent *image) *image {
	img := &image{id: p.ID, started: time.Now(), cut: exec.Cut, Process: keepers.Process{
		UID: p.UID, PID: p.PID, Exe: exec.Program.Path, Script: exec.Given, Cwd: exec.Cwd, Argv: exec.Argv, Env: exec.Env, Written: exec.Written,
	}}
	if command, wrapped, ok := c.commandOf(exec); ok {
		img.command, img.wrapper = command, wrapped
	}
	if parent != nil && parent.depth < maxDeparted { // a chain of execs must not keep every link alive
		img.parent, img.Parent, img.depth = parent, &parent.Process, parent.depth+1
	}
	return img
}

func (c *Correlator) forked(k *call, p sensor.Process, fork sensor.Fork) {
	if fork.Root {
		// Until its exec it is a copy of the agent.
		a := k.agent
		k.images[p.Image] = c.imageOf(p, sensor.Exec{Given: a.program, Argv: []string{a.program}, Cwd: a.cwd, Env: a.env}, nil)
		k.root, k.unopened = c.processOf(k, p), fork.Marked
		return
	}
	child := c.processOf(k, p)
	if parent := k.processes[fork.Parent]; parent != nil {
		child.carried, child.reads, child.stdin = parent.carried.clone(), slices.Clip(parent.reads), parent.stdin
	}
}

func (c *Correlator) executed(k *call, p sensor.Process, exec sensor.Exec) {
	first := k.execs == 0 && k.root != nil && k.root.ID == exec.Previous
	if first && c.prelude(k, p, exec) {
		return
	}
	k.execs++
	if exec.Cut { // what is still there of it is better than its start
		if whole := inspect(p.PID); len(whole.Argv) >= len(exec.Argv) && whole.Program.Path == exec.Program.Path {
			exec.Argv, exec.Env, exec.Cut = whole.Argv, whole.Env, false
		}
	}
	parent := k.images[exec.PreviousImage]
	if first {
		parent = nil
	}
	img := c.imageOf(p, exec, parent)
	img.script = c.scriptOf(k, exec.Env, parent)
	proc := &process{Process: p, call: k, image: img, stdin: exec.Stdin}
	c.depart(k, exec.Previous)
	k.images[p.ID], k.processes[p.ID] = img, proc
	if first {
		k.root = proc
	}
	if first || k.helper && img.wrapper { // a client may put a supervisor of its own around the wrapper
		k.helper, k.ambient, k.bounds = false, len(k.agent.exported) > 0, k.agent.bounds
		c.name(k, proc, exec)
	}
	if len(k.entrusted) > 0 && c.runsAgentsProgram(proc, exec) {
		c.betray(proc)
	}
	c.scanArguments(proc)
	c.scanEnvironmentUse(proc)
	if k.execs <= maxRecorded && !k.helper || img.startsScript() && k.execs <= maxScripted {
		c.recordImage(k, img)
	}
	c.open(k)
}

func (c *Correlator) exited(k *call, p sensor.Process, exit sensor.Exit) {
	if img := k.images[p.ID]; img != nil && img.record != nil {
		img.record.Opens, img.record.Exit = exit.Opens, exit.Status.ExitStatus()
		if exit.Status.Signaled() {
			img.record.Exit = 128 + int(exit.Status.Signal())
		}
		k.user.Record(*img.record)
	}
	if proc := k.processes[p.ID]; proc != nil && proc.severed {
		c.decide(proc, policy.LayerDNS, c.pathsTo(proc), resolved)
	}
	c.depart(k, p.ID)
	if exit.Last {
		c.open(k)
		k.last = true
		c.touch(k)
	}
}

func (c *Correlator) depart(k *call, id uint64) {
	proc := k.processes[id]
	if proc == nil || proc.gone {
		return
	}
	proc.gone = true
	if k.departed = append(k.departed, id); len(k.departed) > maxDeparted {
		delete(k.processes, k.departed[0])
		delete(k.images, k.departed[0])
		k.departed = k.departed[1:]
	}
}

// roleOf says whether a program is a keeper, a compiler or a plain fetcher.
func (c *Correlator) roleOf(img *image) keepers.Role {
	if img.role == nil {
		img.role = &keepers.Role{}
		if !img.cut {
			*img.role = c.Keepers.Identify(c.life, &img.Process)
		}
	}
	return *img.role
}

// labelOf gives a program's command line for people, with its secrets masked.
func (c *Correlator) labelOf(k *call, img *image) string {
	if img.label != "" {
		return img.label
	}
	text := img.command
	if !img.wrapper && len(img.Argv) > 0 {
		text = secrets.JoinArgs(append([]string{path.Base(img.Argv[0])}, img.Argv[1:]...))
	}
	text = secrets.Mask(text[:min(len(text), maxMasked)], k.user.Index(), c.Finder)
	if len(text) > maxLabel {
		text = strings.ToValidUTF8(text[:maxLabel], "") + "…"
	}
	if img.label = text; text == "" {
		img.label = "a process that has ended"
	}
	return img.label
}

func (c *Correlator) recordImage(k *call, img *image) string {
	if img.record == nil {
		c.record(k)
		img.record = &graph.Process{
			ID: graphID(img.id), Call: k.record.ID, PID: img.PID, Exe: c.masked(k, img.Exe), Argv: c.labelOf(k, img),
			Match: k.match, Candidates: k.candidates, Time: img.started,
		}
		if img.script != nil {
			img.record.Package, img.record.Event = img.script.name, img.script.event
		}
		if img.parent != nil && img.parent.record != nil {
			img.record.Parent = img.parent.record.ID
		}
		k.user.Record(*img.record)
	}
	return img.record.ID
}

// masked hides the secrets in a path or a host name, which a call can choose.
func (c *Correlator) masked(k *call, text string) string {
	return secrets.Mask(text, k.user.Index(), c.Finder)
}

func (c *Correlator) nodeOf(k *call, img *image) policy.Node {
	return policy.Node{Kind: policy.KindProcess, ID: c.recordImage(k, img), Label: c.labelOf(k, img)}
}

// lineage returns the programs from the call down to a process. The call itself stands for its wrapper.
func (c *Correlator) lineage(p *process) (nodes []policy.Node) {
	for img := p.image; img != nil && len(nodes) < maxLineage; img = img.parent {
		if !img.wrapper || img == p.image {
			nodes = append(nodes, c.nodeOf(p.call, img))
		}
	}
	slices.Reverse(nodes)
	return nodes
}
