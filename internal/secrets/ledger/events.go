package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"vigil/internal/secrets/authorship"
	"vigil/internal/support/userfs"
)

// Authored notes that an agent or a call has opened for writing a file, whose
// path may be unknown. It does no I/O.
func (l *Ledger) Authored(_ context.Context, ref Ref) {
	if l.authors.Add(authorship.ID(ref.ID)); ref.Path == "" {
		return
	}
	a := l.account(ref.UID)
	h, named := a.hintFor(ref.Path)
	program := a.isProgram(ref.Path)
	a.state.Lock()
	defer a.state.Unlock()
	switch {
	case program:
		a.markAuthored(ref)
	case named && h.kind != kindOpaque:
		remember(a.touched, ref.ID, ref)
		l.wake()
	}
}

func (a *account) isProgram(path string) bool {
	return a.rules.Load().roles(path)&RoleConfig != 0 && userfs.Matches(a.keepers.Programs(), path)
}

// markAuthored makes an agent's authorship outlast the kernel's flag. The caller
// holds state.
func (a *account) markAuthored(ref Ref) {
	m := a.markFor(ref)
	m.authored, m.looked = true, time.Now()
	a.unsure[m] = true
	a.wake()
}

// judgeTouched credits agents with what they have written, before a person can
// edit it.
func (a *account) judgeTouched(ctx context.Context) {
	a.state.Lock()
	refs := slices.Collect(maps.Values(a.touched))
	a.state.Unlock()
	for _, ref := range refs {
		h, _ := a.hintFor(ref.Path)
		f, err := a.find(ref, "")
		if err != nil {
			// What took its place may be an editor's copy of it.
			f, err = a.open(ref.Path)
			h.agent = true
		}
		if err == nil {
			_, _ = a.judge(ctx, f, h) // a file that cannot be read stays held
			_ = f.Close()
		}
		a.state.Lock()
		if a.touched[ref.ID] == ref {
			delete(a.touched, ref.ID)
		}
		a.state.Unlock()
	}
}

// Moved notes that an agent or a call has renamed or linked a file, from or to
// one of the ledger's names. to.ID may be zero.
func (l *Ledger) Moved(ctx context.Context, to Ref, from string) {
	a := l.account(to.UID)
	here, named := a.hintFor(to.Path)
	there, _ := a.hintFor(from)
	program := a.isProgram(to.Path)
	if here.kind == kindOpaque && there.kind == kindOpaque || !named && !program && there.kind == kindNone {
		return
	}
	f, err := a.find(to, "")
	if err != nil {
		a.state.Lock()
		defer a.state.Unlock()
		switch {
		case to.ID == ID{}:
		case there.kind == kindSource || there.kind == kindOpaque:
			m := a.markFor(to)
			m.derived = merge(m.derived, derivation{source: a.mask(from), carries: true, carried: true})
			m.watch.set(l, to.ID)
			a.save(m)
		case named:
			remember(a.touched, to.ID, to)
			l.wake()
		}
		return
	}
	defer f.Close()
	if program {
		to.ID = f.id
		a.state.Lock()
		a.markAuthored(to)
		a.state.Unlock()
	}
	a.state.Lock()
	replaces := a.records[f.Path] != nil || a.byPath[f.Path] != nil
	a.state.Unlock()
	switch {
	case there.kind == kindOpaque, there.kind != kindNone && here.format == "" && !replaces:
		// A source that only changes its name says what it said before.
		r, _ := a.judge(ctx, f, hint{name: from, key: from, kind: there.kind}) // its readers are told of an error
		if !named && !r.source {
			// Judging has cleared the kernel's flag, and the file could now be a keeper's code.
			to.ID = f.id
			a.state.Lock()
			a.markAuthored(to)
			a.state.Unlock()
		}
	case named && here.kind != kindOpaque:
		here.agent = true
		_, _ = a.judge(ctx, f, here)
	}
}
