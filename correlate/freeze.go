package correlate

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"vigil/graph"
	"vigil/internal/support/procs"
	"vigil/sensor"
)

// ErrNotFrozen is the error for a call that has ended, or has been answered for.
var ErrNotFrozen = errors.New("that call is not frozen")

// freezeState says whether a call is stopped for what it has destroyed.
type freezeState uint8

const (
	watched freezeState = iota
	frozen
	// pardoned is a call that a person has answered for, and that is watched no more.
	pardoned
)

// Frozen is a call that waits for a person.
type Frozen struct {
	UID  uint32
	Call graph.Call
}

// Frozen lists the frozen calls of every user.
func (c *Correlator) Frozen() (list []Frozen) {
	c.locked(func() {
		for _, k := range c.calls {
			if k.damage.state == frozen {
				list = append(list, Frozen{k.tree.User.UID(), k.tree.Record})
			}
		}
	})
	return list
}

// Thaw answers for a frozen call, given by its id in the graph: it goes on unwatched, or it is killed.
// It returns how many processes the call had.
func (c *Correlator) Thaw(uid uint32, id string, kill bool) (processes int, err error) {
	signal, err := unix.SIGCONT, ErrNotFrozen
	if kill {
		signal = unix.SIGKILL
	}
	c.locked(func() {
		for _, k := range c.calls {
			if k.damage.state == frozen && k.tree.Record.ID == id && k.tree.User.UID() == uid {
				k.damage.state = pardoned
				k.save()
				processes, err = k.signalAll(signal), nil
			}
		}
	})
	return processes, err
}

// signalAll signals every process of the call, those that fork meanwhile too. Parents stop first and go on
// last, so that a shell never sees its child stopped.
func (k *call) signalAll(signal unix.Signal) (count int) {
	c, done := k.owner, map[int]bool{}
	for found := true; found; {
		followed, err := c.parts.Kernel.Processes()
		c.check(opListProcesses, err)
		members := map[int]sensor.Process{}
		for _, p := range followed {
			if p.Call == k.tree.ID && !done[p.PID] {
				members[p.PID] = p.Process
			}
		}
		depths := map[int]int{}
		for pid := range members {
			for above := procs.Parent(pid); members[above].PID != 0; above = procs.Parent(above) {
				depths[pid]++
			}
		}
		order := slices.SortedFunc(maps.Keys(members), func(a, b int) int { return cmp.Compare(depths[a], depths[b]) })
		if signal == unix.SIGCONT {
			slices.Reverse(order)
		}
		for _, pid := range order {
			done[pid] = true
			c.gate.Signal(members[pid], signal)
		}
		found = len(order) > 0 && signal != unix.SIGCONT
	}
	return len(done)
}
