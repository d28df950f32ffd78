package store

import (
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/graph"
	"vigil/policy"

	"vigil/internal/support/lists"
)

// maxWorkplaces is how many of the folders that agents were started in are remembered.
const maxWorkplaces = 1024

// Projects knows which of a user's sources are one set, and where each set may go.
type Projects struct {
	user *User
	// workplaces has the project of each folder that an agent was started in.
	workplaces *lru.Cache[string, policy.Project]

	// mu guards known, which readers fill while they hold the user's lock for reading.
	mu    sync.Mutex
	known map[policy.Project]*policy.ProjectHosts
}

func newProjects(u *User) *Projects {
	workplaces, _ := lru.New[string, policy.Project](maxWorkplaces) // fails only for a size of 0
	return &Projects{user: u, workplaces: workplaces, known: map[policy.Project]*policy.ProjectHosts{}}
}

// Projects returns the user's projects.
func (u *User) Projects() *Projects { return u.projects }

// Enter notes the project of a folder that a person works in.
func (p *Projects) Enter(folder string, project policy.Project) { p.workplaces.Add(folder, project) }

// Workplace returns what Enter was told of a folder, with that project's hosts. It leaves out approvals for one use,
// which only the project's own secrets can spend.
func (p *Projects) Workplace(folder string) policy.Workplace {
	project, _ := p.workplaces.Get(folder)
	if !project.Exists() {
		return policy.Workplace{}
	}
	p.user.mu.RLock()
	defer p.user.mu.RUnlock()
	if p.user.approvals.passing > 0 {
		return policy.Workplace{Project: project, Hosts: p.gather(project, false)}
	}
	return policy.Workplace{Project: project, Hosts: p.hosts(project)}
}

// Hosts returns where any of a project's secrets may go. The caller must not change them.
func (p *Projects) Hosts(project policy.Project) *policy.ProjectHosts {
	p.user.mu.RLock()
	defer p.user.mu.RUnlock()
	return p.hosts(project)
}

// Roots returns the folder of each project that has a source or an approval, or that a person works in.
func (p *Projects) Roots() (roots []string) {
	for _, project := range p.workplaces.Values() {
		roots = append(roots, project.Root)
	}
	p.user.mu.RLock()
	defer p.user.mu.RUnlock()
	for _, s := range p.user.sources {
		if s.Project.Exists() {
			roots = append(roots, s.Project.Root)
		}
	}
	for _, a := range p.user.approvals.byID {
		roots = append(roots, a.Project.Root)
	}
	return lists.SortedSet(slices.DeleteFunc(roots, func(root string) bool { return root == "" }))
}

// Includes reports whether a source is one of a project's set: it lies there, or has been joined to it.
func (p *Projects) Includes(project policy.Project, sourceID string) bool {
	p.user.mu.RLock()
	defer p.user.mu.RUnlock()
	return p.covers(graph.Approval{Project: project}, sourceID)
}

// Placement returns where a source has been placed.
func (p *Projects) Placement(sourceID string) graph.Placement {
	p.user.mu.RLock()
	defer p.user.mu.RUnlock()
	return p.user.sources[sourceID].Placement
}

// Place changes the placement of a source that has been learned, durably. It touches no disk if nothing changes.
func (p *Projects) Place(sourceID string, change func(*graph.Placement)) error {
	return p.user.change(func(put func(graph.Record)) {
		old, learned := p.user.sources[sourceID]
		source := old
		if change(&source.Placement); learned && source.Placement != old.Placement {
			put(source)
		}
	})
}

// The methods below need the user's lock.

// forget drops what has been worked out, after a change to a source or an approval.
func (p *Projects) forget() { clear(p.known) }

// hostsOfSource returns the hosts of the project that a source lies in, and of those that it has been joined to, or nil.
func (p *Projects) hostsOfSource(s graph.Source) (hosts *policy.ProjectHosts) {
	if s.Project.Exists() {
		hosts = p.hosts(s.Project)
	}
	for a := range p.user.approvals.of(s.ID) {
		if a.Joins {
			hosts = hosts.With(p.hosts(a.Project))
		}
	}
	return hosts
}

func (p *Projects) hosts(project policy.Project) *policy.ProjectHosts {
	if p.user.approvals.passing > 0 { // one may have run out a moment ago
		return p.gather(project, true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known[project] == nil {
		p.known[project] = p.gather(project, true)
	}
	return p.known[project]
}

func (p *Projects) gather(project policy.Project, withSingleUse bool) *policy.ProjectHosts {
	var hosts policy.ProjectHosts
	for _, s := range p.user.sources {
		if s.Project.Is(project) && s.Tracking == graph.Untracked && !s.Gone {
			addHomes(&hosts, s)
		}
	}
	for _, a := range p.user.approvals.byID {
		switch {
		case !a.Project.Is(project) || !p.user.approvals.inForce(a) || a.Once && !withSingleUse:
		case a.Joins:
			for _, id := range a.Sources {
				addHomes(&hosts, p.user.sources[id])
			}
		default:
			hosts.Approved = append(hosts.Approved, a.Host)
		}
	}
	return &policy.ProjectHosts{Homes: lists.SortedSet(hosts.Homes), Named: lists.SortedSet(hosts.Named), Approved: lists.SortedSet(hosts.Approved)}
}

// addHomes gives a project the homes of a source. A key that an agent wrote gives none, nor do the hosts beside it.
func addHomes(hosts *policy.ProjectHosts, s graph.Source) {
	hasPersonsSecret := false
	for _, secret := range s.Secrets {
		if !secret.ByAgent {
			hosts.Homes, hasPersonsSecret = append(hosts.Homes, secret.Homes...), true
		}
	}
	if hasPersonsSecret {
		hosts.Named = append(hosts.Named, s.Named...)
	}
}

// covers reports whether an approval is for a source: by its id, or for a project that it belongs to.
func (p *Projects) covers(a graph.Approval, sourceID string) bool {
	if slices.Contains(a.Sources, sourceID) || a.Project.Is(p.user.sources[sourceID].Project) {
		return true
	}
	for joining := range p.user.approvals.of(sourceID) {
		if joining.Joins && joining.Project.Is(a.Project) {
			return true
		}
	}
	return false
}
