package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base32"
	"slices"
	"strings"
	"time"

	"vigil/graph"
	"vigil/policy"
)

const (
	// recentDecisions is how many of each user's stay in the working set.
	recentDecisions = 256
	// followBuffer is how far a follower may fall behind.
	followBuffer = 1024
	// readLimit is how long a person waits for older decisions, and catchUpLimit
	// the part of that spent on writes that are still on their way.
	readLimit, catchUpLimit = 5 * time.Second, time.Second
)

// newID draws eight characters of Crockford's base 32, which has no look-alikes.
func newID() string {
	var random [5]byte
	rand.Read(random[:])
	return base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").EncodeToString(random[:])
}

// canonicalID forgives the ways in which a person mistypes an id.
func canonicalID(typed string) string {
	return strings.NewReplacer("o", "0", "i", "1", "l", "1").Replace(strings.ToLower(strings.TrimSpace(typed)))
}

// Decide masks a decision, and gives it its ID, UID, Seq and Time, and a stop its Advice.
// It can be read back at once, and is written behind.
func (u *User) Decide(d graph.Decision) graph.Decision {
	d = graph.Masker(u.Mask).Decision(d)
	d.ID, d.UID, d.Summary = newID(), u.uid, clip(d.Summary)
	if d.Advice == "" && d.Verdict != "" && d.Verdict != policy.Allow {
		d.Advice = policy.Advice(d.ID, d.Ruling, d.To)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.decided++
	d.Seq, d.Time = u.decided, u.store.now()
	u.recent = append(u.recent[max(0, len(u.recent)+1-recentDecisions):], d)
	u.store.record(graph.Entry{UID: u.uid, Record: d})
	u.store.publish(d)
	return d
}

// Decisions returns the newest limit decisions that viewer may see, oldest first
// and without their networks. Root sees every user's, and a limit of 0 means all.
// If the graph cannot be read, the recent ones come with the error.
func (m *Store) Decisions(ctx context.Context, viewer uint32, limit int) (all []graph.Decision, err error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	if err = m.awaitNumbers(ctx); err != nil {
		cancel() // what follows is not to wait again
	}
	users := m.visibleTo(viewer)
	for _, u := range users {
		some, failure := u.Decisions(ctx, limit)
		all, err = append(all, some...), cmp.Or(err, failure)
	}
	if len(users) > 1 {
		slices.SortStableFunc(all, func(a, b graph.Decision) int { return a.Time.Compare(b.Time) })
	}
	if limit > 0 {
		all = all[max(0, len(all)-limit):]
	}
	return all, err
}

// Decisions is Store.Decisions for this user alone, but may return more than limit.
func (u *User) Decisions(ctx context.Context, limit int) ([]graph.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	unnumbered := u.store.awaitNumbers(ctx)
	u.mu.RLock()
	list, last := slices.Clone(u.recent), u.decided-int64(len(u.recent))
	if limit <= 0 {
		limit = int(u.decided)
	}
	u.mu.RUnlock()
	for i := range list {
		list[i].Network = policy.Network{}
	}
	if last > 0 && len(list) < limit && len(list) == recentDecisions {
		u.store.CatchUp(ctx)
	}
	// The log has gaps where history was dropped, so one stretch may not be enough.
	for stretch := int64(limit - len(list)); last > 0 && len(list) < limit; stretch *= 2 {
		older, err := u.store.graph.Decisions(ctx, u.uid, last-stretch+1, last)
		if err != nil {
			return list, err
		}
		list, last = append(older, list...), last-stretch
	}
	return list, unnumbered
}

// awaitNumbers waits, after a start, until it is known how many decisions are stored.
func (m *Store) awaitNumbers(ctx context.Context) error {
	select {
	case <-m.numbered:
		return nil
	default:
	}
	if err := m.graph.Started(ctx); err != nil {
		return cmp.Or(m.Health().Down, err)
	}
	select {
	case <-m.numbered:
		return nil
	case <-ctx.Done():
		return cmp.Or(m.Health().Down, ctx.Err())
	}
}

// Decision returns one decision with its network. The error wraps
// graph.ErrNotFound if there is none that viewer may see.
func (m *Store) Decision(ctx context.Context, viewer uint32, id string) (graph.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	id = canonicalID(id)
	for _, u := range m.visibleTo(viewer) {
		u.mu.RLock()
		recent := u.recent // only ever appended to
		u.mu.RUnlock()
		if i := slices.IndexFunc(recent, func(d graph.Decision) bool { return d.ID == id }); i >= 0 {
			return m.withEarlierSteps(ctx, recent[i]), nil
		}
	}
	m.CatchUp(ctx)
	d, err := m.graph.Decision(ctx, viewer, id)
	return m.withEarlierSteps(ctx, d), err
}

// Follow delivers each new decision that viewer may see, without its network. The
// channel is closed when ctx ends, or early if the receiver falls far behind.
func (m *Store) Follow(ctx context.Context, viewer uint32) <-chan graph.Decision {
	follower := make(chan graph.Decision, followBuffer)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followers[follower] = viewer
	context.AfterFunc(ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unfollow(follower)
	})
	return follower
}

func (m *Store) unfollow(follower chan graph.Decision) {
	if _, following := m.followers[follower]; following {
		delete(m.followers, follower)
		close(follower)
	}
}

func (m *Store) publish(d graph.Decision) {
	d.Network = policy.Network{}
	m.mu.Lock()
	defer m.mu.Unlock()
	for follower, viewer := range m.followers {
		if graph.Sees(viewer, d.UID) {
			select {
			case follower <- d:
			default:
				m.unfollow(follower)
			}
		}
	}
}
