package detect

import (
	"encoding/base64"
	"strings"
)

// span is a half-open range of offsets.
type span struct{ start, end int }

func (s span) overlaps(o span) bool { return s.start < o.end && o.start < s.end }
func (s span) holds(o span) bool    { return s.start <= o.start && o.end <= s.end }
func (s span) join(o span) span     { return span{min(s.start, o.start), max(s.end, o.end)} }

// blockOffsets chooses the blocks of a value, as offsets into its folded form.
// It leaves out whatever other values share or innocent text may hold: an
// issuer's prefix, a JWT's claims, a key's header and public half, and words.
func blockOffsets(value string) []int {
	if !random(value) {
		return nil
	}
	usable := make([]bool, len(value))
	for _, part := range secretParts(value) {
		for i := part.start; i < part.end; i++ {
			usable[i] = true
		}
	}
	for start, end := range segments(value) {
		if end-start >= 7 && word(value[start:end]) && !every(value[start:end], isHex) {
			clear(usable[start:end])
		}
	}
	var offsets, run []int // run: where in the value the next block's characters are
	folded := 0
	for i := range len(value) {
		if !isAlnum(value[i]) {
			continue
		}
		folded++
		if run = append(run, i); !usable[i] {
			run = nil
		}
		if len(run) < blockSize {
			continue
		}
		if distinctive(value[run[0] : i+1]) {
			offsets, run = append(offsets, folded-blockSize), nil
		} else {
			run = run[1:]
		}
	}
	if len(offsets) <= maxBlocks {
		return offsets
	}
	sample := make([]int, maxBlocks)
	for i := range sample {
		sample[i] = offsets[i*len(offsets)/maxBlocks]
	}
	return sample
}

// secretParts returns the parts of a value that only its owner knows.
func secretParts(value string) []span {
	if parts, ok := privateParts(value); ok {
		return parts
	}
	if dot := strings.LastIndexByte(value, '.'); strings.Contains(value[:dot+1], "eyJ") && strings.Count(value, ".") >= 2 {
		return []span{{dot + 1, len(value)}} // a JWT's signature
	}
	start := 0
	if issuer, prefix := builtin().issuerOf(value); issuer != nil {
		start = min(max(len(prefix), issuer.Constant), len(value))
	}
	if len(value) > 256 { // a format that long has a header
		start = max(start, 48)
	}
	// Short leading labels, as in "acme_live_", are a prefix whoever issued it.
	for {
		end := skip(value, start, isAlnum)
		label := value[start:end]
		if end == len(value) || !every(label, isLetter) || len(label) > 4 && !word(label) ||
			label != strings.ToLower(label) && label != strings.ToUpper(label) {
			return []span{{start, len(value)}}
		}
		start = end + 1
	}
}

// distinctive reports whether a block is unlikely to be met anywhere else.
func distinctive(block string) bool {
	return variety(block) >= 6 && count(block, isLetter) > 0 && patterned(block) < 8 && !encodesWords(block)
}

// encodesWords reports whether a block is base64 of lower-case text or JSON, as
// the constant part of many tokens is.
func encodesWords(block string) bool {
	plain := func(c byte) bool { return isLower(c) || strings.IndexByte(`{}[]":,./_- `, c) >= 0 }
	for phase := range 4 {
		decoded, err := base64.RawStdEncoding.DecodeString((strings.Repeat("A", phase) + block + "AAA")[:(phase+len(block)+3)/4*4])
		if err == nil && every(decoded[(phase*6+7)/8:(phase+len(block))*6/8], plain) {
			return true
		}
	}
	return false
}
