package hook

import (
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/ledger"
)

// maxSessions is how many of one user's conversations are remembered at once.
const maxSessions = 256

// sessions holds the recent sessions. Each user has their own, and so do the
// events from inside calls: neither can crowd out another's.
type sessions struct {
	mu    sync.Mutex
	pools map[pool]*simplelru.LRU[string, *session]
}

type pool struct {
	uid     uint32
	genuine bool
}

func (s *sessions) get(c Caller, id string) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := pool{c.UID, c.Genuine}
	recent := s.pools[key]
	if recent == nil {
		if s.pools == nil {
			s.pools = map[pool]*simplelru.LRU[string, *session]{}
		}
		recent, _ = simplelru.NewLRU[string, *session](maxSessions, nil) // fails only for a size of 0
		s.pools[key] = recent
	}
	found, ok := recent.Get(id)
	if !ok {
		found = &session{names: newNames(), course: newCourse()}
		recent.Add(id, found)
	}
	return found
}

// session is what is remembered of one conversation, its subagents included.
type session struct {
	// sawSecret is set once a secret has reached the model.
	sawSecret atomic.Bool
	trail     fingerprint.Trail
	names     *names
	course    *course
	recorded  atomic.Bool
	// terms are the conversation's own, and are fixed by bound.
	terms *Terms
	bound sync.Once

	mu        sync.Mutex
	enrolled  bool
	cwd       string
	variables []ledger.Variable
	// asked is the latest call that a person was asked about, and askedAbout its destination.
	asked, askedAbout string
}

// ask notes that a person is being asked whether a call may send to a destination.
func (s *session) ask(call, destination string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked, s.askedAbout = call, destination
}

// ran notes that a call has run. If a person was asked, they said yes, and are not
// asked about that destination again.
func (s *session) ran(call string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call == s.asked {
		s.names.mark(s.askedAbout, person)
	}
}

// enrol runs f if the session is new, has moved, or must anyway. Other events of
// the session wait for it, so that none is judged before the fingerprints exist.
func (s *session) enrol(cwd string, anyway bool, f func() []ledger.Variable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if anyway || !s.enrolled || cwd != s.cwd {
		s.enrolled, s.cwd, s.variables = true, cwd, f()
	}
}

// exported returns the secret variables that the session's commands inherit.
func (s *session) exported() []ledger.Variable {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.variables
}
