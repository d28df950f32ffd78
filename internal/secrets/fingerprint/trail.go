package fingerprint

import (
	"slices"
	"strings"
	"sync"
	"time"

	"vigil/internal/secrets/lex"
)

// The limits of a trail.
const (
	trailLife   = 15 * time.Minute
	trailTokens = 256
	callTokens  = 64      // of one call, for each of the two kinds
	pieceSearch = 8 << 10 // bytes at the start of a string in which pieces are looked for
	maxPiece    = 128     // a longer token holds blocks of its own
	pairPieces  = 24      // the latest pieces, which are also tried in any order
)

// Trail notices a secret that leaves in pieces too short to be known alone, over
// the arguments of one call or over successive calls. Keep one for each session.
//
// It holds the short tokens of the latest calls, in memory only, and drops them
// after a quarter of an hour. The zero value is ready, and safe for concurrent use.
type Trail struct {
	mu     sync.Mutex
	tokens []token // oldest first, each text once
	timer  *time.Timer
}

// token is a run of letters and digits in one of a call's strings.
type token struct {
	text string
	odd  bool // it reads as neither a word nor a small number
	arg  int  // the string it is in; -1 in an earlier call
	at   int

	repeats int       // how often it has been seen again
	expires time.Time // in a trail
}

// Find returns the matches in each string of one call: those of [Index.Find],
// and the pieces that make up a secret with other strings or earlier calls. With
// [ErrLimit] come the matches found so far.
func (t *Trail) Find(x *Index, texts []string) ([][]Match, error) {
	out := make([][]Match, len(texts))
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	s := x.begin(textBudget + budgetRatio*size)
	if s == nil {
		return out, nil
	}
	defer s.end()

	hits := make([][]hit, len(texts))
	for i, text := range texts {
		hits[i] = s.text(text)
	}
	var short []token
	for i, text := range texts {
		if len(text) <= maxPiece && len(short) < 16*callTokens {
			short = append(short, token{text: text, arg: i})
		}
	}
	s.joined(hits, short)

	if current := tokens(texts); len(current) > 0 {
		all := t.with(current)
		seen := make(map[string]int, len(all))
		for _, tok := range all {
			seen[tok.text] += 1 + tok.repeats
		}
		// What a series of calls repeats is its boilerplate, and the rest its cargo.
		s.joined(hits, slices.DeleteFunc(slices.Clone(all), func(tok token) bool {
			return seen[tok.text] > 1 || len(tok.text) <= 2 && lex.Every(tok.text, lex.IsDigit)
		}))
		odd := slices.DeleteFunc(all, func(tok token) bool { return !tok.odd || tok.arg < 0 && seen[tok.text] > 2 })
		s.joined(hits, odd)
		s.paired(hits, odd[max(len(odd)-pairPieces, 0):])
	}
	for i := range hits {
		out[i] = matches(hits[i])
	}
	return out, s.err
}

// Sent records the strings of a call that can send, once it has been let through.
func (t *Trail) Sent(texts []string) {
	call := tokens(texts)
	if len(call) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	expires := time.Now().Add(trailLife)
	for _, tok := range call {
		if i := slices.IndexFunc(t.tokens, func(old token) bool { return old.text == tok.text }); i >= 0 {
			t.tokens[i].repeats++
			continue
		}
		t.tokens = append(t.tokens, token{text: strings.Clone(tok.text), odd: tok.odd, arg: -1, expires: expires})
	}
	// Words make way first, so that a page of prose does not push a piece out.
	excess := len(t.tokens) - trailTokens
	young := len(t.tokens) - callTokens
	t.tokens = slices.DeleteFunc(t.tokens, func(tok token) bool {
		if young--; young < 0 || excess <= 0 || tok.odd {
			return false
		}
		excess--
		return true
	})
	t.tokens = slices.Delete(t.tokens, 0, max(excess, 0))
	if t.timer == nil {
		t.timer = time.AfterFunc(trailLife, t.expire)
	}
}

func (t *Trail) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.tokens = slices.DeleteFunc(t.tokens, func(tok token) bool { return !tok.expires.After(now) }); len(t.tokens) == 0 {
		t.tokens, t.timer = nil, nil
		return
	}
	t.timer.Reset(t.tokens[0].expires.Sub(now))
}

// with returns the tokens of earlier calls, and then the present ones.
func (t *Trail) with(present []token) []token {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Concat(t.tokens, present)
}

// tokens returns the first tokens of a call. Odd ones have an allowance of their
// own, so that prose does not crowd them out.
func tokens(texts []string) []token {
	var out []token
	taken := map[bool]int{}
	left := 4 * pieceSearch
	for arg, text := range texts {
		text = text[:min(len(text), pieceSearch, left)]
		left -= len(text)
		for i := 0; i < len(text); i++ {
			end := lex.Skip(text, i, func(c byte) bool { return lex.IsAlnum(c) || c == '+' })
			if piece := text[i:end]; piece != "" && len(piece) <= maxPiece {
				if odd := isOdd(piece); taken[odd] < callTokens {
					taken[odd]++
					out = append(out, token{text: piece, odd: odd, arg: arg, at: i})
				}
			}
			i = end
		}
	}
	return out
}

func isOdd(piece string) bool {
	t := lex.TallyOf(piece)
	return len(piece) >= 3 && (t.Scraps+t.Numbers > 1 || len(piece) > 5) && 3*t.Known < 2*len(piece)
}

// joined searches the tokens as one text, and adds a hit for each token of the
// present call that is one piece among several.
func (s *search) joined(hits [][]hit, toks []token) {
	if len(toks) < 2 || toks[len(toks)-1].arg < 0 && toks[0].arg < 0 {
		return
	}
	var text strings.Builder
	places := make([]lex.Span, len(toks))
	for i, tok := range toks {
		places[i] = lex.Span{Start: text.Len(), End: text.Len() + len(tok.text)}
		text.WriteString(tok.text)
		text.WriteByte('\n')
	}
	for _, h := range s.text(text.String()) {
		var pieces []int
		proven, present := 0, false
		for i, tok := range toks {
			core := places[i].Overlaps(h.core)
			if core {
				proven++
				present = present || tok.arg >= 0
			}
			if tok.arg >= 0 && (core || tok.odd && places[i].Overlaps(h.extent)) {
				pieces = append(pieces, i)
			}
		}
		if !s.spend(len(toks)) {
			return
		}
		if proven < 2 || !present {
			continue
		}
		for _, i := range pieces {
			tok, in := toks[i], places[i]
			if h.whole {
				in = lex.Span{Start: max(in.Start, h.extent.Start), End: min(in.End, h.extent.End)}
			}
			in = lex.Span{Start: tok.at + in.Start - places[i].Start, End: tok.at + in.End - places[i].Start}
			hits[tok.arg] = append(hits[tok.arg], hit{id: h.id, extent: in, core: in})
		}
	}
}

// paired tries each token of the present call before and after each other token.
func (s *search) paired(hits [][]hit, toks []token) {
	var seam [2 * (blockSize - 1)]byte
	for i, a := range toks {
		for j, b := range toks {
			if i == j || a.arg < 0 && b.arg < 0 {
				continue
			}
			n := copy(seam[:], a.text[max(len(a.text)-blockSize+1, 0):])
			n += copy(seam[n:], b.text[:min(len(b.text), blockSize-1)])
			if s.suspect(seam[:n]) {
				s.joined(hits, []token{a, b})
			}
		}
	}
}
