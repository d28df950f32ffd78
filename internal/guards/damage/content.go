package damage

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"vigil/internal/support/lazy"
)

const (
	sampleBytes = 512
	// leastBytes is the shortest content that can look random.
	leastBytes = 12
)

// armoured matches ciphertext that has been written out as base64 or hex.
var armoured = lazy.Regexp(`\A(-----BEGIN (PGP MESSAGE|AGE ENCRYPTED FILE)-----|([A-Za-z0-9+/_-]{60,}\r?\n)*[A-Za-z0-9+/_-]{60,}(\r?\n[A-Za-z0-9+/_-]*)?={0,2}\r?\n?\z)`)

func extension(file string) string { return strings.ToLower(path.Ext(file)) }

// promises reports whether a name says what its file's content is like.
func (t *table) promises(file string) bool {
	return slices.Contains(t.Text, extension(file)) || slices.Contains(t.Formats, extension(file))
}

// scrambled reports whether the start of a file has the entropy of ciphertext, where the name
// that it had promised text or a known format. What it held before is gone, so the name stands in for it.
func (t *table) scrambled(name string, start []byte) bool {
	if len(start) < leastBytes || slices.ContainsFunc(t.Magic, func(magic string) bool { return strings.HasPrefix(hex.EncodeToString(start[:leastBytes]), magic) }) {
		return false
	}
	switch kind := http.DetectContentType(start); {
	case kind == "application/octet-stream": // it has control characters
		return t.promises(name) && bytes.Count(start, []byte{0}) < len(start)/3 // but is not UTF-16
	case kind != "text/plain; charset=utf-8":
		return false
	}
	whole := start[:len(start)-min(utf8.UTFMax, len(start)/4)] // the sample may end inside a character
	return t.promises(name) && (armoured().Match(start) || !utf8.Valid(bytes.TrimRight(whole, string(utf8.RuneError))) && !bytes.ContainsAny(start, " \n"))
}
