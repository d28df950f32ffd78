package correlate

import (
	"encoding/json"
	"errors"
	"time"

	"vigil/graph"
	"vigil/policy"
	"vigil/sensor"
)

// note is what a daemon leaves in the kernel about a gated or frozen call, for the next daemon.
type note struct {
	UID              uint32
	Record           graph.Call
	Match            string
	Helper, Bridge   bool
	Frozen, Pardoned bool
	Bounds           []policy.Path
	Carried, Shared  []string // source ids
	Entrusted        []string
}

func (c *Correlator) keepNote(k *call) {
	n := note{UID: k.user.UID(), Record: k.record, Match: k.match, Helper: k.helper, Bridge: k.bridge, Bounds: k.bounds, Frozen: k.frozen, Pardoned: k.pardoned}
	for _, e := range k.exposures {
		if e.Carries {
			n.Carried = append(n.Carried, e.Source.ID)
		} else {
			n.Shared = append(n.Shared, e.Source.ID)
		}
	}
	for _, path := range k.entrusted {
		n.Entrusted = append(n.Entrusted, path.Source.ID)
	}
	if text, err := json.Marshal(n); err == nil {
		_ = c.Sensor.SetNote(k.id, text) // without its note a call is judged more strictly
	}
}

// restore learns the agents and calls that the kernel has gone on following, and what has happened since.
// Which process carries what is not kept, so each is taken to carry all that its call does.
func (c *Correlator) restore() error {
	before, err := c.Sensor.Calls()
	if err != nil {
		return err
	}
	followed, err := c.Sensor.Processes()
	if err != nil {
		return err
	}
	members := map[uint64]sensor.Process{}
	for _, p := range followed {
		if p.Call == 0 {
			_ = json.Unmarshal(c.Sensor.Note(p.Agent), &c.agentOf(p.Process).bounds) // most have none
		} else {
			members[p.Call] = p.Process
		}
	}
	for id, standing := range before {
		var n note
		noted := json.Unmarshal(c.Sensor.Note(id), &n) == nil
		member, alive := members[id]
		if !alive && !standing.Exposed && !standing.Gated {
			continue // the events in the ring tell the rest, and tidy retires it
		}
		if !alive {
			member = sensor.Process{Agent: standing.Agent, Call: id, UID: n.UID}
		}
		k := c.callOf(member)
		k.last, k.frozen, k.pardoned, k.resumed = !alive, n.Frozen, n.Pardoned, true
		k.blurred, k.ambient = standing.Exposed, standing.Gated && !n.Helper
		if noted {
			k.record, k.recorded, k.match, k.helper, k.bridge, k.bounds = n.Record, true, n.Match, n.Helper, n.Bridge, n.Bounds
		}
		for i, source := range append(n.Carried, n.Shared...) {
			k.exposures.add(exposure{Path: policy.Path{Source: k.user.Source(source), Carries: i < len(n.Carried)}})
		}
		for _, source := range n.Entrusted {
			k.entrusted = append(k.entrusted, policy.Path{Source: k.user.Source(source), Carries: true})
		}
		if standing.Exposed && !k.exposed() {
			c.exposeUnknown(k, nil, "restart", restartLabel)
		}
		c.touch(k)
	}
	c.catchUp()
	// The kernel may be in the middle of reporting a fact, so those that the old daemon took with it show only later.
	c.aside(func() { time.Sleep(restartGrace) }, func() { c.writeOff(before) })
	return c.findStopped()
}

const (
	restartLabel = "something that the call read as vigild stopped"
	restartGrace = 20 * time.Millisecond
)

// writeOff accounts for the facts that the daemon before this one read and never judged.
func (c *Correlator) writeOff(before map[uint64]sensor.Standing) {
	for _, a := range c.agents {
		if a.waiting() {
			c.aside(func() { _ = c.await(c.life, a) }, func() { c.writeOff(before) }) // an error means the correlator has stopped
			return
		}
	}
	var err error
	for id, standing := range before {
		k := c.calls[id]
		if k == nil {
			err = errors.Join(err, c.Sensor.Retire(id))
			continue
		}
		c.judge(k)
		if owed := min(standing.Unjudged, k.standing.Unjudged); owed > 0 && !k.unopened {
			k.facts += owed
			c.exposeUnknown(k, nil, "restart", restartLabel)
		}
		c.touch(k)
	}
	c.check(opTakeOver, errors.Join(err, c.Sensor.ForgetDoubts()))
}
