package fingerprint

import (
	"encoding/base64"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
)

// blockOffsets chooses the blocks of a value, as offsets into its folded form.
// It leaves out whatever other values share or innocent text may hold: an
// issuer's prefix, a JWT's claims, a key's header and public half, and words.
func blockOffsets(value string) []int {
	if !lex.IsRandom(value) {
		return nil
	}
	usable := make([]bool, len(value))
	for _, part := range detect.SecretParts(value) {
		for i := part.Start; i < part.End; i++ {
			usable[i] = true
		}
	}
	for start, end := range lex.Segments(value) {
		if end-start >= 7 && lex.IsWord(value[start:end]) && !lex.Every(value[start:end], lex.IsHex) {
			clear(usable[start:end])
		}
	}
	var offsets, run []int // run: where in the value the next block's characters are
	folded := 0
	for i := range len(value) {
		if !lex.IsAlnum(value[i]) {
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

// distinctive reports whether a block is unlikely to be met anywhere else.
func distinctive(block string) bool {
	return lex.Variety(block) >= 6 && lex.Count(block, lex.IsLetter) > 0 && lex.Patterned(block) < 8 && !encodesWords(block)
}

// encodesWords reports whether a block is base64 of lower-case text or JSON, as
// the constant part of many tokens is.
func encodesWords(block string) bool {
	plain := func(c byte) bool { return lex.IsLower(c) || strings.IndexByte(`{}[]":,./_- `, c) >= 0 }
	for phase := range 4 {
		decoded, err := base64.RawStdEncoding.DecodeString((strings.Repeat("A", phase) + block + "AAA")[:(phase+len(block)+3)/4*4])
		if err == nil && lex.Every(decoded[(phase*6+7)/8:(phase+len(block))*6/8], plain) {
			return true
		}
	}
	return false
}
