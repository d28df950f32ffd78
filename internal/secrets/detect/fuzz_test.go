package detect

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// Whatever surrounds a secret, it is found, and every match lies within the text.
func FuzzFind(f *testing.F) {
	m := newMaker()
	secret := m.token(36)
	x := indexOf(secret, m.token(9), "!"+m.token(6)+"?")
	for _, spell := range spellings {
		f.Add(spell(secret[:30]), `\`)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, text := range []string{before + secret + after, before + "\n\n         " + b64(before+secret) + " " + after} {
			var trail Trail
			trail.Sent([]string{after})
			found, err := trail.Find(x, []string{text, before})
			if errors.Is(err, ErrLimit) {
				return
			}
			if !slices.ContainsFunc(found[0], func(m Match) bool { return m.Whole }) {
				t.Fatalf("not found in %q", text)
			}
			if rest := Redact(text, found[0]) + Redact(before, found[1]); strings.Contains(rest, secret) {
				t.Fatalf("left in %q", rest)
			}
		}
	})
}

func FuzzFindIn(f *testing.F) {
	secret := newMaker().token(36)
	x := indexOf(secret)
	for _, pack := range []func(string) string{gzipped, zlibbed, zstandard} {
		f.Add(pack(filler))
	}
	f.Add("PK\x03\x04\x14\x00\x00\x00\x08" + strings.Repeat("\x00", 21) + deflated(filler))
	f.Fuzz(func(t *testing.T, before string) {
		if ids, err := x.FindIn(strings.NewReader(before + gzipped(filler+secret))); err == nil && len(ids) != 1 {
			t.Fatalf("not found after %q", before)
		}
	})
}

// Whatever a reader takes for a secret has a print that can be stored, and that finds it.
func FuzzSource(f *testing.F) {
	m, finder := newMaker(), newFinder()
	for _, c := range sourceCases {
		f.Add(c.path, strings.ReplaceAll(c.text, "<A>", m.token(24)))
	}
	f.Add("id", newKeys()["openssh ed25519"].pem)
	f.Fuzz(func(t *testing.T, path, text string) { checkReaders(t, finder, path, text) })
}

func checkReaders(t *testing.T, finder *Finder, path, text string) {
	t.Helper()
	shown := finder.Output(text)
	for _, found := range slices.Concat(shown, finder.Source(path, []byte(text)).Secrets, finder.Environ(strings.Split(text, "\n")).Secrets, Blobs(text)) {
		if count(found.Value, isAlnum) >= minFolded && indexOf(found.Value).Find(found.Value) == nil {
			t.Fatalf("%q cannot be found again", found.Value)
		}
	}
	if len(shown) > 0 != (Mask(text, nil, finder) != text) {
		t.Fatalf("Output and Mask disagree on %q", text)
	}
}

// Jumbled syntax reaches corners that a short fuzzing run does not.
func TestJumbledSyntax(t *testing.T) {
	m, finder := newMaker(), newFinder()
	secret := m.token(24)
	x := indexOf(secret, "!"+m.token(7))
	parts := append(strings.Fields(`= : :: :// @ @tcp( ) " ' \ \n \x \u00 % %25 %4 0x & &# ; # // / . ... , { } [ ] ${ - -- -u ---- → é 1 61: eyJ M
		token password TOKEN KEY host url https export set machine macdef credentials Bearer Basic ghp_ sk-ant- a.example == PRIVATE BEGIN Private-Lines:`),
		" ", " ", "\n", "\n", "\t", "\r", "\xff", "-----BEGIN PRIVATE KEY-----", "BEGIN PGP PRIVATE KEY", secret, secret[:13], b64(secret), b64("a:"+secret),
		hexed(secret), m.token(64), m.token(36), gzipped(secret), b64(gzipped(secret)))
	paths := []string{".env", ".netrc", ".pgpass", ".npmrc", "a.yml", "a.toml"}
	var trail Trail
	for i := range 1500 {
		var text string
		for range 1 + m.IntN(12) {
			text += parts[m.IntN(len(parts))]
		}
		checkReaders(t, finder, paths[i%len(paths)], text)
		if rest := Redact(text, must(trail.Find(x, []string{text}))[0]); strings.Contains(rest, secret) {
			t.Fatalf("%q redacted to %q", text, rest)
		}
		trail.Sent([]string{text})
	}
}

func FuzzPrint(f *testing.F) {
	secret := newMaker().token(36)
	f.Add(must(indexOf().Print(secret).MarshalText()))
	f.Fuzz(func(t *testing.T, stored []byte) {
		var p Print
		if p.UnmarshalText(stored) != nil {
			return
		}
		x := indexOf()
		x.Add(p)
		for _, m := range x.Find(secret) {
			if m.Start < 0 || m.End > len(secret) {
				t.Fatalf("match %v is out of bounds", m)
			}
		}
	})
}
