package detect

import "math/bits"

// placement is one way to lay a value over a folded text.
type placement struct {
	print *Print
	turn  turn
	start int // of the value in the folded text; negative if its head is cut off
}

// literal finds values in text, whatever their case and whatever lies between
// their characters.
func (s *search) literal(text []byte) []hit {
	defer s.release(s.used)
	l := laying{search: s, text: text, folded: fold(s.take(len(text)), text)}
	for block, entries := range s.candidates(l.folded) {
		l.confirm(block, entries)
	}
	return l.hits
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
func (s *search) candidates(folded []byte) func(yield func(span, []entry) bool) {
	return func(yield func(span, []entry) bool) {
		for sizes := s.tags.sizes.Load(); sizes != 0; sizes &= sizes - 1 {
			size := bits.TrailingZeros32(sizes)
			for end, tag := s.sift(folded, size, size); end > 0; end, tag = s.sift(folded, end+1, size) {
				if entries := s.lookup(tag); len(entries) > 0 && !yield(span{end - size, end}, entries) {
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
	set, k0, k1 := s.tags.bits, s.tagKey[0], s.tagKey[1]
	window, mask := pack(folded[from-size:from-1]), uint64(1)<<(5*size)-1
	k0 ^= uint64(size) << 60
	if len(set) == 0 { // never so, but it spares the loop its bounds check
		return 0, 0
	}
	for i, c := range folded[from-1:] {
		window = roll(window, c)
		tag := mix(window&mask, k0, k1)
		if set[int(tag>>6)&(len(set)-1)].Load()>>(tag&63)&1 != 0 {
			return from + i, tag
		}
	}
	return 0, 0
}

// laying turns the blocks found in one text into hits.
type laying struct {
	*search
	text, folded []byte

	hits   []hit
	placed map[placement]int // index in hits
	at     []int32           // the offset in text of each folded character
}

// confirm checks a window that passed the sieve against the real hashes.
func (l *laying) confirm(block span, entries []entry) {
	for _, e := range entries {
		p := placement{e.print, e.Turn, block.start - int(e.Offset)}
		i, seen := l.placed[p]
		if seen && l.hits[i].whole || !l.spend(blockSize) || l.sum(domainBlock, l.folded[block.start:block.end]) != e.Sum {
			continue
		}
		if l.placed == nil {
			l.placed, l.at = map[placement]int{}, offsets(l.text, func(c byte) bool { return foldTable[c] != 0 })
		}
		if seen {
			h := l.fragment(p, block)
			l.hits[i].extent, l.hits[i].core = l.hits[i].extent.join(h.extent), l.hits[i].core.join(h.core)
			continue
		}
		h, ok := l.whole(p)
		if !ok && e.Anchor {
			continue
		}
		if !ok {
			h = l.fragment(p, block)
		}
		h.id, h.spelling = e.print.ID, e.Turn.String()
		if in := l.inText(block); h.spelling == "" && in.end-in.start >= 2*(block.end-block.start)-1 {
			h.spelling = "spread"
		}
		l.placed[p] = len(l.hits)
		l.hits = append(l.hits, h)
	}
}

func (l *laying) inText(folded span) span {
	return span{int(l.at[folded.start]), int(l.at[folded.end-1]) + 1}
}

// whole checks whether all of the value is there.
func (l *laying) whole(p placement) (hit, bool) {
	shape := p.print.shape
	all := span{p.start, p.start + int(shape.Length)}
	if all.start < 0 || all.end > len(l.folded) || !l.spend(int(shape.Length)) ||
		l.sum(domainFolded, p.turn.apply(l.folded[all.start:all.end])) != shape.Folded {
		return hit{}, false
	}
	lead, trail := int(shape.Lead), int(shape.Trail)
	if p.turn == reversed {
		lead, trail = trail, lead
	}
	core := l.inText(all)
	extent := span{max(core.start-lead, 0), min(core.end+trail, len(l.text))}
	if shape.Length >= minLoose && lead+trail == 0 || l.id(p.turn.apply(l.text[extent.start:extent.end])) == p.print.ID {
		return hit{extent: extent, core: core, whole: true}, true
	}
	// The symbols at its ends are spelled in some other way, or left off.
	symbol := func(c byte) bool { return !isAlnum(c) && !isBreak(c) }
	extent.start = skipBack(l.text[extent.start:], core.start-extent.start, symbol) + extent.start
	extent.end = skip(l.text[:extent.end], core.end, symbol)
	return hit{extent: extent, core: core, whole: true}, shape.Length >= minLoose
}

// fragment grows a block into the characters around it, as far as they could
// still be the value's. No hash covers fewer than a block, so it goes by the
// look of the text, and stops at a break that the block itself does not have.
func (l *laying) fragment(p placement, block span) hit {
	core := l.inText(block)
	var inBlock [256]bool
	for _, c := range l.text[core.start:core.end] {
		inBlock[c] = true
	}
	joined := func(i int) bool { // whether folded characters i-1 and i belong together
		for _, c := range l.text[l.at[i-1]+1 : l.at[i]] {
			if isBreak(c) && !inBlock[c] {
				return false
			}
		}
		return true
	}
	grown := block
	for grown.start > max(p.start, 0) && joined(grown.start) {
		grown.start--
	}
	for grown.end < min(p.start+int(p.print.shape.Length), len(l.folded)) && joined(grown.end) {
		grown.end++
	}
	extent := l.inText(grown)
	l.spend(extent.end - extent.start)
	return hit{extent: extent, core: core}
}

// isBreak is true of the bytes that end a value in running text.
func isBreak(c byte) bool { return c <= ' ' || c == '"' || c == '\'' || c == '`' }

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
