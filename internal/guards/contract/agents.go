package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/store"
	"vigil/internal/support/procs"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// maxFree is how many agents are remembered to have started with no contract. One that is
// forgotten gets its project's default, if there is one by then.
const maxFree = 1024

// agents holds the contracts of the running agents. Each is also stored, under an id
// that names the agent's process, as a project's default is under its folder.
type agents struct {
	parts Parts

	mu    sync.Mutex
	bound map[uint64]binding
	free  *simplelru.LRU[uint64, struct{}]
}

type binding struct {
	terms *terms
	id    string
}

func newAgents(parts Parts) *agents {
	free, _ := simplelru.NewLRU[uint64, struct{}](maxFree, nil) // fails only for a size of 0
	return &agents{parts: parts, bound: map[uint64]binding{}, free: free}
}

// decode reads a stored contract.
func decode(uid uint32, stored graph.Contract) (h api.Held, err error) {
	h = api.Held{UID: uid, Used: stored.Usage}
	if filepath.IsAbs(stored.ID) {
		h.Project = stored.ID
	} else {
		_, err = fmt.Sscan(stored.ID, &h.PID)
	}
	return h, errors.Join(err, json.Unmarshal([]byte(stored.Terms), &h.Contract))
}

// defaultFor gives the default of the nearest project at or above a folder, starting now.
func defaultFor(user *store.User, dir string) (found *policy.Contract) {
	for _, stored := range store.Kept[graph.Contract](user) { // a folder sorts after those above it
		if h, err := decode(user.UID(), stored); err == nil && userfs.Within(h.Project, dir) {
			found = new(h.Contract.At(h.Project, "", time.Now()))
		}
	}
	return found
}

// termsOf gives an agent's terms, or nil. One that `vigil run` did not start gets its project's default at its first event.
func (a *agents) termsOf(caller hook.Caller) *terms {
	a.mu.Lock()
	defer a.mu.Unlock()
	if b, ok := a.bound[caller.Agent]; ok {
		return b.terms
	}
	if _, free := a.free.Get(caller.Agent); free || caller.Cwd == "" {
		return nil
	}
	user := a.parts.Store.User(caller.UID)
	c := defaultFor(user, caller.Cwd)
	if c == nil {
		a.free.Add(caller.Agent, struct{}{})
	} else if err := a.bind(user, caller.Agent, a.pidOf(caller.Agent), *c); err != nil {
		a.parts.Log.Warn("a project's contract is not fully in force", "uid", caller.UID, "contract", c.File, "error", err)
	}
	return a.bound[caller.Agent].terms
}

// start notes that an agent starts under a contract, or with nil under none.
func (a *agents) start(peer api.Peer, c *policy.Contract) error {
	agent := a.parts.Gate.AgentOf(peer.PID)
	a.mu.Lock()
	defer a.mu.Unlock()
	if c == nil {
		a.free.Add(agent, struct{}{})
		return nil
	}
	return a.bind(a.parts.Store.User(peer.UID), agent, peer.PID, *c)
}

// bind puts an agent under a contract. One that cannot be stored holds all the same, until a restart.
func (a *agents) bind(user *store.User, agent uint64, pid int, c policy.Contract) error {
	a.reconcile()
	text, err := json.Marshal(c)
	stored := graph.Contract{ID: procs.UniqueID(pid), Terms: string(text)}
	if err == nil && stored.ID != "" {
		err = user.Keep(stored)
	}
	return errors.Join(err, a.enforce(user, agent, stored, c))
}

// enforce has the hook and the gate hold an agent to a stored contract.
func (a *agents) enforce(user *store.User, agent uint64, stored graph.Contract, c policy.Contract) error {
	t := &terms{contract: c, used: stored.Usage}
	if stored.ID != "" {
		t.save = func(used policy.Usage) {
			_ = user.Keep(graph.Contract{ID: stored.ID, Terms: stored.Terms, Usage: used}) // a failure shows in the store's health
		}
	}
	a.bound[agent] = binding{t, stored.ID}
	if left := time.Until(c.Until); left > 0 {
		time.AfterFunc(left, func() { _ = a.parts.Gate.Bind(agent, c.Bounds(c.Until)) }) // it may have ended
	}
	if bounds := c.Bounds(time.Now()); bounds != nil {
		return a.parts.Gate.Bind(agent, bounds)
	}
	return nil
}

// reconcile drops the contracts of agents that have ended, and puts those that an earlier daemon left in force again.
func (a *agents) reconcile() {
	live := map[string]bool{}
	for _, user := range a.parts.Store.Users() {
		for _, stored := range store.Kept[graph.Contract](user) {
			h, err := decode(user.UID(), stored)
			switch {
			case err != nil || h.Project != "":
			case procs.UniqueID(h.PID) != stored.ID:
				err = user.Keep(graph.Contract{ID: stored.ID})
			default:
				live[stored.ID] = true
				if agent := a.parts.Gate.AgentOf(h.PID); agent != 0 && a.bound[agent].terms == nil {
					err = a.enforce(user, agent, stored, h.Contract)
				}
			}
			if err != nil {
				a.parts.Log.Warn("could not take up a stored contract", "uid", user.UID(), "contract", stored.ID, "error", err)
			}
		}
	}
	// What an agent left running is still under its contract.
	followed, err := a.parts.Processes()
	for _, p := range followed {
		live[a.bound[p.Agent].id] = true
	}
	for agent, b := range a.bound {
		if err == nil && !live[b.id] {
			delete(a.bound, agent)
		}
	}
}

func (a *agents) pidOf(agent uint64) int {
	followed, _ := a.parts.Processes() // with no process, the contract is not stored
	for _, p := range followed {
		if p.Agent == agent && p.Call == 0 {
			return p.PID
		}
	}
	return 0
}
