package fingerprint

import (
	"compress/bzip2"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"

	"vigil/internal/secrets/lex"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// inflater holds the readers that a search reuses, since most of what looks like
// the start of a stream is none.
type inflater struct {
	source source
	flate  io.ReadCloser
	gzip   gzip.Reader
	// A header of a few bytes makes each of these allocate a window of many megabytes.
	zstd *zstd.Decoder
	xz   *xz.Reader
}

// What opening a stream is charged, in bytes of the budget.
const (
	openCost      = 64
	heavyOpenCost = 256 << 10
)

// minStream is the size of the shortest stream that is opened.
const minStream = 13

// A stream can start at two bytes whose entries here have a bit in common.
var (
	firstByte  = [256]byte{0x1f: 1, 'x': 2, 'P': 4, 'B': 8, 0x28: 16, 0xfd: 32}
	secondByte = [256]byte{0x8b: 1, 0x01: 2, 0x5e: 2, 0x9c: 2, 0xda: 2, 'K': 4, 'Z': 8, 0xb5: 16, '7': 32}
)

// streams searches each compressed stream that starts anywhere in data. That
// covers the containers too: git's objects and packs, zip and tar. One that is too
// long to hold is left to [fileSearch.stream], if data is a part of a file.
func (s *search) streams(hits []hit, data []byte, depth int) []hit {
	for i := 0; i+minStream <= len(data); i++ {
		if firstByte[data[i]]&secondByte[data[i+1]] == 0 {
			continue
		}
		r := s.open(data[i:])
		if r == nil {
			continue
		}
		before := s.err
		plain := s.drain(r)
		in := lex.Span{Start: i, End: len(data) - s.source.Len()}
		if long := s.long; long != nil && long.isOwn(data) && s.budget > maxFile {
			if isCut := long.continues && in.End == len(data); isCut || before == nil && s.err != nil {
				long.starts, s.err, plain = append(long.starts, i), before, nil
			}
		}
		if len(plain) >= minFolded {
			hits = lift(hits, s.binary(plain, depth+1), func(lex.Span) lex.Span { return in })
		}
		// Each byte that a false start has read is paid for, so a search stays linear.
		if !s.spend(openCost + in.End - in.Start) {
			break
		}
	}
	return hits
}

// open returns a reader for the stream at the start of data, or nil.
func (s *search) open(data []byte) io.Reader {
	has := func(magic string) bool { return string(data[:len(magic)]) == magic }
	switch {
	case data[0] == 'x':
		return s.deflated(data[2:]) // zlib
	case has("\x1f\x8b\x08"):
		s.source.Reset(data)
		if s.gzip.Reset(&s.source) == nil {
			s.gzip.Multistream(false)
			return &s.gzip
		}
		s.spend(len(data) - s.source.Len())
	case has("PK\x03\x04") && data[8] == 8 && len(data) > 30:
		header := 30 + int(binary.LittleEndian.Uint16(data[26:])) + int(binary.LittleEndian.Uint16(data[28:]))
		return s.deflated(data[min(header, len(data)):]) // zip
	case has("BZh") && string(data[4:10]) == "1AY&SY" && s.spend(heavyOpenCost):
		s.source.Reset(data)
		return bzip2.NewReader(&s.source)
	case has("\x28\xb5\x2f\xfd") && s.spend(heavyOpenCost):
		s.source.Reset(data)
		if s.resetZstd() == nil {
			return s.zstd
		}
	case has("\xfd7zXZ\x00") && s.spend(heavyOpenCost):
		s.source.Reset(data)
		if s.resetXZ() == nil {
			return s.xz
		}
	}
	return nil
}

func (in *inflater) resetZstd() (err error) {
	if in.zstd == nil {
		// With no concurrency the decoder starts no goroutine, and need not be closed.
		if in.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxFile)); err != nil {
			return err
		}
	}
	return in.zstd.Reset(&in.source)
}

func (in *inflater) resetXZ() (err error) {
	if in.xz == nil {
		if in.xz, err = xz.NewReader(nil, xz.DefaultDictMax); err != nil {
			return err
		}
	}
	return in.xz.Reset(&in.source)
}

func (s *search) deflated(data []byte) io.Reader {
	s.source.Reset(data)
	if r, ok := s.flate.(flate.Resetter); !ok || r.Reset(&s.source, nil) != nil {
		s.flate = flate.NewReader(&s.source)
	}
	return s.flate
}

// rawDeflate searches data as deflate with no header, which only a try can tell.
func (s *search) rawDeflate(data []byte, depth int) []hit {
	if kind := data[0] >> 1 & 3; kind == 3 || !s.spend(openCost) {
		return nil
	}
	plain := s.drain(s.deflated(data))
	if len(plain) < minLoose || !lex.Every(plain[:minLoose], lex.IsText) {
		return nil
	}
	return lift(nil, s.binary(plain, depth+1), func(lex.Span) lex.Span { return lex.Span{Start: 0, End: len(data)} })
}

// drain returns all that a stream gives. A damaged stream still gives its
// beginning to whoever receives it, so its error is of no interest.
func (s *search) drain(r io.Reader) []byte {
	limit := max(min(s.budget, maxFile), 0)
	plain, _ := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(plain) > limit {
		s.err = fmt.Errorf("%w: a compressed stream in it inflates to more than %d MiB", ErrLimit, limit>>20)
		return plain[:min(limit, window)]
	}
	return plain
}
