package fingerprint

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"vigil/internal/secrets/lex"
)

// radix is an encoding that spells a fixed number of bits with each symbol.
//
// A secret may start at any symbol, and anything may lie between the symbols. So
// the text is not cut into candidates: all its symbols are packed into one
// stream of bits, and that is searched for text at every phase at once.
type radix struct {
	width int
	// phases has a bit for each position in a packed byte at which a decoded byte can start.
	phases byte
	// symbols holds value<<8 | width for each symbol, and 0 for other bytes.
	symbols [256]uint16
}

func newRadix(width int, phases byte, alphabets ...string) *radix {
	r := &radix{width: width, phases: phases}
	for _, alphabet := range alphabets {
		for value, c := range []byte(alphabet) {
			r.symbols[c] = uint16(value<<8 | width)
		}
	}
	return r
}

var (
	radix64 = newRadix(6, 0xaa, lex.UpperLetters+lex.LowerLetters+lex.Digits+"+/", lex.UpperLetters+lex.LowerLetters+lex.Digits+"-_")
	radix32 = newRadix(5, 0xff, lex.UpperLetters+"234567", lex.LowerLetters+"234567")
	radix16 = newRadix(4, 0x88, lex.Digits+"ABCDEF", lex.Digits+"abcdef")
)

func (r *radix) has(c byte) bool { return r.symbols[c] != 0 }

// minEncoded is the length of the shortest secret in base64.
const minEncoded = 11

// padding is the slack after packed bits, so that they can be read by the word.
const padding = 24

// pack writes the bits of text's symbols to dst, and returns how many there are.
// dst must be zero, and longer than text by the padding.
func (r *radix) pack(dst, text []byte) int {
	var acc uint64
	var size uint
	for len(text) > 0 {
		var chunk [8]byte // its bits and those of a part byte fit in a word
		if len(text) >= len(chunk) {
			chunk, text = [8]byte(text), text[8:]
		} else {
			text = text[copy(chunk[:], text):]
		}
		at, held := size>>3, size&7
		for i := 0; i < len(chunk); i += 2 {
			a, b := uint(r.symbols[chunk[i]]), uint(r.symbols[chunk[i+1]])
			acc = acc<<((a+b)&63) | uint64(a>>8<<(b&63)|b>>8)
			held += (a + b) & 63
		}
		binary.BigEndian.PutUint64(dst[at:], acc<<(64-held))
		size = at<<3 + held
	}
	return int(size)
}

// origin maps offsets in the packed bits of text back to text.
func (r *radix) origin(text []byte) func(lex.Span) lex.Span {
	var at []int32
	return func(in lex.Span) lex.Span {
		if at == nil {
			at = offsets(text, r.has)
		}
		end := int(at[(in.End-1)/r.width]) + 1
		return lex.Span{Start: int(at[in.Start/r.width]), End: lex.Skip(text[:min(end+6, len(text))], end, lex.IsPadding)}
	}
}

// shifted copies into dst the bytes that start at a bit offset of packed.
func shifted(dst, packed []byte, bit int) []byte {
	src, phase := packed[bit>>3:], uint(bit&7)
	i := 0
	for ; i+8 <= len(dst); i += 8 {
		binary.BigEndian.PutUint64(dst[i:], binary.BigEndian.Uint64(src[i:])<<phase|uint64(src[i+8])>>(8-phase))
	}
	for ; i < len(dst); i++ {
		dst[i] = byteAt(packed, bit+8*i)
	}
	return dst
}

func byteAt(packed []byte, bit int) byte {
	return byte(binary.BigEndian.Uint16(packed[bit>>3:]) >> (8 - bit&7))
}

// stretches searches each stretch of text that decodes from one radix. A stretch
// grows from a seed of eight printable bytes, which random bits rarely give.
func (s *search) stretches(hits []hit, r *radix, text []byte, depth int) []hit {
	defer s.release(s.used)
	packed := s.take(len(text) + padding)
	size := r.pack(packed, text)
	var origin func(lex.Span) lex.Span
	var searched [8]int // by phase, the bit up to which it is done
	phases := uint64(r.phases) * 0x0101010101010101
	// A bit of bad1 is set if the byte that starts there is not printable; of
	// bad2, bad4 and bad8, if any of so many bytes up to that one is not.
	last1, last2, last4 := ^uint64(0), ^uint64(0), ^uint64(0)
	for at := 0; at*8 < size; at += 8 {
		w, next := binary.BigEndian.Uint64(packed[at:]), uint64(packed[at+8])
		bad1 := w | ^(w<<1 | next>>7 | w<<2 | next>>6)
		bad2 := bad1 | bad1>>8 | last1<<56
		bad4 := bad2 | bad2>>16 | last2<<48
		bad8 := bad4 | bad4>>32 | last4<<32
		last1, last2, last4 = bad1, bad2, bad4
		for seeds := ^bad8 & phases; seeds != 0; {
			n := bits.LeadingZeros64(seeds)
			seeds &^= 1 << (63 - n)
			bit := at*8 + n
			if bit < searched[bit&7] || bit+8 > size {
				if searched[bit&7] >= at*8+64 {
					seeds &^= 0x8080808080808080 >> (bit & 7)
				}
				continue
			}
			in := lex.Span{Start: reach(packed, bit-56, -8, searched[bit&7], size), End: reach(packed, bit, 8, 0, size) + 8}
			searched[bit&7] = in.End
			mark := s.used
			inner := s.view(shifted(s.take((in.End-in.Start)/8), packed, in.Start), depth+1)
			s.release(mark)
			if len(inner) == 0 {
				continue
			}
			if origin == nil {
				origin = r.origin(text)
			}
			from := origin
			hits = lift(hits, inner, func(o lex.Span) lex.Span { return from(lex.Span{Start: in.Start + 8*o.Start, End: in.Start + 8*o.End}) })
		}
	}
	return hits
}

// reach walks from the byte at a bit offset to the last byte of its stretch. It
// steps over two odd bytes, which is an accented letter.
func reach(packed []byte, bit, step, low, high int) int {
	for next, odd := bit+step, 0; next >= low && next+8 <= high && odd <= 2; next += step {
		if odd++; lex.IsText(byteAt(packed, next)) {
			bit, odd = next, 0
		}
	}
	return bit
}

// longRuns searches each long run of symbols for what cannot be told from noise:
// compressed streams, and at the top level, an encoding written backwards.
func (s *search) longRuns(hits []hit, text []byte, depth int) []hit {
	const least = 16 // symbols
	for i := 0; i+least <= len(text) && s.budget >= 0; {
		if start := i + lex.SkipBack(text[i:], least, lex.IsBase64); start > i {
			i = start
			continue
		}
		run := lex.Span{Start: i, End: wrappedEnd(text, i)}
		i = run.End
		symbols := text[run.Start:run.End]
		r := radixOf(symbols[max(len(symbols)-2*least, 0):])
		mark := s.used
		if depth == 0 {
			padded := lex.Span{Start: lex.SkipBack(text, run.Start, lex.IsPadding), End: run.End}
			back := append(s.take(padded.End - padded.Start)[:0], text[padded.Start:padded.End]...)
			slices.Reverse(back)
			hits = lift(hits, s.stretches(nil, r, back, depth), func(in lex.Span) lex.Span {
				return lex.Span{Start: padded.End - in.End, End: padded.End - in.Start}
			})
		}
		if len(symbols) >= 2*least {
			run.End = lex.Skip(text, run.End, lex.IsPadding)
			hits = lift(hits, s.packedStreams(r, symbols, depth), func(lex.Span) lex.Span { return run })
		}
		s.release(mark)
	}
	return hits
}

// packedStreams searches the compressed streams that start at any phase of the symbols.
func (s *search) packedStreams(r *radix, symbols []byte, depth int) []hit {
	packed := s.take(len(symbols) + padding)
	size := r.pack(packed, symbols)
	buffer := s.take(size / 8)
	hits := s.rawDeflate(packed[:size/8], depth)
	for phase := range 8 {
		if r.phases<<phase&0x80 != 0 {
			hits = s.streams(hits, shifted(buffer[:(size-phase)/8], packed, phase), depth)
		}
	}
	return hits
}

// wrappedEnd returns the end of the run of symbols at text[i], over line breaks.
func wrappedEnd(text []byte, i int) int {
	for {
		end := lex.Skip(text, i, lex.IsBase64)
		next := lex.Skip(text, end, func(c byte) bool { return c <= ' ' })
		if end-i < 16 || next == end || next == len(text) || text[end] != '\n' && text[end] != '\r' || !lex.IsBase64(text[next]) {
			return end
		}
		i = next
	}
}

// radixOf guesses the radix from a sample: the narrowest that fits it.
func radixOf(sample []byte) *radix {
	hex, upper, lower := 0, 0, 0
	for _, c := range sample {
		if c <= ' ' || radix16.has(c) {
			hex++
		}
		if c <= ' ' || radix32.has(c) && !lex.IsLower(c) {
			upper++
		}
		if c <= ' ' || radix32.has(c) && !lex.IsUpper(c) {
			lower++
		}
	}
	switch len(sample) {
	case hex:
		return radix16
	case upper, lower:
		return radix32
	}
	return radix64
}
