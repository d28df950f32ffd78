package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/keepers"
	"vigil/internal/store"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

const (
	// maxSource bounds what is read of a source. A larger one is secret, and at
	// home nowhere.
	maxSource = 4 << 20
	// maxTainted bounds what is remembered of an agent's writing in one file.
	// Past it, nothing new in the file is taken for a person's.
	maxTainted = 1 << 14
)

// record is what is known of a source, a start-up file or a keeper's
// configuration. A claim is one thing that such a file says: a host, a secret, a
// secret's home, a setting or a variable. Each claim is credited once, to whoever
// wrote the version in which it first appeared.
type record struct {
	key    string // the source's id
	path   string
	name   string // the path that says how it is parsed
	kind   kind
	format keepers.Format

	id     ID
	handle userfs.Handle
	judged stamp
	watch  watch

	source   bool
	borrowed []string // other sources, whose secrets were copied into it
	authored bool     // an agent has written it
	held     bool     // an agent had it open for writing when it was judged

	trusted, tainted set[string]
	// onArrival are the claims that were trusted when the present inode was
	// first seen. The news that an agent moved it there may still be on its way.
	onArrival []string
	// plain is what the version last judged says beside its secrets. It is not stored.
	plain vocabulary
}

// hint says what the caller knows about a file to be judged.
type hint struct {
	name   string // the name it goes by, if not its own
	key    string // the id for a new record, if not its path
	kind   kind
	format keepers.Format
	agent  bool // an agent put it there
}

// hintFor returns what a file's name says, and whether that is anything.
func (a *account) hintFor(path string) (hint, bool) {
	rules := a.rules.Load()
	h := hint{name: path, kind: rules.kindOf(path)}
	if rules.roles(path)&RoleConfig != 0 {
		h.format = a.keepers.FormatOf(path)
	}
	return h, h.kind != kindNone || h.format != ""
}

// known returns the record of this very inode.
func (a *account) known(f *file) *record {
	a.state.Lock()
	defer a.state.Unlock()
	if r := a.byID[f.id]; r != nil && r.handle == f.handle {
		return r
	}
	if r := a.byPath[f.Path]; r != nil && r.handle == f.handle {
		return r
	}
	return nil
}

// judge brings a file's record up to date, and returns a copy of it. The sets in
// a record are replaced and never changed, so the copy stays as it is.
func (a *account) judge(ctx context.Context, f *file, h hint) (record, error) {
	a.judging.Lock()
	defer a.judging.Unlock()
	r := a.known(f)
	if r == nil {
		r = a.inherit(f, h)
	}
	next := *r
	next.kind = cmp.Or(r.kind, h.kind)
	if r.kind == kindSeen && h.kind != kindNone && h.kind != kindSeen {
		next.kind, next.name = h.kind, h.name
	}
	next.format = cmp.Or(h.format, r.format)
	arrived, reread := r.handle != f.handle, next.kind != r.kind || next.format != r.format
	agent := a.takeWriting(f, r) || h.agent || r.held || reread && r.authored
	if !agent && !arrived && !reread && r.id == f.id && r.judged.covers(f.Info.Ctime) {
		return next, nil
	}
	if r.held && !h.agent && !arrived && !reread && r.judged.covers(f.Info.Ctime) && f.Busy() {
		a.state.Lock()
		defer a.state.Unlock()
		a.stale[r.path] = true
		return next, nil
	}
	if h.agent && !arrived && r.judged.ctime == f.Info.Ctime {
		next.disown()
	}
	if arrived && r.path != f.Path {
		next.source = false // the source has moved away, and this file only takes its old name
	}
	if arrived || !a.isAt(r.path, f) {
		next.path = f.Path
	}
	next.id, next.handle, next.judged = f.id, f.handle, stampOf(f)
	next.authored = r.authored && !arrived || agent
	err := a.weigh(ctx, f, &next, agent, r.authored && r.judged.ctime == f.Info.Ctime)
	if arrived && !agent {
		next.onArrival = slices.DeleteFunc(slices.Collect(maps.Keys(next.trusted)), func(c string) bool { return r.trusted[c] })
	} else if next.judged.ctime != r.judged.ctime {
		next.onArrival = nil
	}
	a.commit(r, next)
	return next, err
}

// takeWriting reports whether an agent has written the file since it was last
// judged, and clears every note of that.
func (a *account) takeWriting(f *file, r *record) bool {
	// The flag may have been set since f was opened, and the content is yet to be read.
	_, written, err := a.kernel.Identify(f.File.File)
	a.state.Lock()
	defer a.state.Unlock()
	for _, id := range []ID{f.id, r.id} {
		_, touched := a.touched[id]
		written = written || touched
		delete(a.touched, id)
	}
	if m := a.marks[f.id]; m != nil && m.authored && m.handle == f.handle {
		written, m.authored = true, false
		m.version++
		a.save(m)
	}
	return written || err != nil
}

// weigh reads the file and credits its new claims. again says that this version
// has been judged before, and may be an agent's.
func (a *account) weigh(ctx context.Context, f *file, r *record, agent, again bool) error {
	if r.kind == kindOpaque {
		r.source = true
		_, err := a.mem.Learn(ctx, store.Origin{SourceID: r.key, Label: a.label(r.path)}, nil)
		return err
	}
	// An agent that holds the file open can write on with no further event. The
	// flag is cleared before the content is read, so no write falls between.
	// The flag is all users', so it is left to the account of the file's owner.
	if r.held = agent && f.Busy(); agent && !r.held && controls(a.uid, f.Info) {
		r.held = a.kernel.Accounted(f.id) != nil || f.Busy()
		f.written = r.held
	}
	data, err := f.ReadAll(maxSource)
	huge := errors.Is(err, userfs.ErrTooLarge)
	if err != nil && !huge {
		r.judged, r.held = stamp{}, agent
		return err
	}
	if !agent {
		_, written, err := a.kernel.Identify(f.File.File)
		agent = written || err != nil
		r.authored = r.authored || agent
	}
	r.judged.firm = r.judged.firm && !f.Changed()
	before, content := a.mem.Source(r.key), a.content(r, data)
	if parent := r.forkedFrom(); parent != "" && len(before.Secrets) == 0 {
		before = a.mem.Source(parent)
		r.source = len(before.Secrets) > 0
	}
	own := a.separate(r, content.Secrets, before.Secrets, agent)
	if r.kind == kindSeen {
		a.borrowByFingerprint(r, f, own)
	}
	lost := a.losses(r, version{file: f, data: data, huge: huge, agent: agent}, own, before.Secrets)
	claims := a.claims(r, content.Hosts, own, data)
	lost.keepTrust(r, claims)
	a.credit(r, claims, agent, again)

	origin := store.Origin{SourceID: r.key, Label: a.label(r.path), ByAgent: a.house(r, own, before.Secrets)}
	origin.Former = lost.book(r, own, len(origin.ByAgent) > 0)
	if len(own) == 0 && len(origin.Former) > 0 {
		content.Hosts = sortedSet(slices.Concat(content.Hosts, before.Named))
	}
	origin.Named = slices.DeleteFunc(content.Hosts, func(host string) bool { return huge || !r.trusted[a.hostClaim(host)] })
	if huge {
		for i := range own {
			own[i].Homes = nil
		}
		for i := range origin.Former {
			origin.Former[i].Homes = nil
		}
	}
	r.source = len(own) > 0 || len(lost.hidden) > 0 || huge && r.kind == kindSource
	if !r.source && len(before.Secrets) == 0 {
		return nil
	}
	_, err = a.mem.Learn(ctx, origin, own)
	switch {
	case !r.source:
		r.plain = nil
	case !r.held:
		r.plain = a.vocabularyBeside(own, lost.hidden, data)
	}
	return err
}

// controls reports whether a user may speak for a file.
func controls(uid uint32, file userfs.Info) bool { return uid == 0 || uid == file.Owner }

func (a *account) content(r *record, data []byte) detect.Content {
	if r.kind == kindNone {
		return detect.Content{}
	}
	if r.kind == kindSeen || strings.HasSuffix(r.name, "_history") {
		// Such a file names hosts for many reasons, so none of them is a home.
		return detect.Content{Secrets: a.finder.Issued(string(data))}
	}
	return a.finder.Source(r.name, data)
}

// separate returns the secrets that are the file's own. One that an agent copied
// in from another source stays that source's, with its homes.
func (a *account) separate(r *record, found []detect.Found, listed []policy.Secret, agent bool) (own []detect.Found) {
	tainted, wasListed := set[string]{}, set[string]{}
	maps.Copy(tainted, r.tainted)
	r.borrowed, r.tainted = nil, tainted
	for _, secret := range listed {
		wasListed[secret.ID] = true
	}
	for _, secret := range found {
		id := a.valueID(secret)
		copied := agent || r.tainted[valueClaim+id] || r.kind == kindSeen || r.kind == kindDeclared
		if copied && !r.trusted[valueClaim+id] && !wasListed[id] {
			if lender := a.lender(id, r.key); lender != "" && !strings.HasPrefix(lender, outputSource) {
				r.borrow(lender)
				tainted[valueClaim+id] = true
				for _, home := range secret.IssuerHomes { // for when the file is loaded into an environment
					if len(tainted) < maxTainted {
						tainted[a.taintOf(homeClaim+id+"@"+home)] = true
					}
				}
				continue
			}
		}
		own = append(own, secret)
	}
	return own
}

func (a *account) borrowByFingerprint(r *record, f *file, own []detect.Found) {
	ids, _ := a.fingerprints(f) // past the bound, what was found still counts
	for _, secret := range own {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == a.valueID(secret) })
	}
	for _, id := range ids {
		if lender := a.lender(id, r.key); lender != "" {
			r.borrow(lender)
		}
	}
}

func (r *record) borrow(source string) {
	if !slices.Contains(r.borrowed, source) {
		r.borrowed = append(r.borrowed, source)
	}
}

// lender is the source that a value is taken to come from.
func (a *account) lender(valueID, except string) string {
	for _, source := range a.mem.SourcesOf(valueID) {
		if source.ID != except {
			return source.ID
		}
	}
	return ""
}

func (a *account) isAt(path string, f *file) bool {
	_, info, err := a.fs.Stat(path)
	return err == nil && info.Ino == f.Info.Ino && info.Btime == f.Info.Btime
}

// inherit returns the record for an inode that has none: that of the file which
// it replaces, or a new one.
func (a *account) inherit(f *file, h hint) *record {
	name, key := cmp.Or(h.name, f.Path), cmp.Or(h.key, f.Path)
	a.state.Lock()
	r := cmp.Or(a.records[f.Path], a.byPath[f.Path])
	a.state.Unlock()
	if r == nil || !a.isAt(f.Path, f) { // the path may be a sandbox's
		return &record{key: a.freeKey(a.mask(key)), name: name}
	}
	if r.derivations() != nil {
		a.fork(r)
	}
	return r
}

// fork gives a record of its own to an inode that is being replaced, if it may
// live on under another name.
func (a *account) fork(r *record) {
	old, err := a.find(Ref{Path: r.path, ID: r.id, Ctime: r.judged.ctime}, r.handle)
	heir := *r
	heir.key, heir.path, heir.watch = a.freeKey(r.key), "", watch{}
	if err == nil {
		defer old.Close()
		heir.path = old.Path
	}
	if errors.Is(err, userfs.ErrGone) || err == nil && (old.handle != r.handle || old.Info.Links == 0) {
		return
	}
	// Until it is judged, it stands for the source that it was.
	heir.judged, heir.source, heir.borrowed = stamp{}, false, append(slices.Clone(r.borrowed), r.key)
	a.commit(&record{}, heir)
}

// forkedFrom returns the source that a record from fork stands for, until it is judged.
func (r *record) forkedFrom() string {
	if n := len(r.borrowed); n > 0 && strings.HasPrefix(r.key, r.borrowed[n-1]+"#") {
		return r.borrowed[n-1]
	}
	return ""
}

func (a *account) freeKey(path string) string {
	a.state.Lock()
	defer a.state.Unlock()
	key := path
	for n := 2; a.records[key] != nil; n++ {
		key = path + "#" + strconv.Itoa(n)
	}
	return key
}

// worthKeeping is false of a file that says nothing, unless it matters who wrote it.
func (r *record) worthKeeping() bool {
	if r.derivations() != nil || r.held {
		return true
	}
	return r.kind != kindSeen && (len(r.trusted)+len(r.tainted) > 0 || r.authored && (r.kind != kindSource || r.format != ""))
}

// commit replaces r by next.
func (a *account) commit(r *record, next record) {
	a.state.Lock()
	defer a.state.Unlock()
	secret := next.derivations() != nil
	if a.records[next.key] == nil && !next.worthKeeping() {
		remember(a.clean, next.id, next.judged)
		return
	}
	if a.byPath[r.path] == r {
		delete(a.byPath, r.path)
	}
	if r.id != next.id && a.byID[r.id] == r {
		// A read of the old inode may still be on its way.
		delete(a.byID, r.id)
		a.bury(r.id, r.derivations(), r.judged.ctime)
	}
	*r = next
	a.records[r.key], a.byID[r.id], a.unsaved[r.key] = r, r, r
	delete(a.clean, r.id)
	if r.path != "" {
		a.byPath[r.path] = r
		a.follow(filepath.Dir(r.path))
	}
	if secret {
		r.watch.set(a.Ledger, r.id)
	} else {
		r.watch.set(a.Ledger, ID{})
	}
	if r.held {
		a.stale[r.path] = true
	}
	a.wake()
}

// derivations returns the sources that a reader of the file carries.
func (r *record) derivations() (all []derivation) {
	for _, source := range r.borrowed {
		all = append(all, derivation{source: source, carries: true})
	}
	if r.source {
		all = append(all, derivation{source: r.key, carries: true, direct: true})
	} else if r.tainted[doubtClaim] {
		all = append(all, derivation{source: r.key})
	}
	return all
}
