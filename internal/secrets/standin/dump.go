package standin

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
)

// A dump is rows of cells that each spell a few bytes, as xxd, od and hexdump print them. A row may have an offset before
// its cells, and its bytes as text after them. Those part a secret too finely for the search for fingerprints.

const (
	// minCells is how many cells make a dump's row of a line that has no offset and follows no row.
	minCells = 4
	// minRun is the fewest bytes of a secret that are known in a dump, which `head` may have cut anywhere.
	minRun = 4
	// maxRow bounds the length of a row.
	maxRow = 2048
)

// notation is one way to spell a cell.
type notation struct {
	// base is that of its digits, or 0 for a character or its name.
	base int
	// digits spell so many bytes. A cell in hexadecimal may repeat that.
	digits, bytes int
	// swapped is set if the last byte comes first.
	swapped bool
}

var notations = [...]notation{
	{16, 2, 1, false}, // xxd, hexdump -C, od -tx1
	{16, 2, 1, true},  // hexdump, od -x, xxd -e
	{8, 3, 1, false},  // od -b, hexdump -b
	{8, 6, 2, true},   // od, hexdump -o
	{10, 3, 1, false}, // od -tu1
	{10, 5, 2, true},  // od -d, hexdump -d
	{2, 8, 1, false},  // xxd -b
	{},                // od -c, od -a, hexdump -c
}

// Dump is the bytes that a text's rows spell in one notation.
type Dump struct {
	Data []byte
	// cells and glosses say where each byte is spelled: in its cell, and in the text that ends its row.
	cells, glosses []lex.Span
}

// Dumps returns each reading of a text as a dump. Most texts have none.
func Dumps(text string) (dumps []Dump) {
	var (
		all     [len(notations)]Dump
		follows [len(notations)]bool
		fields  []lex.Span
	)
	for start := 0; start < len(text); {
		end := len(text)
		if i := strings.IndexByte(text[start:], '\n'); i >= 0 {
			end = start + i
		}
		at, hasOffset := afterOffset(text[:end], start)
		if fields = fields[:0]; at < end && text[at] == ' ' && end-at <= maxRow {
			fields = appendFields(fields, text[:end], at)
		}
		for i, n := range notations {
			least := minCells
			if hasOffset || follows[i] {
				least = 1
			}
			follows[i] = len(fields) >= least && all[i].addRow(n, text[:end], fields, least)
		}
		start = end + 1
	}
	for _, d := range all {
		if len(d.Data) >= minRun {
			dumps = append(dumps, d)
		}
	}
	return dumps
}

// afterOffset returns where the cells of the line at start would begin: past a line number or a diff's sign, and an offset.
func afterOffset(text string, start int) (at int, hasOffset bool) {
	const shortestOffset = 6
	digits := lex.Skip(text, start, isSpace)
	at = lex.Skip(text, digits, lex.IsDigit)
	switch {
	case at > digits && at-digits < shortestOffset && strings.HasPrefix(text[at:], "→"):
		start = at + len("→")
	case at > digits && at-digits < shortestOffset && at < len(text) && (text[at] == '\t' || text[at] == ':'):
		start = at + 1
	case start+2 < len(text) && strings.IndexByte("+-<>", text[start]) >= 0:
		start = lex.Skip(text[:start+2], start+1, isSpace)
	}
	if at = lex.Skip(text, start, lex.IsHex); at-start < shortestOffset {
		return start, false
	}
	return lex.Skip(text, at, func(c byte) bool { return c == ':' }), true
}

func isSpace(c byte) bool { return c == ' ' }

// appendFields adds the words from text[at] on, unless the first can be no cell.
func appendFields(fields []lex.Span, text string, at int) []lex.Span {
	const longestName = 3
	for at = lex.Skip(text, at, isSpace); at < len(text); at = lex.Skip(text, at, isSpace) {
		field := lex.Span{Start: at, End: lex.Skip(text, at, func(c byte) bool { return c != ' ' })}
		if at = field.End; len(fields) == 0 && at-field.Start > longestName && !lex.Every(text[field.Start:at], lex.IsHex) {
			break
		}
		fields = append(fields, field)
	}
	return fields
}

// addRow adds a line's bytes if it starts with at least so many cells, and reports whether it does.
func (d *Dump) addRow(n notation, line string, fields []lex.Span, least int) bool {
	first, count := len(d.Data), 0
	gloss := lex.Span{Start: len(line), End: len(line)}
	isExact := false
	for _, field := range fields {
		// The text at the end of a row can look like one more cell.
		if at, ok := glossOf(d.Data[first:], line, field.Start); ok && count > 0 && line[field.Start-2] == ' ' {
			gloss.Start, isExact = at, true
			break
		}
		if isAligned := n.base != 0 || (field.End-fields[0].End)%4 == 0; !isAligned || !d.addCell(n, line, field) {
			gloss.Start = field.Start
			break
		}
		count++
	}
	if count < least {
		d.Data, d.cells = d.Data[:first], d.cells[:first]
		return false
	}
	for i := range len(d.Data) - first {
		if isExact {
			d.glosses = append(d.glosses, lex.Span{Start: gloss.Start + i, End: gloss.Start + i + 1})
		} else {
			d.glosses = append(d.glosses, gloss) // any of it may show this byte
		}
	}
	return true
}

// glossOf returns where a line shows these bytes as text, if that is all that it has from at on.
func glossOf(data []byte, line string, at int) (start int, ok bool) {
	rest := line[at:]
	if len(rest) == len(data)+2 && (rest[0] == '|' || rest[0] == '>') {
		at, rest = at+1, rest[1:len(rest)-1]
	}
	if len(rest) > len(data) {
		return 0, false
	}
	blanks := lex.Skip(data, 0, isSpace)
	if start = at - blanks; len(rest) == len(data) {
		start = at
	}
	if start < 0 || start+len(data) > len(line) {
		return 0, false
	}
	for i, c := range data {
		if shown := line[start+i]; shown != c && (shown != '.' || c >= ' ' && c <= '~') {
			return 0, false
		}
	}
	return start, true
}

func (d *Dump) addCell(n notation, line string, at lex.Span) bool {
	cell := line[at.Start:at.End]
	if n.base == 0 {
		c, ok := character(cell)
		if ok {
			d.Data, d.cells = append(d.Data, c), append(d.cells, at)
		}
		return ok
	}
	size := n.digits
	if n.base == 10 { // it need not have leading zeros
		size = min(size, len(cell))
	}
	if len(cell) != size && (n.base != 16 || len(cell)%size != 0) || !lex.Every(cell, lex.IsHex) {
		return false
	}
	first := len(d.Data)
	for i := at.Start; i < at.End; i += size {
		value, err := strconv.ParseUint(line[i:i+size], n.base, 8*n.bytes)
		if err != nil {
			return false // only hexadecimal has a second round, and it cannot fail
		}
		for b := n.bytes - 1; b >= 0; b-- {
			d.Data, d.cells = append(d.Data, byte(value>>(8*b))), append(d.cells, lex.Span{Start: i, End: i + size})
		}
	}
	if n.swapped {
		slices.Reverse(d.Data[first:])
		slices.Reverse(d.cells[first:])
	}
	return true
}

// character reads a cell that is a character, an escape, a code in octal or a name such as "nl". Any name reads as a line break.
func character(cell string) (c byte, ok bool) {
	if len(cell) == 1 {
		return cell[0], true
	} else if end, code := lex.ParseByte([]byte(cell), 0, 3, 8); end == len(cell) {
		return code, true
	}
	isHex := len(cell) == 2 && lex.Every(cell, lex.IsHex) && cell != "ff" // od -tx1c has rows of each kind
	return '\n', len(cell) <= 3 && !isHex
}

// Hide puts stars wherever a text spells the dump's bytes at these places. Blanks and control characters stay, since a dump is
// made to find those.
func (d Dump) Hide(text []byte, places []lex.Span) {
	for _, place := range places {
		for i := place.Start; i < place.End; i++ {
			if d.Data[i] <= ' ' {
				continue
			}
			for _, at := range [...]lex.Span{d.cells[i], d.glosses[i]} {
				copy(text[at.Start:], bytes.Repeat([]byte("*"), at.End-at.Start))
			}
		}
	}
}

// Runs is a set of the short runs of bytes in some secrets. Do not keep or log it.
type Runs map[[minRun]byte]bool

// Add adds a secret's runs, but for its public parts. One that is only words has none, since any text may have those.
func (r Runs) Add(secret string) {
	if !lex.IsRandom(secret) {
		return
	}
	for _, part := range detect.SecretParts(secret) {
		for data := []byte(secret[part.Start:part.End]); len(data) >= minRun; data = data[1:] {
			r[[minRun]byte(data)] = true
		}
	}
}

// In returns the places of the runs in some bytes.
func (r Runs) In(data []byte) (places []lex.Span) {
	for i := 0; i+minRun <= len(data); i++ {
		if r[[minRun]byte(data[i:])] {
			places = append(places, lex.Span{Start: i, End: i + minRun})
		}
	}
	return places
}
