package fingerprint

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"vigil/internal/secrets/lex"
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
	// Blocks holds the hash of each block, once for each variant.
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
	Tag     uint32
	Offset  uint32 // in the folded value, as the variant spells it
	Variant variant
	// Anchor marks a block that could turn up in innocent text. It only says
	// where to look for the whole value.
	Anchor bool
}

// variant is a spelling that maps each block to another block. It is hashed in
// advance, which spares the search a pass over the text.
type variant uint8

const (
	forward variant = iota
	reversed
	rot13
	variants
)

// apply returns a copy of s in that variant. Every variant is its own inverse.
func (v variant) apply(s []byte) []byte {
	out := bytes.Clone(s)
	switch v {
	case reversed:
		slices.Reverse(out)
	case rot13:
		for i, c := range out {
			if lex.IsLetter(c) {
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
	other := func(c byte) bool { return !lex.IsAlnum(c) }
	p.shape = shape{
		Folded: x.sum(domainFolded, folded),
		Length: uint32(len(folded)),
		Lead:   uint8(min(lex.Skip(value, 0, other), 255)),
		Trail:  uint8(min(len(value)-lex.SkipBack(value, len(value), other), 255)),
	}
	offsets := blockOffsets(value)
	anchor := len(offsets) == 0
	if anchor {
		offsets = []int{0}
	}
	size := min(blockSize, len(folded))
	for _, offset := range offsets {
		for v := range variants {
			block, at := v.apply(folded[offset:offset+size]), offset
			if v == reversed {
				at = len(folded) - offset - size
			}
			p.Blocks = append(p.Blocks, Block{
				Sum: x.sum(domainBlock, block), Tag: x.tag(lex.Pack(block), size), Offset: uint32(at), Variant: v, Anchor: anchor,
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
		if b.Variant >= variants || out.shape.Length < minFolded || int(b.Offset)+out.blockSize() > int(out.shape.Length) {
			return fmt.Errorf("fingerprint %s has a damaged block", out.ID)
		}
	}
	*p = out
	return nil
}

func (p Print) blockSize() int { return min(blockSize, int(p.shape.Length)) }

// IsPart reports whether a value, as it is matched, is all or a part of another.
func IsPart(value, whole string) bool {
	part := fold(make([]byte, len(value)), []byte(value))
	return len(part) >= minFolded && bytes.Contains(fold(make([]byte, len(whole)), []byte(whole)), part)
}

// foldTable maps letters and digits to their folded form, and all else to 0.
var foldTable = func() (t [256]byte) {
	for c := range byte(128) {
		if lex.IsAlnum(c) {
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
