package ledger

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/support/userfs"
	"vigil/policy"
)

// Read returns what a reader of the file is exposed to.
func (l *Ledger) Read(ctx context.Context, ref Ref) []policy.Path {
	a := l.account(ref.UID)
	if isEnviron(ref.Path) {
		return a.readEnviron(ctx, ref)
	}
	if held, ok := a.recall(ref); ok {
		return a.paths(ref.Path, held)
	}
	before := a.entries(ref.ID)
	f, err := a.find(ref, before.handle())
	if err != nil {
		return a.paths(ref.Path, a.missed(ref, before, nil, "vanished"))
	}
	defer f.Close()
	held, err := a.examine(ctx, f, ref.Path, kindNone)
	switch {
	case err != nil && len(held) == 0:
		held = a.missed(ref, before, held, "could not be read")
	case f.Info.Ctime != ref.Ctime || f.Changed():
		held = a.missed(ref, before, held, "changed")
	case len(held) == 0 && stampOf(f).firm:
		a.harmless(f.id, f.Info.Ctime)
	}
	return a.paths(ref.Path, held)
}

// entries is a copy of all that is known of an inode.
type entries struct {
	record record
	mark   mark
	clean  stamp
}

func (e entries) handle() userfs.Handle {
	if e.record.handle != "" {
		return e.record.handle
	}
	return e.mark.handle
}

func (a *account) entries(id ID) (e entries) {
	a.state.Lock()
	defer a.state.Unlock()
	if r := a.byID[id]; r != nil {
		e.record = *r
	}
	if m := a.marks[id]; m != nil {
		e.mark = *m
	}
	e.clean = a.clean[id]
	return e
}

// recall answers with no I/O if this version of the file has been judged.
func (a *account) recall(ref Ref) ([]derivation, bool) {
	e := a.entries(ref.ID)
	marked := e.mark.derived != nil
	switch {
	case marked && !e.mark.judged.covers(ref.Ctime), e.mark.past != nil && ref.Ctime <= e.mark.pastUntil:
		return nil, false
	case e.record.judged.covers(ref.Ctime) && !e.record.held, e.clean.covers(ref.Ctime):
	case !marked || e.record.key != "" || a.rules.Load().roles(ref.Path)&RoleSource != 0:
		return nil, false
	}
	held := slices.Concat(e.record.derivations(), e.mark.derived)
	if len(held) == 0 {
		a.harmless(ref.ID, ref.Ctime)
	}
	return held, true
}

// examine judges an open file that was reached by the path name. A file whose
// name says nothing is judged as the given kind.
func (a *account) examine(ctx context.Context, f *file, name string, otherwise kind) (held []derivation, err error) {
	rules := a.rules.Load()
	h, named := a.hintFor(name)
	if !named {
		h, _ = a.hintFor(f.Path)
	}
	a.state.Lock()
	m := a.marks[f.id]
	a.state.Unlock()
	recorded := a.known(f) != nil
	switch {
	case h.kind == kindOpaque && !recorded, h.kind == kindNone && rules.isTranscript(f.File, name):
		// Transcripts are many, and get a record only when they leave their place.
		held = []derivation{{source: a.mask(h.name), carries: true, direct: true}}
	case h.kind != kindNone || recorded || otherwise != kindNone && (m == nil || a.snapshot(m).derived == nil):
		if h.kind == kindNone {
			h.kind = otherwise
		}
		var r record
		r, err = a.judge(ctx, f, h)
		held = r.derivations()
	case m == nil && rules.roles(name)&RoleSource == 0:
		if m = a.adopt(f); m == nil {
			held = a.scan(f, nil, true)
		}
	}
	if m != nil {
		held = append(held, a.look(m, f)...)
	} else if len(held) == 0 && err == nil && !recorded {
		a.state.Lock()
		remember(a.clean, f.id, stampOf(f))
		a.state.Unlock()
	}
	return held, err
}

// adopt marks a file that the kernel watches for no entry of any user: the daemon
// died between an exposed call's write and its settling.
func (a *account) adopt(f *file) *mark {
	a.mu.Lock()
	explained := a.watchers[f.id] > 0
	a.mu.Unlock()
	a.state.Lock()
	defer a.state.Unlock()
	if _, judged := a.clean[f.id]; explained || judged || !f.written {
		return nil
	}
	m := a.markFor(Ref{UID: a.uid, Path: f.Path, ID: f.id})
	m.derived = []derivation{{source: "unknown:a secret that was written as vigild stopped"}}
	m.watch.set(a.Ledger, f.id)
	a.wake()
	return m
}

// missed adds what a version of a file may have held, when it could not be judged.
func (a *account) missed(ref Ref, before entries, held []derivation, why string) []derivation {
	if ref.Empty {
		return held
	}
	r, m := before.record, before.mark
	held = append(held, r.derivations()...)
	if ref.Ctime <= m.pastUntil {
		held = append(held, m.past...)
	}
	rules := a.rules.Load()
	cache := userfs.Matches(rules.Caches, ref.Path)
	for _, d := range m.derived {
		unseen := m.judged.ctime != ref.Ctime
		// Of an exempt writer's file that is still there, the present content is
		// taken to be what was read: builds link and rename as they go.
		if d.carries || !d.exempt && !cache || unseen && why != "changed" && !cache {
			d.carries = d.carries || unseen && d.carried
			held = append(held, d)
		}
	}
	known := slices.ContainsFunc(held, func(d derivation) bool { return d.direct }) &&
		(r.source || m.past != nil || why != "changed" || rules.kindOf(ref.Path) != kindSource)
	if known || r.judged.ctime == ref.Ctime || before.clean.ctime == ref.Ctime {
		return held
	}
	a.state.Lock()
	if here := a.byPath[ref.Path]; here != nil && here.source && why == "vanished" {
		defer a.state.Unlock()
		return append(held, here.derivations()...) // one of several saves in a row
	}
	a.state.Unlock()
	switch rules.kindOf(ref.Path) {
	case kindOpaque:
		held = append(held, derivation{source: a.mask(ref.Path), carries: true, direct: true})
	case kindSource:
		held = append(held, derivation{source: fmt.Sprintf("unknown:%s %s", a.mask(ref.Path), why), carries: true, direct: true})
	default:
	}
	return held
}

// paths turns what a file holds into one path for each source.
func (a *account) paths(path string, held []derivation) (paths []policy.Path) {
	var (
		merged []derivation
		own    policy.Source
	)
	for _, d := range held {
		if d.direct {
			own = a.source(d.source)
			merged = merge(merged, d)
		}
	}
	for _, d := range held {
		merged = merge(merged, d)
	}
	for _, d := range merged {
		p := policy.Path{Source: a.source(d.source), Carries: d.carries}
		if !d.direct {
			// A variable, or a value from a prompt, that now lives in this source
			// goes where the source goes.
			if !filepath.IsAbs(d.source) && holdsAll(own, p.Source) {
				continue
			}
			// An edit in place reads a version that is gone before it can be judged.
			if strings.HasPrefix(d.source, "unknown:"+a.mask(path)+" ") {
				continue
			}
			p.Hop, p.Via = d.hop, []policy.Node{{Kind: policy.KindFile, ID: a.mask(path), Label: a.label(path)}}
		}
		paths = append(paths, p)
	}
	return paths
}

func holdsAll(outer, inner policy.Source) bool {
	return inner.Secrets != nil && !slices.ContainsFunc(inner.Secrets, func(s policy.Secret) bool {
		return !slices.ContainsFunc(outer.Secrets, func(o policy.Secret) bool { return o.ID == s.ID })
	})
}

func (a *account) source(id string) policy.Source {
	source := a.mem.Source(id)
	if source.Label == "" || source.Label == id {
		source.Label = a.label(strings.TrimPrefix(id, "unknown:"))
	}
	return source
}
