package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"time"

	"vigil/internal/support/userfs"
	"vigil/policy"
)

const (
	// batch is how many files are looked at between two writes to the graph.
	batch = 512
	// samples and sampleSize say how a file is told from one that was rewritten whole.
	samples, sampleSize = 16, 16
)

// Writer is an exposed call that writes a file.
type Writer struct {
	Call  string
	Paths []policy.Path
	// Exempt is set if the process is a keeper or a compiler.
	Exempt bool
}

// derivation is one way from a source into a file.
type derivation struct {
	source  string
	hop     string // the last step before the file, in the graph
	carries bool   // the source's fingerprint is in the file, or may be
	carried bool   // the writer carried it
	exempt  bool   // it counts only if the fingerprint is there
	direct  bool   // the file is the source
}

// counts is false of a derivation that waits for a fingerprint to be found.
func (d derivation) counts() bool { return d.carries || !d.exempt }

// mark is what is known of one inode: that it is derived, that an agent wrote
// it, or both.
type mark struct {
	key    string
	ref    Ref
	handle userfs.Handle // empty until the file has been found
	watch  watch

	derived []derivation
	// authored stands in for the kernel's flag, once that is cleared or lost.
	authored bool

	calls   []string // that wrote it since it was last settled
	version int      // counts changes, so that a slow look can tell it is out of date
	live    bool     // an exposed call may still have it open for writing
	judged  stamp
	sample  sample
	looked  time.Time
	saved   bool

	// past is what it was derived from up to the ctime pastUntil, for reads that
	// are judged late.
	past      []derivation
	pastUntil int64
	deleted   bool
}

// markFor returns the mark of an inode, making it if need be. The caller holds state.
func (a *account) markFor(ref Ref) *mark {
	m := a.marks[ref.ID]
	if m == nil {
		m = &mark{key: fmt.Sprintf("file:%016x", rand.Uint64())}
		a.marks[ref.ID] = m
	}
	m.ref, m.deleted = ref, false
	m.version++
	delete(a.clean, ref.ID)
	return m
}

// Wrote notes that an exposed call has written a file. It does no I/O, and Read
// knows the file as soon as it returns.
func (l *Ledger) Wrote(_ context.Context, ref Ref, w Writer) {
	if len(w.Paths) == 0 {
		return
	}
	a := l.account(ref.UID)
	a.state.Lock()
	defer a.state.Unlock()
	m := a.markFor(ref)
	for _, p := range w.Paths {
		m.derived = merge(m.derived, derivation{source: p.Source.ID, hop: a.mem.RecordWay(p), carried: p.Carries, exempt: w.Exempt})
	}
	if !slices.Contains(m.calls, w.Call) {
		m.calls = append(m.calls, w.Call)
	}
	m.live, m.judged, m.looked = true, stamp{}, time.Now()
	m.watch.set(l, ref.ID)
	a.unsure[m] = true
	l.wake()
}

// merge returns a new list with one derivation for each source.
func merge(list []derivation, d derivation) []derivation {
	i := slices.IndexFunc(list, func(other derivation) bool { return other.source == d.source })
	if i < 0 {
		return append(slices.Clip(list), d)
	}
	list = slices.Clone(list)
	old := &list[i]
	old.carries, old.carried, old.exempt = old.carries || d.carries, old.carried || d.carried, old.exempt && d.exempt
	return list
}

// Rewritten notes that a clean call has truncated or re-created a file. The mark
// stays if an exposed call may still be writing to it.
func (l *Ledger) Rewritten(ref Ref) {
	a := l.account(ref.UID)
	a.state.Lock()
	defer a.state.Unlock()
	if m := a.marks[ref.ID]; m != nil && !m.live {
		m.authored = m.authored && a.isProgram(m.ref.Path) // the kernel's flag is set again
		a.lift(m, ref.Ctime-1)
	}
}

// lift ends a file's being derived, for versions after the given ctime. The
// caller holds state.
func (a *account) lift(m *mark, after int64) {
	if m.derived != nil {
		m.past, m.pastUntil = m.derived, after
	}
	m.derived, m.calls, m.live, m.looked = nil, nil, false, time.Now()
	m.version++
	m.watch.set(a.Ledger, ID{})
	delete(a.unsure, m)
	a.save(m)
}

// bury leaves word of what an inode held. The caller holds state.
func (a *account) bury(id ID, held []derivation, ctime int64) {
	if held == nil {
		remember(a.clean, id, stamp{ctime: ctime})
		return
	}
	m := a.marks[id]
	if m == nil {
		m = a.markFor(Ref{ID: id})
	}
	m.past, m.pastUntil, m.looked = held, time.Now().UnixNano(), time.Now()
	m.watch.set(a.Ledger, id)
}

// save queues a mark for the graph, or for deletion from it. The caller holds state.
func (a *account) save(m *mark) {
	switch {
	case m.derived != nil || m.authored:
		a.unsaved[m.key], m.saved = m, true
	case m.saved:
		a.unsaved[m.key], m.saved = nil, false
	}
}

// Settle judges the files that a call has written, and makes the result durable.
// What it has no time for is left to Run.
func (l *Ledger) Settle(ctx context.Context, call string) error {
	var errs []error
	for _, a := range l.all() {
		a.judgeTouched(ctx)
		errs = append(errs, a.settle(ctx, func(m *mark) bool { return m.calls == nil || slices.Contains(m.calls, call) }))
	}
	return errors.Join(errs...)
}

func (a *account) settle(ctx context.Context, due func(*mark) bool) error {
	var first, last []*mark
	a.state.Lock()
	for m := range a.unsure {
		switch {
		case !due(m):
		case slices.ContainsFunc(m.derived, derivation.counts):
			first = append(first, m)
		default:
			last = append(last, m)
		}
	}
	a.state.Unlock()
	for marks := range slices.Chunk(append(first, last...), batch) {
		for _, m := range marks {
			if ctx.Err() == nil {
				a.check(m)
			}
		}
		if err := cmp.Or(a.flush(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return a.flush(ctx)
}

func (a *account) snapshot(m *mark) mark {
	a.state.Lock()
	defer a.state.Unlock()
	return *m
}

// check finds a marked file and looks at it.
func (a *account) check(m *mark) {
	was := a.snapshot(m)
	f, err := a.find(was.ref, was.handle)
	if err == nil {
		defer f.Close()
		a.look(m, f)
		return
	}
	a.state.Lock()
	defer a.state.Unlock()
	if m.version != was.version {
		return
	}
	if errors.Is(err, userfs.ErrGone) {
		m.authored, m.deleted = false, true
		a.lift(m, time.Now().UnixNano())
		if slices.ContainsFunc(was.derived, derivation.counts) {
			m.watch.set(a.Ledger, m.ref.ID) // until the next sweep, for reads that are judged late
		}
		return
	}
	// It may have moved out of sight. The kernel goes on watching it.
	delete(a.unsure, m)
	m.live, m.calls, m.looked = false, nil, time.Now()
	if m.saved || !a.passing(m) && slices.ContainsFunc(m.derived, derivation.counts) {
		a.save(m)
	}
}

func (a *account) passing(m *mark) bool { return userfs.Matches(a.rules.Load().Transient, m.ref.Path) }

// finding is what a look at a marked file has shown.
type finding struct {
	derived  []derivation
	authored bool
	busy     bool
	sample   sample
	judged   stamp
}

// look judges a marked file by its content, and returns what it is derived from.
func (a *account) look(m *mark, f *file) []derivation {
	was := a.snapshot(m)
	found := a.assess(was, f)
	a.state.Lock()
	defer a.state.Unlock()
	if m.version == was.version {
		a.enter(m, f, found)
	} else if m.live { // written again meanwhile
		for _, d := range m.derived {
			if d.counts() {
				found.derived = merge(found.derived, d)
			}
		}
	}
	return found.derived
}

func (a *account) assess(m mark, f *file) finding {
	found := finding{derived: m.derived, authored: m.authored, busy: m.live && f.Busy(), sample: m.sample, judged: stampOf(f)}
	// A file that was never found has no handle, but it was born before it was written.
	reused := m.handle != "" && m.handle != f.handle || m.handle == "" && m.ref.Ctime != 0 && f.Info.Btime > m.ref.Ctime
	switch {
	case reused && !m.live:
		found.derived, found.authored = nil, false
	case m.derived != nil && !m.judged.covers(f.Info.Ctime):
		// With the kernel's flag cleared, a change that does not set it is a person's.
		replaced := !m.live && !f.written && m.sample.isGone(f)
		found.derived = a.scan(f, m.derived, replaced || userfs.Matches(a.rules.Load().Caches, f.Path))
		found.authored = m.authored && !replaced
		if found.derived != nil {
			found.sample = sampleOf(f)
		}
	}
	found.judged.firm = found.judged.firm && !f.Changed()
	return found
}

// enter books a finding. The caller holds state.
func (a *account) enter(m *mark, f *file, found finding) {
	changed := !m.saved || m.ref.Path != f.Path || m.handle != f.handle || m.authored != found.authored ||
		m.judged.ctime == 0 || !slices.EqualFunc(m.derived, found.derived, sameFinding)
	m.ref.Path, m.handle, m.sample, m.authored, m.looked = f.Path, f.handle, found.sample, found.authored, time.Now()
	if found.busy && found.derived == nil {
		return // the fingerprint may be yet to come
	}
	m.derived, m.judged = found.derived, found.judged
	if m.derived == nil {
		if changed {
			a.lift(m, 0)
		}
		delete(a.unsure, m)
		return
	}
	if !found.busy {
		m.live, m.calls = false, nil
		delete(a.unsure, m)
		// A record clears the flag itself. If it stays set, the mark only outlasts a person's rewrite.
		if f.written && a.byID[f.id] == nil && a.kernel.Accounted(f.id) == nil {
			m.authored, changed = true, true
		}
	}
	lasting := !a.passing(m) || f.Info.Size > 0 && time.Since(time.Unix(0, f.Info.Btime)) > sweepEvery
	if changed && (lasting || m.saved) {
		a.save(m)
	}
}

func sameFinding(a, b derivation) bool { return a.source == b.source && a.carries == b.carries }

func (a *account) fingerprints(f *file) ([]string, error) {
	r, err := f.Reader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return a.mem.Index().FindIn(r)
}

// scan decides which derivations carry, and drops the exempt ones that do not.
// Where the file cannot be searched whole, it holds what its writer did.
func (a *account) scan(f *file, derived []derivation, allExempt bool) (kept []derivation) {
	ids, err := a.fingerprints(f)
	found := set[string]{}
	for _, id := range ids {
		explained := false
		for _, source := range a.mem.SourcesOf(id) {
			if slices.ContainsFunc(derived, func(d derivation) bool { return d.source == source.ID }) {
				found[source.ID], explained = true, true
			}
		}
		if lender := a.lender(id, ""); !explained && lender != "" {
			found[lender] = true
			derived = merge(derived, derivation{source: lender, exempt: true})
		}
	}
	for _, d := range derived {
		d.carries = found[d.source] || err != nil && (d.carried || d.carries)
		if d.carries || !d.exempt && !allExempt {
			kept = append(kept, d)
		}
	}
	return kept
}

// sample is a hash of each of a few short pieces of a file. It is never stored.
type sample struct {
	seed   maphash.Seed
	pieces []piece
}

type piece struct {
	at, size int64
	sum      uint64
}

func sampleOf(f *file) sample {
	s := sample{seed: maphash.MakeSeed()}
	for at := int64(0); at < f.Info.Size; at += max(sampleSize, f.Info.Size/samples) {
		s.pieces = append(s.pieces, piece{at: at, size: min(sampleSize, f.Info.Size-at)})
	}
	var ok bool
	if s.pieces, ok = s.read(f); !ok {
		return sample{}
	}
	return s
}

func (s sample) read(f *file) ([]piece, bool) {
	r, err := f.Reader()
	if err != nil {
		return nil, false
	}
	defer r.Close()
	pieces := slices.Clone(s.pieces)
	for i, p := range pieces {
		var data [sampleSize]byte
		n, _ := r.ReadAt(data[:p.size], p.at) // a short read gives another sum
		pieces[i].sum = maphash.Bytes(s.seed, data[:n])
	}
	return pieces, true
}

// isGone reports whether no piece of the sample is where it was.
func (s sample) isGone(f *file) bool {
	if s.pieces == nil {
		return false
	}
	now, ok := s.read(f)
	return ok && !slices.ContainsFunc(now, func(p piece) bool { return slices.Contains(s.pieces, p) })
}
