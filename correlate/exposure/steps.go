package exposure

import (
	"maps"
	"slices"

	"vigil/correlate/tree"
	"vigil/internal/support/shell"
	"vigil/sensor"
)

// maxSteps is how many steps are told apart in one call, and maxEdges how many ways between them.
const maxSteps, maxEdges = 1024, 1 << 14

// step is a program that a call's shell has started, with all its descendants, or else that shell. docs/steps.md has the rules.
type step struct {
	// sources have reached it, from files, other calls, and the steps that it hears.
	sources   set
	listeners map[*step]bool
	// alone is set if the command spells it out. It is then judged by its own sources, and any other by all of the call's.
	alone bool
	words []string
	// script is set if it is a shell, or a fork of one.
	script *script
}

// steps divides a call's exposure. The kernel marks the call as a whole, so without it, as after a lost event
// or a restart, every process is judged by all that the call has been exposed to.
type steps struct {
	of *Call
	// all is indexed by tree.Image.Step. It is empty unless the call is divided.
	all []*step
	// whole holds all of the call's sources, for the steps that may have heard any.
	whole *step
	// forks are the processes of shells that have a step of their own until their exec.
	forks map[*tree.Process]*step
	pipes map[uint64]*ends
	// senders stand for the other calls that have sent this one data.
	senders map[uint64]*step
	edges   int
	// onlyInCommand is set while the call has no source but those in the text of its command.
	onlyInCommand bool
	// channels stands for the pipes and sockets that the client left open in the call.
	channels uint32
}

// ends are the steps at either end of a pipe.
type ends struct{ readers, writers []*step }

// stepOf returns a process's step, or nil if the call is not divided. A process whose ancestry is not known
// could share anything with anybody, so it ends the division.
func (st *steps) stepOf(p *tree.Process) *step {
	if len(st.all) == 0 {
		return nil
	}
	if p == nil || p.Image.Step == tree.NoStep || st.of.allCarry || st.edges > maxEdges {
		st.undivide()
		return nil
	}
	s := st.all[p.Image.Step]
	if s.script == nil || !s.script.Plain || p.PID == p.Image.PID {
		return s
	}
	// In a plain command a shell's fork opens a file only for the program that it is about to become.
	if st.forks[p] == nil {
		st.forks[p] = &step{script: s.script}
		st.hear(st.forks[p], s)
	}
	return st.forks[p]
}

// undivide has every process judged by all of the call's sources from now on.
func (st *steps) undivide() {
	*st = steps{of: st.of}
	st.regroup()
}

// regroup notes that some process is judged by more of the call than before.
func (st *steps) regroup() {
	if st.of.Exposed() {
		st.of.grew()
	}
}

// grew notes that a source has reached the call, or another part of it.
func (x *Call) grew() {
	x.call.VoidClearances()
	x.writes.waiting = append(x.writes.waiting, x.writes.unseen...)
}

// StandsAlone reports whether a process is judged by fewer sources than its call may be.
func (x *Call) StandsAlone(p *tree.Process) bool {
	s := x.steps.stepOf(p)
	return s != nil && s.alone
}

// sourcesOf returns the sources that a process is judged by.
func (st *steps) sourcesOf(p *tree.Process) set {
	if s := st.stepOf(p); s != nil && s.alone {
		return s.sources
	}
	return st.of.sources
}

// reach adds a source to a step, and to all that hear it.
func (st *steps) reach(s *step, e exposure) {
	if s == nil || !s.sources.add(e) {
		return
	}
	if s.alone {
		st.of.grew()
	}
	for listener := range s.listeners {
		st.reach(listener, e)
	}
}

// hear gives one step all that another has, now and later.
func (st *steps) hear(listener, speaker *step) {
	if listener == nil || speaker == nil || listener == speaker || speaker.listeners[listener] {
		return
	}
	if speaker.listeners == nil {
		speaker.listeners = map[*step]bool{}
	}
	speaker.listeners[listener] = true
	st.edges++
	for _, e := range speaker.sources {
		st.reach(listener, e)
	}
}

// divide puts a program that has just started in its step.
func (st *steps) divide(p *tree.Process, exec sensor.Exec) {
	img := p.Image
	if p == st.of.call.Root() && img.Command != "" && st.of.call.Kind == tree.ToolCall && !st.of.Exposed() {
		first := st.shellStep(img)
		*st = steps{of: st.of, whole: &step{}, forks: map[*tree.Process]*step{}, pipes: map[uint64]*ends{}, senders: map[uint64]*step{}}
		st.channels, st.onlyInCommand = exec.Channels, true
		st.begin(img, first)
	} else if above := st.stepOf(p); above != nil {
		st.place(p, exec, above)
	}
	st.piped(p, exec.Stdin, false)
	// A write is reported only when it returns, so a program's output counts from its start.
	if s := st.stepOf(p); s != nil && s.script == nil {
		st.piped(p, exec.Stdout, true)
		st.piped(p, exec.Stderr, true)
	}
}

// place starts a new step for a program of a shell's, or for a shell that the command spells out.
func (st *steps) place(p *tree.Process, exec sensor.Exec, above *step) {
	img, sc := p.Image, above.script
	plumbed := exec.Channels != 0 && exec.Channels != st.channels
	isShell := img.Command != "" && !plumbed
	previous := st.of.call.Known(exec.Previous)
	fork := st.forks[previous]
	delete(st.forks, previous)

	var s *step
	switch {
	case sc == nil:
		if !above.alone || !isShell || !hasSuffix(above.words, img.Argv) {
			return
		}
		// The step only starts a shell, as timeout does. It learns how that ends, so it no longer stands alone.
		above.alone, s = false, st.shellStep(img)
		st.regroup()
	case isShell && img.Command == sc.shell.Command: // the next stage of the client's wrapper
		if st.hear(above, fork); !st.mayKnow(sc) {
			sc.shell, sc.clean = img, img
		}
		return
	default:
		s = st.programStep(sc, img, plumbed)
	}
	if len(st.all) == 0 || len(st.all) >= maxSteps {
		st.undivide()
		return
	}
	st.begin(img, s)
	st.hear(s, above)
	st.hear(s, fork)
	if plumbed { // it can write to the shell, or to any step, before that is reported
		st.hear(above, s)
	}
}

func (st *steps) shellStep(img *tree.Image) *step {
	sc := &script{shell: img, clean: img}
	st.of.call.Queue.Unlocked(func() { sc.Outline = shell.OutlineOf(img.Command) })
	sc.started = make([]bool, len(sc.Steps))
	return &step{script: sc}
}

func (st *steps) programStep(sc *script, img *tree.Image, plumbed bool) *step {
	spelled := sc.match(img, st.of.call.Agent.Files.Home, st.mayKnow(sc))
	if spelled == nil || plumbed {
		return &step{sources: maps.Clone(st.of.sources)} // what it was started with could come from anywhere
	}
	s := &step{alone: true, words: spelled.Words}
	if img.Command != "" {
		s = st.shellStep(img)
	}
	if len(spelled.Env) > 0 {
		st.hear(s, &sc.text)
	}
	return s
}

// mayKnow reports whether a shell's state can depend on a secret by now. One that only stands in an inert command is not kept.
func (st *steps) mayKnow(sc *script) bool {
	if !st.of.Exposed() {
		return false
	}
	onlyInInertCommand := sc.Inert && st.onlyInCommand && sc == st.all[0].script
	return !onlyInInertCommand
}

func (st *steps) begin(img *tree.Image, s *step) {
	img.Step, st.all = len(st.all), append(st.all, s)
}

func hasSuffix(words, suffix []string) bool {
	return len(words) >= len(suffix) && slices.Equal(words[len(words)-len(suffix):], suffix)
}

// piped has each step that reads a pipe hear each that writes it.
func (st *steps) piped(p *tree.Process, inode uint64, write bool) {
	s := st.stepOf(p)
	if s == nil || inode == 0 {
		return
	}
	pipe := st.pipes[inode]
	if pipe == nil {
		pipe = &ends{}
		st.pipes[inode] = pipe
	}
	switch {
	case write && !endsWith(pipe.writers, s):
		pipe.writers = append(pipe.writers, s)
		for _, reader := range pipe.readers {
			st.pipeTo(reader, s)
		}
	case !write && !endsWith(pipe.readers, s):
		pipe.readers = append(pipe.readers, s)
		for _, writer := range pipe.writers {
			st.pipeTo(s, writer)
		}
	}
}

func (st *steps) pipeTo(reader, writer *step) {
	st.hear(reader, writer)
	sc := writer.script
	if sc == nil {
		return
	}
	st.hear(reader, &sc.text)
	// A shell can spell out what no pipe told it, from the names of files or the status that each program ends with.
	if reader.alone && !sc.Plain {
		st.hear(reader, st.whole)
	}
}

// met joins the steps of two programs that have been in contact.
func (st *steps) met(p *tree.Process, meeting sensor.Meeting) {
	s, other := st.stepOf(p), st.whole
	if s == nil {
		return
	}
	if img := st.of.call.Image(meeting.Image); img != nil && img.Step != tree.NoStep && st.all[img.Step].script == nil {
		other = st.all[img.Step]
	} else if meeting.Mutual {
		st.undivide()
		return
	}
	if st.hear(s, other); meeting.Mutual {
		st.hear(other, s)
	}
}

// sender returns the step that stands for another call, which a process has heard. When that call gains
// a source, the kernel tells only one of its hearers.
func (st *steps) sender(p *tree.Process, from uint64) *step {
	s := st.stepOf(p)
	if s == nil {
		return nil
	}
	if st.senders[from] == nil {
		st.senders[from] = &step{}
	}
	st.hear(s, st.senders[from])
	return st.senders[from]
}
