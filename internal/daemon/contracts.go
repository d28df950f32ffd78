package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/prometheus/procfs"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/store"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// maxFree is how many agents are remembered to have started with no contract. One that is
// forgotten gets its project's default, if there is one by then.
const maxFree = 1024

// contracts are those of the running agents. Each is also a durable fact, under an id
// that names the agent's process, as a project's default is under its folder.
type contracts struct {
	mu    sync.Mutex
	bound map[uint64]binding
	free  *simplelru.LRU[uint64, struct{}]
}

type binding struct {
	*hook.Terms
	id string
}

func (d *daemon) contractsPart() part {
	d.contracts.bound = map[uint64]binding{}
	d.contracts.free, _ = simplelru.NewLRU[uint64, struct{}](maxFree, nil) // fails only for a size of 0
	d.reviewContracts()
	return part{routes: []api.Route{
		api.Begin.Route(api.Self, d.begin),
		api.SetContract.Route(api.Person, d.setContract),
		api.Contracts.Route(api.Anyone, d.listContracts),
	}}
}

// processID names a process for as long as it lives, and no other after it.
func processID(pid int) string {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return ""
	}
	stat, err := proc.Stat()
	if err != nil {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the start time must do
	return fmt.Sprintf("%d %d %s", pid, stat.Starttime, strings.TrimSpace(string(boot)))
}

// held decodes a stored contract.
func held(uid uint32, fact graph.Contract) (h api.Held, err error) {
	h = api.Held{UID: uid, Used: fact.Usage}
	if filepath.IsAbs(fact.ID) {
		h.Project = fact.ID
	} else {
		_, err = fmt.Sscan(fact.ID, &h.PID)
	}
	return h, errors.Join(err, json.Unmarshal([]byte(fact.Terms), &h.Contract))
}

// reviewContracts drops the contracts of agents that have ended, and puts those that an
// earlier daemon left in force again.
func (d *daemon) reviewContracts() {
	live := map[string]bool{}
	for _, user := range d.memory.Users() {
		for _, fact := range store.Kept[graph.Contract](user) {
			h, err := held(user.UID(), fact)
			switch {
			case err != nil || h.Project != "":
			case processID(h.PID) != fact.ID:
				err = user.Keep(graph.Contract{ID: fact.ID})
			default:
				live[fact.ID] = true
				if agent := d.guard.AgentOf(h.PID); agent != 0 && d.contracts.bound[agent].Terms == nil {
					err = d.enforce(user, agent, fact, h.Contract)
				}
			}
			if err != nil {
				d.Log.Warn("could not take up a stored contract", "uid", user.UID(), "contract", fact.ID, "error", err)
			}
		}
	}
	// What an agent left running is still under its contract.
	followed, err := d.sensor.Processes()
	for _, p := range followed {
		live[d.contracts.bound[p.Agent].id] = true
	}
	for agent, b := range d.contracts.bound {
		if err == nil && !live[b.id] {
			delete(d.contracts.bound, agent)
		}
	}
}

// enforce has the hook and the gate hold an agent to a stored contract.
func (d *daemon) enforce(user *store.User, agent uint64, fact graph.Contract, c policy.Contract) error {
	d.contracts.bound[agent] = binding{hook.NewTerms(c, fact.Usage, func(used policy.Usage) {
		if fact.ID != "" {
			_ = user.Keep(graph.Contract{ID: fact.ID, Terms: fact.Terms, Usage: used}) // a failure shows in the memory's health
		}
	}), fact.ID}
	if left := time.Until(c.Until); left > 0 {
		time.AfterFunc(left, func() { _ = d.guard.Bind(agent, c.Bounds(c.Until)) }) // it may have ended
	}
	if bounds := c.Bounds(time.Now()); bounds != nil {
		return d.guard.Bind(agent, bounds)
	}
	return nil
}

// bind puts an agent under a contract. One that cannot be stored holds all the same, until a restart.
func (d *daemon) bind(uid uint32, agent uint64, pid int, c policy.Contract) error {
	d.reviewContracts()
	terms, err := json.Marshal(c)
	fact, user := graph.Contract{ID: processID(pid), Terms: string(terms)}, d.memory.User(uid)
	if err == nil && fact.ID != "" {
		err = user.Keep(fact)
	}
	return errors.Join(err, d.enforce(user, agent, fact, c))
}

// defaultFor gives the default of the nearest project at or above a folder, starting now.
func (d *daemon) defaultFor(uid uint32, dir string) (found *policy.Contract) {
	for _, fact := range store.Kept[graph.Contract](d.memory.User(uid)) { // a folder sorts after those above it
		if h, err := held(uid, fact); err == nil && userfs.Within(h.Project, dir) {
			found = new(h.Contract.At(h.Project, "", time.Now()))
		}
	}
	return found
}

// terms gives the hook an agent's contract. One that `vigil run` did not start gets its
// project's default at its first event.
func (d *daemon) terms(caller hook.Caller) *hook.Terms {
	d.contracts.mu.Lock()
	defer d.contracts.mu.Unlock()
	if b, ok := d.contracts.bound[caller.Agent]; ok {
		return b.Terms
	}
	if _, free := d.contracts.free.Get(caller.Agent); free {
		return nil
	}
	switch c := d.defaultFor(caller.UID, caller.Cwd); {
	case c == nil && caller.Agent != 0 && caller.Cwd != "":
		d.contracts.free.Add(caller.Agent, struct{}{})
	case c == nil:
	case caller.Agent == 0:
		return hook.NewTerms(*c, policy.Usage{}, nil)
	default:
		if err := d.bind(caller.UID, caller.Agent, d.pidOf(caller.Agent), *c); err != nil {
			d.Log.Warn("a project's contract is not fully in force", "uid", caller.UID, "contract", c.File, "error", err)
		}
	}
	return d.contracts.bound[caller.Agent].Terms
}

func (d *daemon) pidOf(agent uint64) int {
	followed, _ := d.sensor.Processes() // with no process, the contract is not stored
	for _, p := range followed {
		if p.Agent == agent && p.Call == 0 {
			return p.PID
		}
	}
	return 0
}

// readContract checks a contract, and gives its paths their real names.
func readContract(uid uint32, f api.ContractFile) (policy.Contract, error) {
	if !filepath.IsAbs(f.Dir) || !filepath.IsAbs(f.Home) {
		return policy.Contract{}, errors.New("a contract needs the absolute paths of the working folder and of $HOME")
	}
	c, err := config.ParseContract(f.File, f.Text)
	if err != nil {
		return c, err
	}
	if c = c.At(f.Dir, f.Home, time.Now()); c.Expired(time.Now()) {
		return c, fmt.Errorf("%s expired at %s", f.File, c.Expires)
	}
	user := userfs.New(uid)
	for _, files := range [][]string{c.Read, c.Write} {
		for i, file := range files {
			files[i] = hook.Resolve(user, file)
		}
	}
	return c, nil
}

func (d *daemon) begin(ctx context.Context, peer api.Peer, b api.Beginning) (api.Begun, error) {
	begun, nested := api.Begun{Observing: d.Observe}, d.guard.UnderAgent(peer.PID)
	switch {
	case b.File != "" && nested:
		return begun, errors.New("only a person can set a contract, from their own terminal; this process is under an agent")
	case b.File != "":
		c, err := readContract(peer.UID, b.ContractFile)
		if err != nil {
			return begun, err
		}
		begun.Contract = &c
	case !nested:
		begun.Contract = d.defaultFor(peer.UID, hook.Resolve(userfs.New(peer.UID), b.Dir))
	}
	if _, err := d.enrol(ctx, peer, api.Enrolment{AsCall: b.AsCall, Cwd: b.Dir}); err != nil || nested {
		return begun, err
	}
	agent := d.guard.AgentOf(peer.PID)
	d.contracts.mu.Lock()
	defer d.contracts.mu.Unlock()
	if begun.Contract == nil {
		d.contracts.free.Add(agent, struct{}{})
		return begun, nil
	}
	return begun, d.bind(peer.UID, agent, peer.PID, *begun.Contract)
}

func (d *daemon) setContract(_ context.Context, peer api.Peer, f api.ContractFile) (api.None, error) {
	user := d.memory.User(peer.UID)
	f.Dir = hook.Resolve(userfs.New(peer.UID), f.Dir)
	if f.File == "" {
		for _, fact := range store.Kept[graph.Contract](user) {
			if fact.ID == f.Dir && filepath.IsAbs(f.Dir) {
				return api.None{}, user.Keep(graph.Contract{ID: f.Dir})
			}
		}
		return api.None{}, fmt.Errorf("%s has no default contract; `vigil contract list` shows those that there are", f.Dir)
	}
	c, err := readContract(peer.UID, f)
	if err != nil {
		return api.None{}, err
	}
	c.Until = time.Time{} // it runs from each agent's start
	terms, err := json.Marshal(c)
	if err != nil {
		return api.None{}, err
	}
	return api.None{}, user.Keep(graph.Contract{ID: f.Dir, Terms: string(terms)})
}

func (d *daemon) listContracts(_ context.Context, peer api.Peer, _ api.None) (all []api.Held, _ error) {
	for _, uid := range d.ownedBy(peer) {
		for _, fact := range store.Kept[graph.Contract](d.memory.User(uid)) {
			if h, err := held(uid, fact); err == nil && (h.Project != "" || processID(h.PID) == fact.ID) {
				all = append(all, h)
			}
		}
	}
	return all, nil
}
