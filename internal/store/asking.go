package store

import (
	"slices"

	"vigil/graph"
	"vigil/internal/net/hosts"
	"vigil/policy"
)

// Conclude replaces the verdict, reason and question of a decision that Decide returned, and returns it with new advice.
// Followers are given it again.
func Conclude(u *User, d graph.Decision) graph.Decision {
	d.Advice = policy.Advice(d.ID, d.Ruling, d.To)
	u.mu.Lock()
	defer u.mu.Unlock()
	if i := slices.IndexFunc(u.recent, func(old graph.Decision) bool { return old.ID == d.ID }); i >= 0 {
		u.recent = slices.Clone(u.recent) // readers keep the old list without the lock
		d.Seq = u.recent[i].Seq
		u.recent[i] = d
	}
	u.store.record(graph.Entry{UID: u.uid, Record: graph.Conclusion{
		Decision: d.ID, Verdict: d.Verdict, Reason: d.Reason, Advice: d.Advice, Asked: d.Asked,
	}})
	u.store.publish(d)
	return d
}

// Blocks are one user's lasting blocks.
type Blocks struct{ User *User }

// All returns them, by id.
func (b Blocks) All() []graph.Block { return Kept[graph.Block](b.User) }

// Covering returns a block that holds for a host in a project.
func (b Blocks) Covering(project policy.Project, host string) (graph.Block, bool) {
	for _, block := range b.All() {
		holdsHere := !block.Project.Exists() || block.Project.Is(project)
		if holdsHere && (block.Host == host || hosts.Match("*."+block.Host, host)) {
			return block, true
		}
	}
	return graph.Block{}, false
}

// Add puts a block in force, durably, and returns it with its ID and Time. If an earlier one covers it, it returns that.
func (b Blocks) Add(block graph.Block) (graph.Block, error) {
	if earlier, ok := b.Covering(block.Project, block.Host); ok {
		return earlier, nil
	}
	block.ID, block.Time = newID(), b.User.store.now()
	return block, b.User.Keep(block)
}

// Remove withdraws, durably, the blocks that have this id, decision or host, and returns them.
func (b Blocks) Remove(name string) (removed []graph.Block, _ error) {
	for _, block := range b.All() {
		if id := canonicalID(name); block.ID == id || block.Decision == id || block.Host == hosts.Normal(name) {
			if err := b.User.Keep(graph.Block{ID: block.ID}); err != nil {
				return removed, err
			}
			removed = append(removed, block)
		}
	}
	return removed, nil
}
