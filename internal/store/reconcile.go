package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"vigil/graph"

	"vigil/internal/support/wake"
)

// reconcile makes a server that has just come up agree with the working set. It
// may have lost writes to a torn journal or a failover, or be empty. Only the
// writer calls it, so nothing is written meanwhile.
func (m *Store) reconcile(ctx context.Context) error {
	if err := m.claimKey(ctx); err != nil {
		return err
	}
	stored, err := m.graph.Facts(ctx)
	if err != nil {
		return fmt.Errorf("loading the working set: %w", err)
	}
	select {
	case <-m.numbered:
	default:
		for uid, seq := range stored.Decided {
			m.User(uid).renumber(seq)
		}
		close(m.numbered)
	}

	theirs := map[*User]map[slot]graph.Record{}
	for _, e := range stored.Entries {
		u := m.User(e.UID)
		if theirs[u] == nil {
			theirs[u] = map[slot]graph.Record{}
		}
		theirs[u][slotOf(e)] = e.Record
	}
	stale := m.partial
	for _, u := range m.Users() {
		changed, err := u.reconcile(theirs[u], m.partial)
		if err != nil {
			return fmt.Errorf("loading the working set: %w", err)
		}
		if changed {
			stale = true
			defer wake.Up(m.lapsed)
		}
		u.lapse()
	}
	if !stale {
		return nil
	}
	if err := m.rewriteMirror(); err != nil {
		return err
	}
	m.partial = false
	return nil
}

func (m *Store) claimKey(ctx context.Context) error {
	if m.dir == "" {
		return nil
	}
	if m.team != nil {
		if same, err := m.graph.ClaimTeam(ctx, m.key.check()); err != nil {
			return err
		} else if !same {
			return errors.New("the team on this graph has another key: copy team.key from one of its boxes")
		}
	}
	same, err := m.graph.ClaimKey(ctx, m.key.check())
	if err == nil && !same {
		err = m.wrongKey()
	}
	return err
}

// reconcile settles each difference between the user's facts and the graph's, and
// reports whether the user's changed. They are right, unless they are partial for
// want of a sound mirror. No fingerprint is dropped, whichever side lacks it.
func (u *User) reconcile(theirs map[slot]graph.Record, partial bool) (changed bool, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	w := u.store.writer
	send := func(fact graph.Record) { w.stage(graph.Entry{UID: u.uid, Record: fact}) }
	adopt := func(fact graph.Record) { changed, err = true, errors.Join(err, u.restore(fact)) }

	for at, ours := range u.facts() {
		their, stored := theirs[at]
		delete(theirs, at)
		if v, ok := their.(graph.Value); ok { // its reader is history, of which the mirror hears nothing
			mine := u.values[v.ID]
			if !u.reread[v.ID] && v.Reader != "" && !w.waits(at) {
				mine.Reader = v.Reader
			}
			v.Reader = mine.Reader
			u.values[v.ID], ours, their = mine, mine, v
		}
		switch approval, approves := ours.(graph.Approval); {
		case w.waits(at), stored && graph.Same(ours, their):
		case partial && stored:
			adopt(their)
		case partial && approves: // it may have been revoked in the part that is missing
			adopt(graph.DroppedApproval{ID: approval.ID})
		default:
			send(ours)
		}
	}
	for at, their := range theirs {
		switch undo := withdrawal(their); {
		case w.waits(at):
		case partial:
			adopt(their)
		case undo != nil:
			send(undo)
		case at.kind == valueKind || at.kind == sourceKind:
			adopt(their)
		}
	}
	return changed, err
}

func withdrawal(fact graph.Record) graph.Record {
	switch r := fact.(type) {
	case graph.File:
		return graph.DroppedFile{ID: r.ID}
	case graph.Approval:
		return graph.DroppedApproval{ID: r.ID}
	}
	return nil
}

// facts returns all of the user's. The caller holds the lock.
func (u *User) facts() map[slot]graph.Record {
	all := make(map[slot]graph.Record, len(u.sources)+len(u.values)+len(u.files))
	gatherFacts(all, u.uid, u.sources)
	gatherFacts(all, u.uid, u.values)
	gatherFacts(all, u.uid, u.files)
	gatherFacts(all, u.uid, u.approvals.byID)
	gatherFacts(all, u.uid, u.kept)
	return all
}

func gatherFacts[K comparable, T graph.Record](into map[slot]graph.Record, uid uint32, facts map[K]T) {
	for _, fact := range facts {
		into[slotOf(graph.Entry{UID: uid, Record: fact})] = fact
	}
}

// renumber puts the decisions made so far, of which none is written yet, after
// those that the graph has.
func (u *User) renumber(stored int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.decided, u.recent = u.decided+stored, slices.Clone(u.recent)
	for i := range u.recent {
		u.recent[i].Seq += stored
	}
	u.store.writer.renumber(u.uid, stored)
}
