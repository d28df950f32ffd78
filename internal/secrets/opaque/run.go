package opaque

import "vigil/internal/secrets/lex"

const (
	// maxLoss is how far a run's score may fall below its best before it has ended.
	maxLoss = 24
	// keySize is the least number of bytes behind a piece's key, so that new data is not made up of old pieces by chance.
	keySize = 20
)

// run follows one scorer, and collects the pieces of the stretches that it scores highly.
type run struct {
	tokens      []scored
	score, best float32
	upToBest    int // tokens
	pieces      []Piece
}

type scored struct {
	lex.Span
	score float32
}

func (r *run) add(data []byte, in lex.Span, score float32) {
	if len(r.tokens) == 0 && score <= 0 {
		return
	}
	r.tokens, r.score = append(r.tokens, scored{in, score}), r.score+score
	if r.score > r.best {
		r.best, r.upToBest = r.score, len(r.tokens)
	}
	if r.score <= 0 || r.score < r.best-maxLoss || len(r.tokens) > maxPieces {
		r.end(data)
	}
}

func (r *run) end(data []byte) {
	if r.best >= Enough && len(r.pieces) <= maxPieces {
		r.cut(data, r.tokens[:r.upToBest])
	}
	r.tokens, r.score, r.best = r.tokens[:0], 0, 0
}

// cut makes a piece of each token. A short one's key takes in those that follow it, or at the run's end, precede it.
func (r *run) cut(data []byte, tokens []scored) {
	var symbols []byte
	first := len(r.pieces)
	for i, t := range tokens {
		symbols = symbols[:0]
		for _, next := range tokens[i:] {
			if symbols = append(symbols, data[next.Start:next.End]...); len(symbols) >= keySize {
				break
			}
		}
		if len(symbols) < keySize && len(r.pieces) > first {
			last := &r.pieces[len(r.pieces)-1]
			last.End, last.Weight = t.End, last.Weight+max(t.score, 0)
			continue
		}
		r.pieces = append(r.pieces, Piece{Key: keyOf(symbols), Weight: max(t.score, 0), Span: t.Span})
	}
}
