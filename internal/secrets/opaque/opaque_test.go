package opaque

import (
	"bytes"
	"encoding/ascii85"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const prose = "The shop takes orders by day, and ships them when the van comes back from its round.\n"

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(size)}).Read(data)
	return data
}

func each(format string) func([]byte) string {
	return func(data []byte) string {
		var text strings.Builder
		for _, c := range data {
			fmt.Fprintf(&text, format, c)
		}
		return text.String()
	}
}

// inAlphabet spells data as one number.
func inAlphabet(alphabet []rune) func([]byte) string {
	return func(data []byte) string {
		var text []rune
		for n, digit := new(big.Int).SetBytes(data), new(big.Int); n.Sign() > 0; {
			n.DivMod(n, big.NewInt(int64(len(alphabet))), digit)
			text = append(text, alphabet[digit.Int64()])
		}
		return string(text)
	}
}

func from(first rune, count int) (alphabet []rune) {
	for r := range rune(count) {
		alphabet = append(alphabet, first+r)
	}
	return alphabet
}

func spread(spell func([]byte) string, size int, gap string) func([]byte) string {
	return func(data []byte) string {
		var text strings.Builder
		for part := range slices.Chunk([]rune(spell(data)), size) {
			text.WriteString(string(part) + gap)
		}
		return text.String()
	}
}

var b64 = base64.StdEncoding.EncodeToString

var spellings = map[string]func([]byte) string{
	"binary": func(data []byte) string { return string(data) },
	"base64": b64, "base64url": base64.RawURLEncoding.EncodeToString, "base32": base32.StdEncoding.EncodeToString,
	"base85": func(data []byte) string {
		text := make([]byte, ascii85.MaxEncodedLen(len(data)))
		return string(text[:ascii85.Encode(text, data)])
	},
	"base36": inAlphabet(append(from('a', 26), from('0', 10)...)), "small letters": inAlphabet(from('a', 26)),
	"hex": hex.EncodeToString, "hex dump": hex.Dump, "hex with colons": each("%02X:"), "C array": each("0x%02x, "),
	"escapes": each(`\x%02x`), "percent": each("%%%02X"), "entities": each("&#%d;"), "octal": each(`\%03o`),
	"decimal list": each("%d, "), "decimal columns": each("%4d"), "decimal lines": each("%d\r\n"), "one number": inAlphabet(from('0', 10)),
	"labelled numbers": each(`{"reading": %d},` + "\n"), "bits": each("%08b"), "bytes as bits": each("%08b "),
	"spaced bits": spread(each("%08b"), 1, " "), "DNA": inAlphabet([]rune("ACGT")), "blanks": inAlphabet([]rune(" \t")),
	"invisible": inAlphabet([]rune("\u200b\u200c")), "Latin-1": each("%c"), "padded bytes": each("%c\x00\x00\x00"),
	"base64 wrapped": spread(b64, 16, "\n"), "base64 in fours": spread(b64, 4, " "), "base64 in twos": spread(b64, 2, ", "),
	"base64 by the letter": spread(b64, 1, "\n"), "hex by the digit": spread(hex.EncodeToString, 1, " "),
	"hex among prose": spread(hex.EncodeToString, 8, " "+prose), "base64 among prose": spread(b64, 12, " "+prose),
	"base64 in comments": spread(b64, 6, "\n// note "),
	"Cyrillic":           inAlphabet(from('А', 64)), "small Cyrillic": inAlphabet(from('а', 32)), "Greek in fives": spread(inAlphabet(from('α', 25)), 5, " "),
	"Arabic": inAlphabet(from('ء', 26)), "ideographs": inAlphabet(from(0x4e00, 1<<14)), "few ideographs": inAlphabet(from(0x4e00, 256)),
	"Hangul": inAlphabet(from(0xac00, 11172)), "kana": inAlphabet(from('ぁ', 64)), "Braille": inAlphabet(from(0x2800, 256)),
	"emoji": inAlphabet(from(0x1f400, 256)),
}

func weigh(t testing.TB, text string) float32 {
	t.Helper()
	summary, err := Scan(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	if summary.Partial {
		return Enough
	}
	return Weight(summary.Pieces)
}

// With -v it prints, for each size in bytes, how many of 100 samples are found.
func TestCiphertextInAnySpelling(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(spellings)) {
		found := map[int]int{}
		for _, size := range []int{16, 32, 64, 160} {
			for seed := range 100 {
				if weigh(t, prose+spellings[name](noise(seed, size))+"\n"+prose) >= Enough {
					found[size]++
				}
			}
		}
		if t.Logf("%-22s %v", name, found); found[160] < 99 {
			t.Errorf("%s: %d of 100 were found", name, found[160])
		}
	}
}

var trees = flag.String("trees", "", "folders of real text to measure, separated by commas")

// TestMeasure prints how many of the text files in some folders are opaque, and the heaviest piece of a few.
func TestMeasure(t *testing.T) {
	if *trees == "" {
		t.Skip("needs -trees")
	}
	for _, root := range strings.Split(*trees, ",") {
		all, marked, size := 0, 0, 0
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			if err != nil || len(data) == 0 || bytes.IndexByte(data, 0) >= 0 {
				return err
			}
			if all, size = all+1, size+len(data); weigh(t, string(data)) >= Enough {
				marked++
				if summary, _ := Scan(bytes.NewReader(data)); len(summary.Pieces) > 0 {
					p := summary.Pieces[len(summary.Pieces)/2]
					t.Logf("  %s (%d pieces): %q", filepath.Base(path), len(summary.Pieces), data[max(p.Start-20, 0):min(p.Start+50, len(data))])
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("%s: %d of %d files are opaque, in %d MB", root, marked, all, size>>20)
	}
}
