// Package opaque finds the parts of a file that cannot be read: ciphertext, compressed data and other random-looking
// runs, in whatever alphabet they are spelled.
//
// A text is cut into tokens. Each scorer gives a token a gain if it looks random and a loss if it looks like language or
// code, and a run is a stretch whose gains come to [Enough]. Scores are very roughly bits.
package opaque

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"vigil/internal/secrets/lex"
)

// Enough is the weight of pieces that makes data opaque. A key of 16 bytes has it, and a short commit id does not.
const Enough = 96

const (
	chunkSize = 8 << 20 // bytes that are looked at together
	maxPieces = 1 << 16
	timeLimit = 20 * time.Second
)

// Piece is a part of a run, or a random-looking token that stands alone.
type Piece struct {
	// Key is a hash of its symbols, which stays the same when the spaces and punctuation among them change.
	Key    uint64
	Weight float32
	lex.Span
}

// Summary is the opaque data in a file.
type Summary struct {
	Pieces []Piece
	// Partial is set if there was too much to list, or to read in time. The file must then be taken for opaque.
	Partial bool
}

// Scan reads a file's content to its end.
func Scan(r io.Reader) (Summary, error) {
	var summary Summary
	for offset, deadline := 0, time.Now().Add(timeLimit); ; offset += chunkSize {
		chunk, err := io.ReadAll(io.LimitReader(r, chunkSize))
		if err != nil {
			return Summary{Partial: true}, fmt.Errorf("look for opaque data: %w", err)
		}
		pieces, isBinary := piecesOf(chunk)
		for _, p := range pieces {
			p.Start, p.End = p.Start+offset, p.End+offset
			summary.Pieces = append(summary.Pieces, p)
		}
		isLast := len(chunk) < chunkSize
		if len(summary.Pieces) > maxPieces || !isLast && (isBinary || time.Now().After(deadline)) {
			return Summary{Partial: true}, nil
		}
		if isLast {
			return summary, nil
		}
	}
}

// In reports whether a short text is opaque.
func In(text string) bool {
	pieces, _ := piecesOf([]byte(text))
	return Weight(pieces) >= Enough
}

// Weight adds up the different pieces in a list.
func Weight(pieces []Piece) (weight float32) {
	counted := map[uint64]bool{}
	for _, p := range pieces {
		if !counted[p.Key] {
			counted[p.Key], weight = true, weight+p.Weight
		}
	}
	return weight
}

// piecesOf makes binary data one piece, since no formatter rewrites that.
func piecesOf(data []byte) (pieces []Piece, isBinary bool) {
	const binaryBytes, binaryShare = 64, 8 // at least so many stray bytes, and one in so many
	s := newScanner(data)
	for s.next() {
		if s.strays >= binaryBytes && s.strays*binaryShare >= s.token.End-s.firstStray {
			return []Piece{whole(data, lex.Span{End: len(data)})}, true
		}
	}
	return append(s.finish(), narrowBlocks(data)...), false
}

// whole is a piece that is opaque by itself.
func whole(data []byte, in lex.Span) Piece {
	return Piece{Key: keyOf(data[in.Start:in.End]), Weight: Enough, Span: in}
}

// keyOf is a strong hash, so that new data cannot be made to pass for old.
func keyOf(symbols []byte) uint64 {
	sum := sha256.Sum256(symbols)
	return binary.BigEndian.Uint64(sum[:])
}
