package inspect

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"vigil/internal/secrets/detect"
)

// limits bound one user's workers.
type limits struct {
	workers int           // at a time, so that one slow file holds up no other
	memory  int64         // bytes, for each worker
	time    time.Duration // for each job, from when it has a worker
	answer  int64         // bytes
	idle    time.Duration // after which a worker is ended
}

// A search that uses up all of its own budget stays within these.
var defaultLimits = limits{workers: 3, memory: 1 << 30, time: 30 * time.Second, answer: 32 << 20, idle: 15 * time.Minute}

var errClosed = errors.New("the daemon is stopping")

// Pool is the Inspector that hands each job to a worker of the job's user. Workers are started on demand.
//
// A user can kill, stop or starve their workers, which only makes jobs fail. They cannot look into one, and none is
// told anything of another user's.
type Pool struct {
	finder *detect.Finder
	limits limits

	mu     sync.Mutex
	crews  map[uint32]*crew
	all    map[*worker]bool // idle or busy
	closed bool
}

// crew is one user's workers.
type crew struct {
	slots chan struct{} // holds a token for each job that is running
	idle  []*worker     // the last was used last, and is used next, so that the others expire
}

// NewPool returns a pool whose workers follow the finder's tables. The program must have called [ServeIfWorker].
func NewPool(finder *detect.Finder) *Pool {
	return &Pool{finder: finder, limits: defaultLimits, crews: map[uint32]*crew{}, all: map[*worker]bool{}}
}

// Close ends every worker. Running and later jobs fail.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for w := range p.all {
		w.end()
	}
}

// do has one of a user's workers do a job.
func (p *Pool) do(uid uint32, j job) (answer, error) {
	c := p.crewOf(uid)
	c.slots <- struct{}{}
	defer func() { <-c.slots }()

	a, err := answer{}, errDied
	if w := p.takeIdle(c); w != nil {
		a, err = p.runOn(w, c, j)
	}
	// A worker that had done other jobs may have died before this one, or of what they left behind.
	if errors.Is(err, errDied) {
		var w *worker
		if w, err = p.start(uid); err == nil {
			a, err = p.runOn(w, c, j)
		}
	}
	switch {
	case err != nil:
		return answer{}, fmt.Errorf("%w: %w", ErrFailed, err)
	case a.Err != nil:
		return a, a.Err
	}
	return a, nil
}

func (p *Pool) crewOf(uid uint32) *crew {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.crews[uid] == nil {
		p.crews[uid] = &crew{slots: make(chan struct{}, p.limits.workers)}
	}
	return p.crews[uid]
}

func (p *Pool) takeIdle(c *crew) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	w := c.idle[len(c.idle)-1]
	c.idle = slices.Delete(c.idle, len(c.idle)-1, len(c.idle))
	w.expiry.Stop()
	return w
}

func (p *Pool) start(uid uint32) (*worker, error) {
	w, err := startWorker(uid, p.limits)
	if err != nil {
		return nil, fmt.Errorf("start a worker: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		w.end()
		return nil, errClosed
	}
	p.all[w] = true
	return w, nil
}

// runOn runs a job, and then puts the worker among the idle ones, or ends it if it failed.
func (p *Pool) runOn(w *worker, c *crew, j job) (answer, error) {
	a, err := w.run(j, p.finder.Extra())
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		w.end()
		delete(p.all, w)
		return a, err
	}
	c.idle = append(c.idle, w)
	w.expiry = time.AfterFunc(p.limits.idle, func() { p.expire(w, c) })
	return a, nil
}

func (p *Pool) expire(w *worker, c *crew) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(c.idle, w); i >= 0 {
		c.idle = slices.Delete(c.idle, i, i+1)
		w.end()
		delete(p.all, w)
	}
}
