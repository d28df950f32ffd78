package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"vigil/graph"
	"vigil/policy"

	"vigil/internal/support/wake"
)

// shareLimit is how long one exchange with the team may take.
const shareLimit = time.Minute

// sharer exchanges fingerprints with each member's other boxes, from one
// goroutine that sleeps until this box or another has learned something.
type sharer struct {
	store *Store
	heard map[string]int64 // by member, the Seq read up to on the present server
}

func (m *Store) share(ctx context.Context) {
	s, epoch := sharer{m, map[string]int64{}}, m.graph.Epoch()
	for pause := retryPause; ctx.Err() == nil; {
		var again <-chan time.Time
		err := s.exchange(ctx)
		if m.unshared.Store(&err); err != nil {
			again, pause = time.After(pause), min(2*pause, longestRetryPause)
		} else {
			pause = retryPause
		}
		select {
		case <-epoch: // after a failover, counts may have gone back and shares be missing
			epoch = m.graph.Epoch()
			clear(s.heard)
		case <-m.graph.Announced():
		case <-m.learned:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (s sharer) exchange(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, shareLimit)
	defer cancel()
	if len(s.heard) == 0 {
		if err := s.store.claimKey(ctx); err != nil {
			return err
		}
	}
	members, err := s.store.graph.Members(ctx)
	if err != nil {
		return err
	}
	latest := map[string]int64{}
	for _, member := range members {
		if uid, local := s.store.team.Local(member.Name); local {
			latest[s.store.User(uid).member] = member.Seq
		}
	}
	for _, u := range s.store.Users() {
		if seq, begun := s.heard[u.member]; !begun || seq != latest[u.member] {
			err = cmp.Or(err, s.receive(ctx, u))
		}
		err = cmp.Or(err, s.publish(ctx, u))
	}
	return err
}

// receive takes in what other boxes have shared. The first time on a server, it also
// finds which of this box's shares the server lacks.
func (s sharer) receive(ctx context.Context, u *User) error {
	after, begun := s.heard[u.member]
	shares, next, err := s.store.graph.Shares(ctx, u.member, after)
	if err != nil {
		return err
	}
	told := map[string]graph.Share{}
	unsynced := u.change(func(put func(graph.Record)) {
		for _, share := range shares {
			if share.Box == s.store.team.Graph.Box {
				told[share.ID] = share
			} else if err := u.takeShare(share, put); err != nil {
				s.store.log.Warn("ignored a fingerprint from another box", "box", share.Box, "cause", err)
			}
		}
		if begun {
			return
		}
		for id := range u.values {
			if share, ours := u.shareOf(id); ours && !graph.Same(share, told[id]) {
				u.unshared[id] = true
			}
		}
	})
	s.heard[u.member] = next
	return unsynced
}

// takeShare makes a value known as one seen in output is: it has a source of its
// own, which counts only while no file or variable of this box holds the value.
func (u *User) takeShare(share graph.Share, put func(graph.Record)) error {
	source := graph.Source{
		ID: policy.SourceOutput.ID(share.ID + boxMark + share.Box), Label: share.Label, Named: share.Named,
		Secrets: []policy.Secret{{ID: share.ID, Name: share.Name, Homes: share.Homes}},
	}
	v, known := u.values[share.ID]
	if !known {
		v = graph.Value{ID: share.ID, Print: share.Print, Sources: []string{source.ID}}
		if err := u.addPrint(v); err != nil {
			return err
		}
		put(v)
	}
	if slices.Contains(v.Sources, source.ID) && !sameSource(source, u.sources[source.ID]) {
		put(source)
	}
	return nil
}

// boxMark is in the id of a source that another box shared.
const boxMark = "@"

func isShared(s policy.Source) bool {
	return s.Kind() == policy.SourceOutput && strings.Contains(s.ID, boxMark)
}

// shareOf describes a value for other boxes, unless it came from one. The caller
// holds the lock. Approvals are left out: they hold only where they were given.
func (u *User) shareOf(id string) (graph.Share, bool) {
	v, team := u.values[id], u.store.team
	whole := u.wholeOf(id)
	sources := slices.DeleteFunc(u.governing(whole, u.values[whole].Sources), isShared)
	if len(sources) == 0 {
		return graph.Share{}, false
	}
	share := graph.Share{Box: team.Graph.Box, ID: id, Print: v.Print, Label: sources[0].Label + " on " + team.Host}
	if secret := u.secret(sources[0].ID, whole); secret != nil {
		share.Name, share.Homes, share.Named = secret.Name, secret.Homes, sources[0].Named
	}
	return share, true
}

func (s sharer) publish(ctx context.Context, u *User) error {
	u.mu.Lock()
	unshared := u.unshared
	u.unshared = map[string]bool{}
	var shares []graph.Share
	for id := range unshared {
		if share, ours := u.shareOf(id); ours {
			shares = append(shares, share)
		}
	}
	u.mu.Unlock()
	err := s.store.graph.Share(ctx, u.member, shares)
	if err != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		maps.Copy(u.unshared, unshared)
	}
	return err
}

// noteLearned queues for the team the values that a new fact is about. The caller holds the lock.
func (u *User) noteLearned(fact graph.Record) {
	switch r := fact.(type) {
	case graph.Value:
		u.unshared[r.ID] = true
	case graph.Source:
		for _, secret := range r.Secrets {
			u.unshared[secret.ID] = true
		}
	default:
		return
	}
	wake.Up(u.store.learned)
}

// sharingError says why the last exchange with the team failed, unless it is the
// outage that Health reports anyway.
func (m *Store) sharingError() error {
	if err := m.unshared.Load(); err != nil && !errors.Is(*err, graph.ErrDown) {
		return *err
	}
	return nil
}
