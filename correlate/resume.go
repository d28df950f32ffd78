package correlate

import (
	"encoding/json"
	"errors"
	"time"

	"vigil/correlate/exposure"
	"vigil/correlate/tree"
	"vigil/sensor"
)

// restartGrace lets the kernel finish reporting the facts that it was in the middle of at the start.
const restartGrace = 20 * time.Millisecond

type (
	savedCall     = tree.Saved
	savedExposure = exposure.Saved
)

// note is what a daemon leaves in the kernel about a gated or frozen call, for the next daemon.
type note struct {
	savedCall
	savedExposure
	Frozen, Pardoned bool
}

func (k *call) save() {
	n := note{k.tree.Save(), k.exposure.Save(), k.damage.state == frozen, k.damage.state == pardoned}
	if text, err := json.Marshal(n); err == nil {
		_ = k.owner.parts.Kernel.SetNote(k.tree.ID, text) // without its note, an exposed call's source counts as unknown
	}
}

// resume learns the agents and calls that the kernel has gone on following, and what has happened since.
func (c *Correlator) resume() error {
	kernel := c.parts.Kernel
	before, err := kernel.Calls()
	if err != nil {
		return err
	}
	followed, err := kernel.Processes()
	if err != nil {
		return err
	}
	members, prepared := map[uint64]sensor.Process{}, map[uint64]bool{}
	for _, p := range followed {
		if p.Call == 0 {
			_ = json.Unmarshal(kernel.Note(p.Agent), &c.tree.AgentOf(p.Process).Bounds) // most have none
		} else {
			members[p.Call], prepared[p.Call] = p.Process, p.Prepared
		}
	}
	for id, standing := range before {
		// Of a clean call that has ended, the events in the ring tell the rest.
		if member, alive := members[id]; alive || standing.Exposed || standing.Gated {
			c.resumeCall(id, standing, member)
			c.calls[id].tree.Prepared = prepared[id]
		}
	}
	c.resumed = true
	c.readEvents()
	c.group.Go(func() { c.writeOff(before) })
	return c.findStopped()
}

// resumeCall takes over one call. member is one of its processes, or zero if it has none.
func (c *Correlator) resumeCall(id uint64, standing sensor.Standing, member sensor.Process) {
	var n note
	saved := &n.savedCall
	if json.Unmarshal(c.parts.Kernel.Note(id), &n) != nil {
		saved = nil
	}
	alive := member.Call != 0
	if !alive {
		member = sensor.Process{Agent: standing.Agent, Call: id, UID: n.UID}
	}
	k := c.callOf(member)
	k.tree.Resume(saved, standing)
	k.exposure.Resume(n.savedExposure, standing)
	switch {
	case n.Frozen:
		k.damage.state = frozen
	case n.Pardoned:
		k.damage.state = pardoned
	}
	if !alive {
		k.tree.LastProcessGone()
	}
	k.tree.Mark.Due = true
}

// writeOff accounts for the facts that the daemon before this one read and never judged. It runs without the lock.
func (c *Correlator) writeOff(before map[uint64]sensor.Standing) {
	time.Sleep(restartGrace)
	var (
		jobs []<-chan struct{}
		err  error
	)
	c.locked(func() {
		for id, standing := range before {
			if k := c.calls[id]; k == nil {
				err = errors.Join(err, c.parts.Kernel.Retire(id))
			} else {
				jobs = append(jobs, k.tree.Queue.Do(func() { k.writeOff(standing.Unjudged) }))
			}
		}
		jobs = append(jobs, c.tree.AfterMoves()...)
	})
	if c.await(c.tree.Life, jobs...) == nil {
		c.check(opTakeOver, errors.Join(err, c.parts.KernelFiles.EndAllDistrust()))
	}
}

// writeOff exposes the call if any of the facts that were unjudged at the start has never come.
func (k *call) writeOff(unjudged uint32) {
	k.report()
	k.owner.readEvents()
	missing := k.tree.Mark.Standing.Unjudged - min(k.tree.Mark.Standing.Unjudged, k.queuedFacts)
	if owed := min(unjudged, missing); owed > 0 && k.tree.State != tree.Starting {
		k.exposure.LostInRestart()
		k.tree.Mark.Facts += owed
	}
	k.tree.Mark.Due = true
}
