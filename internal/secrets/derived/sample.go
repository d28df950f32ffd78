package derived

import (
	"hash/maphash"
	"slices"

	"vigil/internal/secrets/files"
)

const samplePieces, pieceSize = 16, 16

// sample is a hash of each of a few short pieces of a file, which tells it from one that was rewritten whole. It is
// never stored.
type sample struct {
	seed   maphash.Seed
	pieces []piece
}

type piece struct {
	at, size int64
	sum      uint64
}

func sampleOf(f *files.File) sample {
	s := sample{seed: maphash.MakeSeed()}
	for at := int64(0); at < f.Info.Size; at += max(pieceSize, f.Info.Size/samplePieces) {
		s.pieces = append(s.pieces, piece{at: at, size: min(pieceSize, f.Info.Size-at)})
	}
	var ok bool
	if s.pieces, ok = s.read(f); !ok {
		return sample{}
	}
	return s
}

func (s sample) read(f *files.File) ([]piece, bool) {
	r, err := f.Reader()
	if err != nil {
		return nil, false
	}
	defer r.Close()
	pieces := slices.Clone(s.pieces)
	for i, p := range pieces {
		var data [pieceSize]byte
		n, _ := r.ReadAt(data[:p.size], p.at) // a short read gives another sum
		pieces[i].sum = maphash.Bytes(s.seed, data[:n])
	}
	return pieces, true
}

// isGoneFrom reports whether no piece of the sample is where it was.
func (s sample) isGoneFrom(f *files.File) bool {
	if s.pieces == nil {
		return false
	}
	now, ok := s.read(f)
	return ok && !slices.ContainsFunc(now, func(p piece) bool { return slices.Contains(s.pieces, p) })
}
