package detect

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	blockSize = 12  // letters and digits in a block
	minFolded = 5   // a value with fewer letters and digits cannot be found again
	minLoose  = 8   // one with fewer than this must be spelled with its own case and symbols
	maxBlocks = 128 // a longer value is sampled evenly
	idSize    = 16  // bytes

	printVersion = "v1"
)

// Print is all that is stored of a value: keyed hashes, and lengths.
//
// A value is matched in its folded form, which is its letters and digits in
// lower case, so that separators, line breaks and case make no difference.
type Print struct {
	// ID is the keyed hash of the exact value, in hex.
	ID string
	// Blocks holds the hash of each block, once for each turn.
	Blocks []Block

	shape shape
}

// shape describes a whole value. Its fields are exported for encoding/binary.
type shape struct {
	Folded      uint64 // keyed hash of the folded value
	Length      uint32 // of the folded value
	Lead, Trail uint8  // bytes before the first letter or digit, and after the last
}

// Block is the fingerprint of 12 characters of a folded value, or of all of a
// shorter one. The blocks of a value never overlap.
type Block struct {
	Sum uint64 // HMAC-SHA-256, truncated
	// Tag is a cheap keyed hash of the same characters, all of them at once. It
	// spares the search an HMAC at every position.
	Tag    uint32
	Offset uint32 // in the folded value, as turned
	Turn   turn
	// Anchor marks a block that could turn up in innocent text. It only says
	// where to look for the whole value.
	Anchor bool
}

// turn is a spelling that maps each block to another block. It is hashed in
// advance, which spares the search a pass over the text.
type turn uint8

const (
	forward turn = iota
	reversed
	rot13
	turns
)

func (t turn) String() string { return [turns]string{"", "reversed", "rot13"}[t] }

// apply returns a turned copy of s. Every turn is its own inverse.
func (t turn) apply(s []byte) []byte {
	out := bytes.Clone(s)
	switch t {
	case reversed:
		slices.Reverse(out)
	case rot13:
		for i, c := range out {
			if isLetter(c) {
				base := 'A' | c&0x20
				out[i] = base + (c-base+13)%26
			}
		}
	default:
	}
	return out
}

// Print fingerprints a value. It does not add it to the index.
func (x *Index) Print(value string) Print {
	raw := []byte(value)
	p := Print{ID: x.id(raw)}
	folded := fold(make([]byte, len(raw)), raw)
	if len(folded) < minFolded {
		return p
	}
	other := func(c byte) bool { return !isAlnum(c) }
	p.shape = shape{
		Folded: x.sum(domainFolded, folded),
		Length: uint32(len(folded)),
		Lead:   uint8(min(skip(value, 0, other), 255)),
		Trail:  uint8(min(len(value)-skipBack(value, len(value), other), 255)),
	}
	offsets := blockOffsets(value)
	anchor := len(offsets) == 0
	if anchor {
		offsets = []int{0}
	}
	size := min(blockSize, len(folded))
	for _, offset := range offsets {
		for t := range turns {
			block, at := t.apply(folded[offset:offset+size]), offset
			if t == reversed {
				at = len(folded) - offset - size
			}
			p.Blocks = append(p.Blocks, Block{
				Sum: x.sum(domainBlock, block), Tag: x.tag(pack(block), size), Offset: uint32(at), Turn: t, Anchor: anchor,
			})
		}
	}
	return p
}

// MarshalText implements [encoding.TextMarshaler].
func (p Print) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.BigEndian, p.shape)
	if err == nil {
		data, err = binary.Append(data, binary.BigEndian, p.Blocks)
	}
	if err != nil {
		return nil, fmt.Errorf("encode fingerprint: %w", err)
	}
	return base64.RawURLEncoding.AppendEncode([]byte(printVersion+"."+p.ID+"."), data), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Print) UnmarshalText(text []byte) error {
	parts := strings.Split(string(text), ".")
	if len(parts) != 3 || parts[0] != printVersion {
		return errors.New("fingerprint is not in format " + printVersion)
	}
	if id, err := hex.DecodeString(parts[1]); err != nil || len(id) != idSize {
		return errors.New("fingerprint has a damaged id")
	}
	out := Print{ID: parts[1]}
	data, err := base64.RawURLEncoding.DecodeString(parts[2])
	if err != nil {
		return fmt.Errorf("fingerprint %s: %w", out.ID, err)
	}
	n, err := binary.Decode(data, binary.BigEndian, &out.shape)
	if data = data[n:]; err != nil || len(data)%binary.Size(Block{}) != 0 {
		return fmt.Errorf("fingerprint %s is cut short", out.ID)
	}
	if len(data) > 0 {
		out.Blocks = make([]Block, len(data)/binary.Size(Block{}))
		if _, err := binary.Decode(data, binary.BigEndian, out.Blocks); err != nil {
			return fmt.Errorf("fingerprint %s: %w", out.ID, err)
		}
	}
	for _, b := range out.Blocks {
		if b.Turn >= turns || out.shape.Length < minFolded || int(b.Offset)+out.blockSize() > int(out.shape.Length) {
			return fmt.Errorf("fingerprint %s has a damaged block", out.ID)
		}
	}
	*p = out
	return nil
}

func (p Print) blockSize() int { return min(blockSize, int(p.shape.Length)) }

// foldTable maps letters and digits to their folded form, and all else to 0.
var foldTable = func() (t [256]byte) {
	for c := range byte(128) {
		if isAlnum(c) {
			t[c] = c | 0x20
		}
	}
	return t
}()

// fold writes the folded form of text to dst, which must be as long as text.
func fold(dst, text []byte) []byte {
	n := 0
	for _, c := range text {
		c = foldTable[c]
		dst[n] = c
		n += int(c>>5) & 1 // set in every folded byte; a branch here would be mispredicted all the time
	}
	return dst[:n]
}

// roll shifts one more folded character into a window, at five bits each.
func roll(window uint64, c byte) uint64 { return window<<5 | uint64(c&31) }

func pack(block []byte) (window uint64) {
	for _, c := range block {
		window = roll(window, c)
	}
	return window
}
