package correlate

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"vigil/correlate/hook"
	"vigil/correlate/tree"
	"vigil/graph"
	"vigil/internal/guards/damage"
	"vigil/internal/support/procs"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
	"vigil/policy"
	"vigil/sensor"
)

// An installed program that has changed spareAfter files to no harm may change spareFor more unreported.
const spareAfter, spareFor = 32, 256

// Harm is what the correlator needs to watch for mass destruction.
type Harm struct {
	Judge *damage.Judge
	// Before is told of each shell command before it runs.
	Before func(hook.Caller, hook.Announcement)
}

// damageState is what a call has overwritten, renamed and deleted.
type damageState struct {
	state freezeState
	tally *damage.Tally
	// suspect made the latest change that counts, if that has not been weighed.
	suspect  *tree.Process
	harmless int // changes in a row that counted for nothing
	outside  int // changes outside the project that have been stored
	reviewed uint32
	// foreign says whether an agent wrote the program that made the latest change.
	foreign   bool
	foreignOf *tree.Image
}

// WatchHarm starts to watch for mass destruction, or with nil stops.
func (c *Correlator) WatchHarm(h *Harm) { c.harm.Store(h) }

func (k *call) damaged(p *tree.Process, change sensor.Damage) {
	d, h, img, kernel := &k.damage, k.owner.harm.Load(), p.Image, k.owner.parts.Kernel
	d.reviewed, k.Mark.Due = max(d.reviewed, change.Number), true
	if h == nil || h.Judge == nil || d.state == pardoned {
		kernel.Spare(p.Process, spareFor)
		return
	}
	if d.tally == nil {
		scene := damage.Scene{Files: k.Agent.Files, Project: k.Agent.Cwd, Call: k.Started, Agent: k.Started}
		if started, ok := procs.Started(k.Agent.PID); ok {
			scene.Agent = started
		}
		d.tally = h.Judge.Start(scene)
	}
	// A keeper, such as git or a package manager, replaces files for a living.
	role, counts := k.RoleOf(img), false
	seen := damage.Change{Path: change.Path, To: change.To, Routine: role.Keeper || role.Compiler, Foreign: k.isForeign(img)}
	k.Queue.Unlocked(func() { counts = d.tally.Add(seen) })
	if !counts {
		if d.harmless++; d.harmless%spareAfter == 0 && (role.Keeper || !k.runsOwnCode(img)) {
			kernel.Spare(p.Process, spareFor)
		}
		return
	}
	d.suspect, d.harmless = p, 0
	// What is deleted outside the project is on record for `vigil undo`, which cannot bring it back.
	if d.outside < tree.MaxRecorded && !userfs.Within(k.Agent.Cwd, change.Path) {
		d.outside++
		k.RecordAccess(img, change.Path, true)
	}
}

func (k *call) runsOwnCode(img *tree.Image) bool {
	return k.exposure.RunsAnything(img) || img.Above != nil && k.exposure.RunsAnything(img.Above)
}

// isForeign reports whether an agent wrote a program or the script that it runs, or it is an install script.
func (k *call) isForeign(img *tree.Image) bool {
	d := &k.damage
	if d.foreignOf == img {
		return d.foreign
	}
	foreign := img.Written || strings.HasSuffix(procs.Getenv(img.Env, "npm_lifecycle_event"), "install")
	if runsScript := (shell.IsInterpreter(img.Exe) || shell.IsShell(img.Exe)) && !img.Wrapper && len(img.Argv) > 1; runsScript && !foreign {
		script := shell.Resolve(img.Argv[1], img.Cwd, k.Agent.Files.Home)
		k.Queue.Unlocked(func() {
			foreign = slices.Contains([]string{"-c", "-e", "-"}, img.Argv[1]) || k.owner.parts.Files.AgentWrote(img.UID, script)
		})
	}
	d.foreign, d.foreignOf = foreign, img
	return foreign
}

// weighDamage freezes a call whose changes look like mass destruction, and asks the person.
func (k *call) weighDamage() {
	d := &k.damage
	suspect := d.suspect
	if d.suspect = nil; suspect == nil || d.state != watched {
		return
	}
	var finding damage.Finding
	var found bool
	if k.Queue.Unlocked(func() { finding, found = d.tally.Weigh() }); !found {
		return
	}
	if d.state = pardoned; !k.owner.parts.Observe {
		d.state = frozen
		k.signalAll(unix.SIGSTOP)
		k.save()
	}
	k.Store()
	finding.Example = k.Mask(finding.Example)
	way := append([]policy.Node{k.Node()}, k.Lineage(suspect.Image)...)
	k.Decide(graph.Decision{Layer: policy.LayerFile, Ruling: finding.Ruling(way)})
}
