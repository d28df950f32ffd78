package correlate

import (
	"slices"
	"strconv"
	"time"

	"vigil/graph"
	"vigil/internal/memory"
	"vigil/policy"
	"vigil/sensor"
)

// maxEnded is how many gated calls the kernel goes on knowing after their end. Until one is retired,
// its lingering sockets stay shut, and what it left in a FIFO still exposes a reader.
const maxEnded = 4096

// call is one child of an agent, with all its descendants.
type call struct {
	id    uint64
	agent *agent
	user  *memory.User

	record     graph.Call
	recorded   bool
	match      string
	candidates []string
	// helper is set for a child that the client starts for itself as a person configured, such as an MCP server.
	helper bool
	// bridge is set for a helper that carries other calls' connections. Exposure stays with each of its processes.
	bridge bool

	root      *process
	processes map[uint64]*process
	departed  []uint64 // processes that have ended, oldest first
	images    map[uint64]*image
	execs     int
	pipes     map[uint64]*pipe

	exposures exposures
	// ambient is set when its processes can inherit secrets from the environment.
	ambient bool
	// bounds say where it may connect, whatever it is exposed to.
	bounds []policy.Path
	// entrusted are the secrets that the daemon has handed it, which expose it only if it runs an agent's code.
	entrusted []policy.Path
	// resumed is set if it began under an earlier daemon.
	resumed bool
	// blurred is set when it is no longer known which processes carry what, so that all do.
	blurred  bool
	written  map[sensor.FileID]bool
	derived  bool    // it has written a derived file
	writes   []write // that the kernel is waiting to hear about
	unseen   []write // files that it can write with no event
	innocent int     // how many of the writes came before any exposure

	// What the next judgement tells the kernel.
	facts    uint32
	grown    bool
	unopened bool // the fact that it started with is not counted yet
	dirty    bool
	last     bool // its last process has ended
	idle     bool // it had no process at the last tidying
	over     bool
	standing sensor.Standing

	damage

	streams  recent[streamKey, *stream]
	connects int
	held     []*stream
	hands    []hand
	// leaning is set once a clearance rests on what a process does not carry.
	leaning bool
	decided map[verdictKey]bool
	granted map[string][]string // the sources that a single-use approval let go to a host
	remotes recent[string, remote]
	guesses recent[string, *guess]
	aliases map[string]string // the hosts that SRV records named, and the host asked about
}

func (k *call) exposed() bool { return len(k.exposures) > 0 }
func (k *call) gated() bool   { return k.exposed() || k.ambient || k.bridge || len(k.bounds) > 0 }

func (k *call) node() policy.Node {
	label := k.record.Summary
	if k.record.Tool != "" {
		label = k.record.Tool + ": " + label
	}
	return policy.Node{Kind: policy.KindCall, ID: k.record.ID, Label: label}
}

func graphID(kernelID uint64) string { return "k" + strconv.FormatUint(kernelID, 36) }

func (c *Correlator) callOf(p sensor.Process) *call {
	if k := c.calls[p.Call]; k != nil {
		return k
	}
	a := c.agentOf(p)
	k := &call{
		id: p.Call, agent: a, user: c.Memory.User(a.UID), match: graph.MatchNone, ambient: len(a.exported) > 0, bounds: a.bounds,
		record:    graph.Call{ID: graphID(p.Call), Session: a.session, Time: time.Now()},
		processes: map[uint64]*process{}, images: map[uint64]*image{},
	}
	k.started = k.record.Time
	c.calls[k.id], a.calls[k.id] = k, k
	if p.Overflowed() {
		k.record.Summary = "processes that the kernel had no room to follow"
		c.exposeUnknown(k, nil, "overflow", "whatever "+k.record.Summary+" read")
	}
	if c.tidier == nil {
		c.tidier = time.AfterFunc(tidyEvery, func() { c.locked(c.tidy) })
	}
	return k
}

// open counts the fact that a call starts with, once its command has been judged or it plainly has none.
func (c *Correlator) open(k *call) {
	if k.unopened {
		k.unopened = false
		k.facts++
		c.touch(k)
	}
}

// judge tells the kernel what has been learned about a call.
func (c *Correlator) judge(k *call) {
	c.weighDamage(k)
	standing, err := c.Sensor.Judge(k.id, sensor.Judgement{
		Reviewed: k.reviewed, Facts: k.facts, Exposed: k.exposed(), Gated: k.gated() && !k.unopened, Entrusted: len(k.entrusted) > 0, Grown: k.grown,
	})
	c.check(opJudge, err)
	if standing.Lost > 0 {
		k.blurred = true
		c.exposeUnknown(k, nil, "lost", "something that the call read while VIGIL was overloaded")
	}
	if k.grown || standing.Gated && !k.standing.Gated {
		c.keepNote(k)
	}
	k.facts, k.grown, k.standing = 0, false, standing
	c.settleWrites(k)
}

// finish deals with a call whose last process has ended.
func (c *Correlator) finish(k *call) {
	if k.over {
		return
	}
	k.over = true
	if k.derived {
		c.aside(func() { c.settle(k.record.ID) }, nil)
	}
	delete(k.agent.calls, k.id)
	c.forgetIfIdle(k.agent)
	c.strip(k)
	if !k.standing.Exposed && !k.standing.Gated {
		c.retire(k)
		return
	}
	if c.ended = append(c.ended, k); len(c.ended) > maxEnded {
		c.retire(c.ended[0])
		c.ended = slices.Delete(c.ended, 0, 1)
	}
}

// strip leaves of an ended call only what rules on its lingering sockets. Arguments, environments and
// settings may hold secrets, so none of them outlasts the call.
func (c *Correlator) strip(k *call) {
	stripped := map[*image]*image{}
	for s := range k.streams.values() {
		img := s.process.image
		if stripped[img] == nil {
			stripped[img] = &image{id: img.id, cut: true, recognised: true, familiar: img.familiar, script: img.script, record: img.record}
			if stripped[img].label = c.labelOf(k, img); img.role != nil {
				stripped[img].role = new(img.role.Ended())
			}
		}
		s.process = &process{Process: s.process.Process, call: k, image: stripped[img], gone: true}
		s.wire.Forget()
	}
	k.processes, k.images, k.pipes, k.departed, k.unseen = map[uint64]*process{}, map[uint64]*image{}, nil, nil, nil
	k.root, k.written, k.entrusted, k.damage, k.blurred = nil, nil, nil, damage{reviewed: k.reviewed}, true
}

func (c *Correlator) retire(k *call) {
	delete(c.calls, k.id)
	c.check(opForget, c.Sensor.Retire(k.id))
}

// settle makes a call's derived files durable. It runs without the lock.
func (c *Correlator) settle(call string) {
	if err := c.Ledger.Settle(c.life, call); err != nil && c.life.Err() == nil {
		c.Log.Warn("could not store a call's derived files", "call", call, "error", err)
	}
}

// tidy finds calls whose end went unreported and processes that were stopped unreported, and makes room in the kernel.
func (c *Correlator) tidy() {
	c.tidier = nil
	for _, k := range c.calls {
		if !k.over {
			if k.last = k.last || k.idle; k.last {
				c.open(k)
			}
			c.judge(k)
			k.idle = k.standing.Live == 0 && k.id != sensor.OverflowCall
			c.touch(k)
		}
	}
	c.check(opFindStopped, c.findStopped())
	c.aside(c.tidyFiles, nil)
	if len(c.dirty) > 0 {
		c.tidier = time.AfterFunc(tidyEvery, func() { c.locked(c.tidy) })
	}
}
