// Package correlate ties the kernel's processes to tool calls, works out what each
// call has been exposed to, and has policy rule on whatever the gate holds.
//
// The kernel marks a call first and explains afterwards. The correlator reads the
// explanations in order, judges the call, and only then answers for its sockets, so
// no verdict depends on how quickly it reads.
package correlate

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"vigil/internal/authorship"
	"vigil/internal/health"
	"vigil/internal/keepers"
	"vigil/internal/ledger"
	"vigil/internal/memory"
	"vigil/internal/resolver"
	"vigil/internal/secrets"
	"vigil/sensor"
)

// tidyEvery is how often, while there are calls, the correlator looks for what a lost event left behind.
const tidyEvery = 10 * time.Second

// Parts are what a Correlator works with. The caller owns them.
type Parts struct {
	Sensor  *sensor.Sensor
	Memory  *memory.Memory
	Finder  *secrets.Finder
	Ledger  *ledger.Ledger
	Keepers *keepers.Table
	Authors *authorship.Log
	// Hook is the path of the only program whose hook events count as an agent's own.
	Hook string
	Log  *slog.Logger
	// Observe records verdicts and enforces none.
	Observe bool
}

// Correlator is safe for concurrent use.
type Correlator struct {
	Parts
	programs programs
	resolver *resolver.Server
	life     context.Context //nolint:containedctx // work that events start lasts as long as the correlator
	end      context.CancelFunc
	workers  sync.WaitGroup

	mu      sync.Mutex
	agents  map[uint64]*agent
	calls   map[uint64]*call
	ended   []*call // gated calls with no process left, oldest first
	dirty   []*call // those with something to tell the kernel, or to rule on
	askers  recent[asker, asking]
	books   map[uint32]*recent[netip.Addr, []string] // each user's names for addresses
	system  systemNames
	held    uint64
	seeHold func(time.Duration)
	harm    atomic.Pointer[Harm]
	tidier  *time.Timer

	failures health.Failures
	// lostLogs is the kernel's count of lost events when the log of authorship last caught up.
	lostLogs atomic.Uint64
}

// New takes over from whatever daemon ran before, and enrols the clients that are already running.
// Call Run next: it also ends what New starts.
func New(parts Parts) (_ *Correlator, err error) {
	c := &Correlator{
		Parts: parts, agents: map[uint64]*agent{}, calls: map[uint64]*call{},
		books: map[uint32]*recent[netip.Addr, []string]{},
	}
	if c.programs, err = loadPrograms(); err != nil {
		return nil, err
	}
	if err := c.Sensor.SetNames(c.programs.names(c.Ledger.Names(), c.Keepers.Interpreters())); err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.Background())
	if c.resolver, err = resolver.Start(c.life, c.lookup); err != nil {
		c.end()
		return nil, err
	}
	c.locked(func() {
		c.readSystem()
		if err = c.restore(); err == nil {
			err = c.Sensor.Serve(c.resolver.Port)
		}
		c.enrolRunning()
		c.aside(func() {
			c.check(opLogAuthors, c.logWrittenFiles())
			c.Authors.Run(c.life, func(err error) { c.check(opLogAuthors, err) })
		}, nil)
	})
	if err != nil {
		c.stop()
		return nil, fmt.Errorf("take over the probes: %w", err)
	}
	return c, nil
}

// Run follows the kernel until ctx ends.
func (c *Correlator) Run(ctx context.Context) error {
	defer c.stop()
	return c.Sensor.Watch(ctx, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.catchUp()
	})
}

func (c *Correlator) stop() {
	c.locked(c.end)
	c.resolver.Close()
	c.workers.Wait()
}

// locked runs f once all that the kernel has reported is known, and then acts on what f changed.
// After the correlator has stopped it does nothing.
func (c *Correlator) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() == nil {
		c.catchUp()
		f()
		c.flush()
	}
}

// aside runs slow work without the lock, and then `then` with it.
func (c *Correlator) aside(work, then func()) {
	if c.life.Err() == nil {
		c.workers.Go(func() {
			work()
			if then != nil {
				c.locked(then)
			}
		})
	}
}

// catchUp reports whether more events have come meanwhile.
func (c *Correlator) catchUp() bool {
	if !c.system.read {
		return false // New has not got as far as the old daemon's calls
	}
	more, err := c.Sensor.Drain(c.handle)
	c.check(opReadEvents, err)
	c.flush()
	return more
}

func (c *Correlator) handle(e sensor.Event) {
	if c.deferred(e) {
		return
	}
	if e.Call == 0 {
		c.handleAgent(e)
		return
	}
	call := c.callOf(e.Process)
	if e.Fact {
		call.facts++
		c.touch(call)
	}
	switch what := e.What.(type) {
	case sensor.Fork:
		c.forked(call, e.Process, what)
	case sensor.Exec:
		c.executed(call, e.Process, what)
	case sensor.Exit:
		c.exited(call, e.Process, what)
	case sensor.Access:
		c.accessed(c.processOf(call, e.Process), what)
	case sensor.Load:
		c.loaded(c.processOf(call, e.Process), what)
	case sensor.Read:
		c.read(c.processOf(call, e.Process), what)
	case sensor.Write:
		c.wrote(c.processOf(call, e.Process), what.File)
	case sensor.Pipe:
		c.piped(c.processOf(call, e.Process), what)
	case sensor.Link:
		c.linked(c.processOf(call, e.Process), what)
	case sensor.Peek:
		c.peeked(c.processOf(call, e.Process), what.PID)
	case sensor.Hand:
		c.handing(call, e.Process, what.Stopped)
	case sensor.Sever:
		c.processOf(call, e.Process).severed = true
	case sensor.Damage:
		c.damaged(call, e.Process, what)
	case sensor.Move:
		if c.handleFile(e); what.Damage {
			c.damaged(call, e.Process, sensor.Damage{Path: what.From, To: what.To})
		}
	case sensor.Packet:
		c.sent(c.processOf(call, e.Process), what)
	default:
		c.handleFile(e)
	}
}

// touch puts a call on the list for the next flush.
func (c *Correlator) touch(call *call) {
	if !call.dirty {
		call.dirty = true
		c.dirty = append(c.dirty, call)
	}
}

// flush judges the calls that have changed, and rules on what was waiting for that.
func (c *Correlator) flush() {
	for len(c.dirty) > 0 {
		call := c.dirty[0]
		c.dirty, call.dirty = c.dirty[1:], false
		c.judge(call)
		// With facts still to come, nothing is ruled on, and above all the call is not forgotten:
		// the kernel lets the lingering sockets of a call that it does not know send.
		if call.standing.Unjudged > 0 {
			continue
		}
		c.ruleOnHeld(call)
		c.ruleOnHands(call)
		if call.last {
			c.finish(call)
		}
	}
}

// Reconsider voids every clearance, after a change to approvals, files or configuration.
func (c *Correlator) Reconsider() {
	c.locked(func() { c.reconsider() })
}

func (c *Correlator) reconsider() {
	c.check(opSetNames, c.Sensor.SetNames(c.programs.names(c.Ledger.Names(), c.Keepers.Interpreters())))
	for _, call := range c.calls {
		if call.gated() && !call.over {
			call.grown = true
			clear(call.decided)
			c.touch(call)
		}
	}
}
