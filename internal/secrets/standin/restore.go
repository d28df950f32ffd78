package standin

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"

	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/lex"
)

// Why a stand-in cannot be restored.
var (
	ErrGone    = errors.New("its secret is gone")
	ErrAltered = errors.New("it has been changed, cut or encoded")
	ErrForeign = errors.New("it was not made with this user's key")
)

// Error is a stand-in that cannot be restored.
type Error struct {
	// ID is its secret's, unless the cause is ErrForeign.
	ID    string
	Cause error
}

func (e *Error) Error() string { return "a stand-in cannot be restored: " + e.Cause.Error() }

func (e *Error) Unwrap() error { return e.Cause }

// Restorer works out what the stand-ins in the texts of one call stand for.
type Restorer struct {
	Finder *Finder
	// Spellings returns the texts that a secret's stand-ins may have replaced. It is called once for each secret.
	Spellings func(id string) []string
	// Leave, if set, reports whether the core of a stand-in is meant as the text that it is.
	Leave func(core, id string) bool

	candidates map[string][]candidate
}

type candidate struct {
	Spelling
	standIn string
}

// Find returns the place of each stand-in in a text, in order, with what belongs there. Its error is an [*Error] or
// [fingerprint.ErrLimit].
func (r *Restorer) Find(text string) (pieces []Piece, err error) {
	cores, err := r.Finder.Find(text)
	if err != nil {
		return nil, err
	}
	isLeft := func(at lex.Span, id string) bool { return r.Leave != nil && r.Leave(text[at.Start:at.End], id) }
	ours := make(map[int]bool, len(cores))
	for _, core := range cores {
		at := lex.Span{Start: core.Start, End: core.End}
		isDone := len(pieces) > 0 && pieces[len(pieces)-1].Overlaps(at)
		if ours[at.Start] = true; isDone || isLeft(at, core.ID) {
			continue
		}
		piece, err := r.fit(text, at, core.ID)
		if err == nil && len(pieces) > 0 && pieces[len(pieces)-1].Overlaps(piece.Span) {
			err = ErrAltered
		}
		if err != nil {
			return nil, &Error{core.ID, err}
		}
		pieces = append(pieces, piece)
	}
	for at := range lex.StandInCores(text) {
		if !ours[at.Start] && !isLeft(at, "") {
			return nil, &Error{Cause: ErrForeign}
		}
	}
	return pieces, nil
}

// fit returns the stand-in that lies around a core.
func (r *Restorer) fit(text string, core lex.Span, id string) (Piece, error) {
	// The stand-in of a short password is hardly more than the core, with which the secret's other stand-ins start too.
	const minFiller = 4
	candidates := r.candidatesFor(id)
	for _, c := range candidates {
		offset := strings.Index(c.standIn, text[core.Start:core.End])
		at := lex.Span{Start: core.Start - offset, End: core.Start - offset + len(c.standIn)}
		if offset < 0 || at.Start < 0 || !strings.HasPrefix(text[at.Start:], c.standIn) {
			continue
		}
		if goesOn := at.End < len(text) && lex.IsAlnum(text[at.End]); !goesOn || at.End-core.End >= minFiller {
			return Piece{at, c.Spelling}, nil
		}
	}
	if len(candidates) == 0 {
		return Piece{}, ErrGone
	}
	return Piece{}, ErrAltered
}

func (r *Restorer) candidatesFor(id string) []candidate {
	if known, ok := r.candidates[id]; ok {
		return known
	}
	x, texts := r.Finder.secrets, r.Spellings(id)
	if i := slices.IndexFunc(texts, func(text string) bool { return x.ID(text) == id }); i >= 0 {
		texts = slices.Concat(texts, encodings(texts[i]))
	}
	var all []candidate
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		s := Spelling{ID: id, Text: text}
		all = append(all, candidate{s, s.StandIn(x)})
	}
	if r.candidates == nil {
		r.candidates = map[string][]candidate{}
	}
	r.candidates[id] = all
	return all
}

// encodings are the spellings that a command commonly prints of a value alone.
func encodings(value string) []string {
	return []string{base64.StdEncoding.EncodeToString([]byte(value)), hex.EncodeToString([]byte(value)), url.QueryEscape(value)}
}

// Unrecognised returns the first piece that the search for fingerprints does not find in the text that it was put into.
// No ruling would count that piece, so a secret could leave by many such.
func Unrecognised(x *fingerprint.Index, restored string, pieces []Piece) (Piece, bool) {
	spelled := map[string]bool{}
	for _, p := range Pieces(x, restored, x.Find(restored)) {
		spelled[p.Text] = true
	}
	for _, p := range pieces {
		if !spelled[p.Text] && len(x.Find(p.Text)) == 0 && !isWithin(spelled, p.Text) {
			return p, true
		}
	}
	return Piece{}, false
}

func isWithin(texts map[string]bool, part string) bool {
	for text := range texts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
