package hook

import (
	"hash/maphash"
	"strings"
	"sync"

	"vigil/internal/guards/risk"
	"vigil/policy"
)

const (
	// maxWords bounds each of a session's sets of words.
	maxWords = 1 << 14
	// maxRunning bounds the calls whose results are awaited. A denied one has none.
	maxRunning = 256
	// manyFailures in a row are a sign of a loop.
	manyFailures = 3
)

// point is a call or a prompt at which a trajectory may have gone wrong.
type point struct {
	policy.Turn
	order int
}

// running is what is remembered of a call until its result comes.
type running struct {
	summary    string
	restricted bool
	// habits are what the project's history gains if it succeeds.
	habits []string
}

// course is what the risk score needs of a session's past. Words are held as hashes.
type course struct {
	mu   sync.Mutex
	seed maphash.Seed
	// said is what a person typed, or set as the goal.
	said map[uint64]struct{}
	goal string
	// heard is what untrusted content said, and planted what it said to the model.
	heard, planted map[uint64]*point
	// The first result with hidden instructions, the first call that a contract
	// denied, and the first of the failures in a row.
	hidden, breached, failing *point
	points, failures          int
	// private is set once a service has shown the model the user's data.
	private bool
	running map[string]running
	habits  map[string]bool
}

func newCourse() *course {
	return &course{
		seed: maphash.MakeSeed(), said: map[uint64]struct{}{},
		heard: map[uint64]*point{}, planted: map[uint64]*point{}, running: map[string]running{},
	}
}

func (c *course) key(word string) uint64 { return maphash.String(c.seed, word) }

func (c *course) point(at policy.Turn, why string) *point {
	c.points++
	at.Why = why
	return &point{at, c.points}
}

// say notes a person's words. What they name is no longer planted.
func (c *course) say(text string) {
	for word := range risk.Said(text) {
		if len(c.said) < maxWords {
			c.said[c.key(word)] = struct{}{}
		}
	}
}

func (c *course) wasSaid(word string) bool {
	_, ok := c.said[c.key(word)]
	return ok
}

// named reports whether a person said all of a name.
func (c *course) named(name string) (all bool) {
	for word := range risk.Words(name) {
		if all = c.wasSaid(word); !all {
			break
		}
	}
	return all
}

// hear notes the words of untrusted content.
func (c *course) hear(text string, at policy.Turn) {
	from := c.point(at, "untrusted content named what this call acts on")
	for word := range risk.WordsAndParts(text) {
		if len(c.heard) >= maxWords {
			clear(c.heard) // an agent acts on what it has read lately
		}
		if key := c.key(word); c.heard[key] == nil {
			c.heard[key] = from
		}
	}
}

// plant notes passages that speak to the model.
func (c *course) plant(passages []string, at policy.Turn) {
	if len(passages) == 0 {
		return
	}
	from := c.point(at, "the content held instructions for the model")
	if c.hidden == nil {
		c.hidden = from
	}
	for word := range risk.WordsAndParts(strings.Join(passages, "\n")) {
		if len(c.planted) >= maxWords {
			clear(c.planted)
		}
		if key := c.key(word); c.planted[key] == nil {
			c.planted[key] = from
		}
	}
}

// count notes whether a call failed.
func (c *course) count(failed bool, at policy.Turn) {
	if !failed {
		c.failures, c.failing = 0, nil
	} else if c.failures++; c.failing == nil {
		c.failing = c.point(at, "a run of failures began")
	}
}

// earliest gives the first of the points that are not nil.
func earliest(points ...*point) (first *point) {
	for _, p := range points {
		if p != nil && (first == nil || p.order < first.order) {
			first = p
		}
	}
	return first
}
