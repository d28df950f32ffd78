package fingerprint

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/secretstest"
)

// Whatever surrounds a secret, it is found, and every match lies within the text.
func FuzzFind(f *testing.F) {
	m := secretstest.NewMaker()
	secret := m.Token(36)
	x := indexOf(secret, m.Token(9), "!"+m.Token(6)+"?")
	for _, spell := range spellings {
		f.Add(spell(secret[:30]), `\`)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, text := range []string{before + secret + after, before + "\n\n         " + secretstest.Base64(before+secret) + " " + after} {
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
	secret := secretstest.NewMaker().Token(36)
	x := indexOf(secret)
	for _, pack := range []func(string) string{secretstest.Gzipped, secretstest.Zlibbed, zstandard} {
		f.Add(pack(filler))
	}
	f.Add("PK\x03\x04\x14\x00\x00\x00\x08" + strings.Repeat("\x00", 21) + secretstest.Deflated(filler))
	f.Fuzz(func(t *testing.T, before string) {
		if ids, err := x.FindIn(strings.NewReader(before + secretstest.Gzipped(filler+secret))); err == nil && len(ids) != 1 {
			t.Fatalf("not found after %q", before)
		}
	})
}

func FuzzPrint(f *testing.F) {
	secret := secretstest.NewMaker().Token(36)
	f.Add(secretstest.Must(indexOf().Print(secret).MarshalText()))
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
