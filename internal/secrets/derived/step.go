package derived

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/internal/secrets/files"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/opaque"
	"vigil/internal/secrets/sources"
	"vigil/internal/support/userfs"
)

const (
	maxSteps = 256 // that are remembered
	// maxPiece is the size of the largest file that is joined to others. A larger one shows what it holds by itself.
	maxPiece = 256
	// A trail ends at either of these.
	maxTrailBytes, maxTrailFiles = 4 << 10, 512
	// maxWaiting bounds the files that a reader of one of a step's pieces waits for.
	maxWaiting = 1 << 14
)

// step is what one writer has written lately. It is judged together, so that a secret or a ciphertext does not pass in
// pieces that each look harmless.
type step struct {
	// waiting are its files that no reader has had searched yet, in the order of writing. The set's mu guards it.
	waiting []*Entry
	// catchingUp is held while they are searched.
	catchingUp sync.Mutex

	mu sync.Mutex // guards the rest
	// contents are those of its small files, and names those of all.
	contents, names trail
	// scattered are the files with some new opaque data, while even all that is not enough. pieces is that data.
	scattered []member
	pieces    []opaque.Piece
}

// member is a file that a step wrote, with all that it takes to mark it after its entry has been cleared.
type member struct {
	ref     files.Ref
	handle  userfs.Handle
	written []sources.Exposure
	tool    string
}

// trail is a text that is put together from files.
type trail struct {
	text  []byte
	parts []part
}

type part struct {
	member
	size int
}

// add appends a file's text, in place of any that it only goes on from.
func (t *trail) add(m member, text []byte) {
	start := 0
	for i, p := range t.parts {
		if p.ref.ID == m.ref.ID && bytes.HasPrefix(text, t.text[start:start+p.size]) {
			t.text, t.parts = slices.Delete(t.text, start, start+p.size), slices.Delete(t.parts, i, i+1)
			break
		}
		start += p.size
	}
	t.text, t.parts = append(t.text, text...), append(t.parts, part{m, len(text)})
	for len(t.text) > maxTrailBytes || len(t.parts) > maxTrailFiles {
		t.text, t.parts = t.text[t.parts[0].size:], t.parts[1:]
	}
}

// within returns the files that have a share in a span of the text.
func (t *trail) within(span lex.Span) (members []member) {
	start := 0
	for _, p := range t.parts {
		if span.Overlaps(lex.Span{Start: start, End: start + p.size}) {
			members = append(members, p.member)
		}
		start += p.size
	}
	return members
}

// joiner judges a set's files together with the others that their step wrote.
type joiner struct {
	set   *Set
	steps *lru.Cache[string, *step]
}

// join makes an entry part of a writer's step. The caller holds mu.
func (j joiner) join(e *Entry, id string) {
	st, ok := j.steps.Get(id)
	if !ok {
		st = &step{}
		j.steps.Add(id, st)
	}
	if e.step == st && j.set.unchecked[e] {
		return
	}
	j.set.writes++
	e.step, e.order = st, j.set.writes
	st.waiting = append(st.waiting[max(0, len(st.waiting)-maxWaiting):], e)
}

// catchUp searches the small files that were written together with an entry's, so that its reader is told of all pieces.
func (j joiner) catchUp(e *Entry) {
	st := j.set.snapshot(e).step
	if st == nil {
		return
	}
	st.catchingUp.Lock()
	defer st.catchingUp.Unlock()
	j.set.mu.Lock()
	waiting := slices.DeleteFunc(st.waiting, func(other *Entry) bool { return !j.set.unchecked[other] })
	st.waiting = nil
	j.set.mu.Unlock()
	for _, other := range waiting {
		j.set.check(other, maxPiece)
	}
}

// pieceMarks collects the exposures that files have as pieces.
type pieceMarks map[files.ID]*pieceMark

type pieceMark struct {
	member
	exposures []sources.Exposure
}

// add notes that the files may carry their writers' sources, and that they do carry those that are given.
func (marks pieceMarks) add(members []member, carried func(member) []string) {
	for _, m := range members {
		mark := marks[m.ref.ID]
		if mark == nil {
			mark = &pieceMark{member: m}
			marks[m.ref.ID] = mark
		}
		for _, x := range m.written {
			if !x.Exempt {
				mark.exposures = sources.Merge(mark.exposures, sources.Exposure{Source: x.Source, Hop: x.Hop, Sticky: true})
			}
		}
		if carried == nil {
			continue
		}
		for _, source := range carried(m) {
			mark.exposures = sources.Merge(mark.exposures, sources.Exposure{Source: source, Carries: true, Sticky: true})
		}
	}
}

// judgeTogether adds a file to its step. It marks the step's other files that this shows to be pieces, and returns the
// file's own exposures as one. fresh is the new opaque data in the file, which is too little by itself.
func (j joiner) judgeTogether(e *Entry, f *files.File, fresh []opaque.Piece, mayJoin bool) (own []sources.Exposure) {
	st, marks := e.step, pieceMarks{}
	m := member{ref: e.ref, handle: f.Handle, written: e.exposures, tool: e.tool}
	m.ref.Path = f.Path

	st.mu.Lock()
	st.names.add(m, []byte(filepath.Base(f.Path)))
	j.findSecrets(f, &st.names, marks)
	if mayJoin && f.Info.Size > 0 && f.Info.Size <= maxPiece {
		data, _ := f.ReadAll(maxPiece) // if it has changed, it is looked at again
		if st.contents.add(m, data); len(st.contents.parts) > 1 {
			j.findSecrets(f, &st.contents, marks)
			j.findOpaque(f, &st.contents, marks)
		}
	}
	marks.add(st.scatter(m, fresh), nil)
	st.mu.Unlock()

	j.set.mu.Lock()
	defer j.set.mu.Unlock()
	for id, mark := range marks {
		if id == f.ID {
			own = mark.exposures
		} else {
			j.markPiece(mark)
		}
	}
	return own
}

// findSecrets takes a trail that cannot be searched for opaque.
func (j joiner) findSecrets(f *files.File, t *trail, marks pieceMarks) {
	matches, err := j.set.parts.Reader.Find(f, t.text)
	if err != nil {
		marks.add(t.within(lex.Span{End: len(t.text)}), nil)
	}
	for _, match := range matches {
		marks.add(t.within(lex.Span{Start: match.Start, End: match.End}), func(m member) []string { return j.set.sourcesOf(match.ID, m.written) })
	}
}

func (j joiner) findOpaque(f *files.File, t *trail, marks pieceMarks) {
	summary, err := j.set.parts.Reader.OpaqueBytes(f, t.text)
	if err != nil {
		marks.add(t.within(lex.Span{End: len(t.text)}), nil)
	}
	if fresh := j.set.known.without(summary.Pieces); opaque.Weight(fresh) >= opaque.Enough {
		for _, p := range fresh {
			marks.add(t.within(p.Span), nil)
		}
	}
}

// scatter adds the little opaque data of one file to that of the others. Once there is enough, it returns the files.
func (st *step) scatter(m member, fresh []opaque.Piece) (opaqueFiles []member) {
	if len(fresh) == 0 {
		return nil
	}
	if opaque.Weight(st.pieces) < opaque.Enough {
		st.pieces = append(st.pieces, fresh...)
		slices.SortFunc(st.pieces, func(a, b opaque.Piece) int { return cmp.Compare(a.Key, b.Key) })
		st.pieces = slices.CompactFunc(st.pieces, func(a, b opaque.Piece) bool { return a.Key == b.Key })
	}
	st.scattered = append(st.scattered[max(0, len(st.scattered)-maxTrailFiles):], m)
	if opaque.Weight(st.pieces) >= opaque.Enough {
		opaqueFiles, st.scattered = st.scattered, nil
	}
	return opaqueFiles
}

// markPiece marks a file that was judged before the rest of its step. The caller holds mu.
func (j joiner) markPiece(mark *pieceMark) {
	e := j.set.entries[mark.ref.ID]
	if e != nil && (e.deleted || e.handle != mark.handle || e.hasAll(mark.exposures)) {
		return
	}
	if e = j.set.touch(mark.ref); !e.IsDerived() {
		e.handle, e.tool, e.sample = mark.handle, mark.tool, sample{}
	}
	for _, x := range mark.exposures {
		e.exposures = sources.Merge(e.exposures, x)
	}
	// The version stays, since what was searched is still so.
	if e.version.Ctime == 0 {
		e.version.Ctime = mark.ref.Ctime
	}
	j.set.parts.Watches.Set(&e.watch, mark.ref.ID)
	j.set.save(e)
}

// hasAll reports whether the entry has these exposures as a piece already.
func (e *Entry) hasAll(exposures []sources.Exposure) bool {
	return !slices.ContainsFunc(exposures, func(want sources.Exposure) bool {
		return !slices.ContainsFunc(e.exposures, func(x sources.Exposure) bool {
			return x.Source == want.Source && x.Sticky && (x.Carries || !want.Carries)
		})
	})
}
