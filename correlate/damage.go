package correlate

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/harm"
	"vigil/internal/shell"
	"vigil/internal/userfs"
	"vigil/policy"
	"vigil/sensor"
)

const (
	// An installed program that has changed spareAfter files to no harm may change spareFor more unreported.
	spareAfter = 32
	spareFor   = 256
)

// ErrNotFrozen is the error for a call that has ended, or has been answered for.
var ErrNotFrozen = errors.New("that call is not frozen")

// Harm is what the correlator needs to watch for mass destruction.
type Harm struct {
	Judge *harm.Judge
	// Before is told of each shell command before it runs.
	Before func(hook.Caller, hook.Announcement)
}

// damage is what a call has overwritten, renamed and deleted.
type damage struct {
	tally    *harm.Tally
	culprit  *process
	harmless int // changes in a row that counted for nothing
	outside  int
	foreign  recent[uint64, bool] // by image
	started  time.Time
	reviewed uint32
	frozen   bool
	pardoned bool
}

// WatchHarm starts to watch for mass destruction, or with nil stops.
func (c *Correlator) WatchHarm(h *Harm) { c.harm.Store(h) }

func (c *Correlator) damaged(k *call, by sensor.Process, d sensor.Damage) {
	p, h := c.processOf(k, by), c.harm.Load()
	k.reviewed = max(k.reviewed, d.Number)
	c.touch(k)
	if h == nil || h.Judge == nil || k.pardoned {
		c.Sensor.Spare(by, spareFor)
		return
	}
	if k.tally == nil {
		scene := harm.Scene{Files: k.agent.files, Project: k.agent.cwd, Call: k.started, Agent: k.started}
		if stat, ok := statOf(k.agent.PID); ok {
			seconds, _ := stat.StartTime()                                       // without it, no folder counts as older
			scene.Agent = time.UnixMilli(int64(seconds * 1000)).Add(time.Second) // the boot time is rounded down
		}
		k.tally = h.Judge.Start(scene)
	}
	// A keeper, such as git or a package manager, replaces files for a living.
	role := c.roleOf(p.image)
	own := c.runsAnything(k.agent, p.image) || p.image.parent != nil && c.runsAnything(k.agent, p.image.parent)
	counts := k.tally.Add(harm.Change{
		Path: d.Path, To: d.To, Routine: role.Keeper || role.Compiler,
		Foreign: c.isForeign(k, p.image),
	})
	// What is deleted outside the project is on record for `vigil undo`, which cannot bring it back.
	if counts && k.outside < maxRecorded && !userfs.Within(k.agent.cwd, d.Path) {
		k.outside++
		c.recordAccess(p, d.Path, true)
	}
	if counts {
		k.culprit, k.harmless = p, 0
	} else if k.harmless++; k.harmless%spareAfter == 0 && (!own || role.Keeper) {
		c.Sensor.Spare(by, spareFor)
	}
}

// isForeign reports whether an agent wrote a program or the script that it runs, or it is an install script.
func (c *Correlator) isForeign(k *call, img *image) bool {
	if foreign, known := k.foreign.get(img.id); known {
		return foreign
	}
	foreign := img.Written || strings.HasSuffix(lookupEnv(img.Env, "npm_lifecycle_event"), "install")
	if !foreign && (among(c.programs.Interpreters, img.Exe) || among(c.programs.Shells, img.Exe)) && !img.wrapper && len(img.Argv) > 1 {
		script := shell.Resolve(img.Argv[1], img.Cwd, k.agent.files.Home)
		if file, err := k.agent.files.Open(script); err == nil {
			_, foreign, _ = c.Sensor.Identify(file.File)
			_ = file.Close()
		} else {
			foreign = slices.Contains([]string{"-c", "-e", "-"}, img.Argv[1])
		}
	}
	k.foreign.put(img.id, foreign)
	return foreign
}

// weighDamage freezes a call whose changes look like mass destruction, and asks the person.
func (c *Correlator) weighDamage(k *call) {
	if k.culprit == nil || k.frozen || k.pardoned {
		return
	}
	p := k.culprit
	k.culprit = nil
	finding, found := k.tally.Weigh()
	if !found {
		return
	}
	if k.pardoned = c.Observe; !c.Observe {
		k.frozen = true
		c.signalAll(k, unix.SIGSTOP)
		c.keepNote(k)
	}
	c.record(k)
	finding.Example = c.masked(k, finding.Example)
	c.tell(k, graph.Decision{Layer: policy.LayerFile, Ruling: finding.Ruling(append([]policy.Node{k.node()}, c.lineage(p)...))})
}

// tell records a decision about a call, and keeps a stop for its agent to hear of.
func (c *Correlator) tell(k *call, d graph.Decision) {
	d.Session, d.Call, d.ToolUseID, d.Tool, d.Summary = k.record.Session, k.record.ID, k.record.ToolUseID, k.record.Tool, k.record.Summary
	d.Observed = c.Observe
	d = k.user.Decide(d)
	if a := k.agent; d.Verdict != policy.Allow && !c.Observe && len(a.untold) < maxUntold {
		a.untold = append(a.untold, d)
	}
}

// signalAll signals every process of a call, those that fork meanwhile too. Parents stop first and go on
// last, so that a shell never sees its child stopped.
func (c *Correlator) signalAll(k *call, signal unix.Signal) (count int) {
	done := map[int]bool{}
	for found := true; found; {
		followed, err := c.Sensor.Processes()
		c.check(opSignal, err)
		members := map[int]sensor.Process{}
		for _, p := range followed {
			if p.Call == k.id && !done[p.PID] {
				members[p.PID] = p.Process
			}
		}
		depths := map[int]int{}
		for pid := range members {
			for above := parentOf(pid); members[above].PID != 0; above = parentOf(above) {
				depths[pid]++
			}
		}
		order := slices.SortedFunc(maps.Keys(members), func(a, b int) int { return cmp.Compare(depths[a], depths[b]) })
		if signal == unix.SIGCONT {
			slices.Reverse(order)
		}
		for _, pid := range order {
			done[pid] = true
			c.signal(members[pid], signal)
		}
		found = len(order) > 0 && signal != unix.SIGCONT
	}
	return len(done)
}

// Frozen is a call that waits for a person.
type Frozen struct {
	UID  uint32
	Call graph.Call
}

// Frozen lists the frozen calls of every user.
func (c *Correlator) Frozen() (frozen []Frozen) {
	c.locked(func() {
		for _, k := range c.calls {
			if k.frozen && !k.over {
				frozen = append(frozen, Frozen{k.user.UID(), k.record})
			}
		}
	})
	return frozen
}

// Thaw answers for a frozen call, given by its id in the graph: it goes on unwatched, or it is killed.
// It returns how many processes the call had.
func (c *Correlator) Thaw(uid uint32, call string, kill bool) (processes int, err error) {
	err = ErrNotFrozen
	c.locked(func() {
		for _, k := range c.calls {
			if !k.frozen || k.over || k.record.ID != call || k.user.UID() != uid {
				continue
			}
			signal := unix.SIGCONT
			if kill {
				signal = unix.SIGKILL
			}
			k.frozen, k.pardoned = false, true
			c.keepNote(k)
			processes, err = c.signalAll(k, signal), nil
		}
	})
	return processes, err
}
