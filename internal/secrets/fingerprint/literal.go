package fingerprint

import (
	"math/bits"

	"vigil/internal/secrets/lex"
)

// placement is one way to lay a value over a folded text.
type placement struct {
	print   *Print
	variant variant
	start   int // of the value in the folded text; negative if its head is cut off
}

// literal finds values in text, whatever their case and whatever lies between
// their characters.
func (s *search) literal(text []byte) []hit {
	defer s.release(s.used)
	m := matcher{search: s, text: text, folded: fold(s.take(len(text)), text)}
	for block, entries := range s.candidates(m.folded) {
		m.confirm(block, entries)
	}
	return m.hits
}

// suspect reports whether text seems to hold a block of any value. It overwrites text.
func (s *search) suspect(text []byte) bool {
	for range s.candidates(fold(text, text)) {
		return true
	}
	return false
}

// candidates yields each window of a folded text whose tag is known, with the
// blocks that have that tag.
func (s *search) candidates(folded []byte) func(yield func(lex.Span, []entry) bool) {
	return func(yield func(lex.Span, []entry) bool) {
		for sizes := s.tags.sizes.Load(); sizes != 0; sizes &= sizes - 1 {
			size := bits.TrailingZeros32(sizes)
			for end, tag := s.sift(folded, size, size); end > 0; end, tag = s.sift(folded, end+1, size) {
				if entries := s.index.lookup(tag); len(entries) > 0 && !yield(lex.Span{Start: end - size, End: end}, entries) {
					return
				}
			}
		}
	}
}

// sift returns the end and tag of the first window that passes the sieve and
// ends at or after from. The end is 0 if there is none.
func (s *search) sift(folded []byte, from, size int) (end int, tag uint32) {
	if from > len(folded) {
		return 0, 0
	}
	set, k0, k1 := s.tags.bits, s.index.tagKey[0], s.index.tagKey[1]
	window, mask := lex.Pack(folded[from-size:from-1]), uint64(1)<<(5*size)-1
	k0 ^= uint64(size) << 60
	if len(set) == 0 { // never so, but it spares the loop its bounds check
		return 0, 0
	}
	for i, c := range folded[from-1:] {
		window = lex.Roll(window, c)
		tag := mix(window&mask, k0, k1)
		if set[int(tag>>6)&(len(set)-1)].Load()>>(tag&63)&1 != 0 {
			return from + i, tag
		}
	}
	return 0, 0
}

// matcher turns the blocks found in one text into hits.
type matcher struct {
	search       *search
	text, folded []byte

	hits   []hit
	placed map[placement]int // index in hits
	at     []int32           // the offset in text of each folded character
}

// confirm checks a window that passed the sieve against the real hashes.
func (m *matcher) confirm(block lex.Span, entries []entry) {
	for _, e := range entries {
		p := placement{e.print, e.Variant, block.Start - int(e.Offset)}
		i, seen := m.placed[p]
		known := seen && m.hits[i].whole
		if known || !m.search.spend(blockSize) || m.search.index.sum(domainBlock, m.folded[block.Start:block.End]) != e.Sum {
			continue
		}
		if m.placed == nil {
			m.placed, m.at = map[placement]int{}, offsets(m.text, func(c byte) bool { return foldTable[c] != 0 })
		}
		if seen {
			h := m.fragment(p, block)
			m.hits[i].extent, m.hits[i].core = m.hits[i].extent.Join(h.extent), m.hits[i].core.Join(h.core)
			continue
		}
		h, ok := m.whole(p)
		if !ok && e.Anchor {
			continue
		}
		if !ok {
			h = m.fragment(p, block)
		}
		h.id = e.print.ID
		m.placed[p] = len(m.hits)
		m.hits = append(m.hits, h)
	}
}

func (m *matcher) inText(folded lex.Span) lex.Span {
	return lex.Span{Start: int(m.at[folded.Start]), End: int(m.at[folded.End-1]) + 1}
}

// whole checks whether all of the value is there.
func (m *matcher) whole(p placement) (hit, bool) {
	shape := p.print.shape
	all := lex.Span{Start: p.start, End: p.start + int(shape.Length)}
	if all.Start < 0 || all.End > len(m.folded) || !m.search.spend(int(shape.Length)) ||
		m.search.index.sum(domainFolded, p.variant.apply(m.folded[all.Start:all.End])) != shape.Folded {
		return hit{}, false
	}
	lead, trail := int(shape.Lead), int(shape.Trail)
	if p.variant == reversed {
		lead, trail = trail, lead
	}
	core := m.inText(all)
	extent := lex.Span{Start: max(core.Start-lead, 0), End: min(core.End+trail, len(m.text))}
	if shape.Length >= minLoose && lead+trail == 0 || m.search.index.id(p.variant.apply(m.text[extent.Start:extent.End])) == p.print.ID {
		return hit{extent: extent, core: core, whole: true}, true
	}
	// The symbols at its ends are spelled in some other way, or left off.
	symbol := func(c byte) bool { return !lex.IsAlnum(c) && !lex.IsBreak(c) }
	extent.Start = lex.SkipBack(m.text[extent.Start:], core.Start-extent.Start, symbol) + extent.Start
	extent.End = lex.Skip(m.text[:extent.End], core.End, symbol)
	return hit{extent: extent, core: core, whole: true}, shape.Length >= minLoose
}

// fragment grows a block into the characters around it, as far as they could
// still be the value's. No hash covers fewer than a block, so it goes by the
// look of the text, and stops at a break that the block itself does not have.
func (m *matcher) fragment(p placement, block lex.Span) hit {
	core := m.inText(block)
	var inBlock [256]bool
	for _, c := range m.text[core.Start:core.End] {
		inBlock[c] = true
	}
	joined := func(i int) bool { // whether folded characters i-1 and i belong together
		for _, c := range m.text[m.at[i-1]+1 : m.at[i]] {
			if lex.IsBreak(c) && !inBlock[c] {
				return false
			}
		}
		return true
	}
	grown := block
	for grown.Start > max(p.start, 0) && joined(grown.Start) {
		grown.Start--
	}
	for grown.End < min(p.start+int(p.print.shape.Length), len(m.folded)) && joined(grown.End) {
		grown.End++
	}
	extent := m.inText(grown)
	m.search.spend(extent.End - extent.Start)
	return hit{extent: extent, core: core}
}

// offsets lists where the bytes of a class are.
func offsets(text []byte, is func(byte) bool) []int32 {
	at := make([]int32, 0, len(text))
	for i, c := range text {
		if is(c) {
			at = append(at, int32(i))
		}
	}
	return at
}
