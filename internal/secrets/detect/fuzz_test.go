package detect_test

import (
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/secretstest"
)

// Whatever a reader takes for a secret has a print that can be stored, and that finds it.
func FuzzSource(f *testing.F) {
	m, finder := secretstest.NewMaker(), secretstest.NewFinder()
	for _, c := range sourceCases {
		f.Add(c.path, strings.ReplaceAll(c.text, "<A>", m.Token(24)))
	}
	f.Add("id", secretstest.NewKeys()["openssh ed25519"].PEM)
	f.Fuzz(func(t *testing.T, path, text string) { checkReaders(t, finder, path, text) })
}

func checkReaders(t *testing.T, finder *detect.Finder, path, text string) {
	t.Helper()
	shown := finder.Output(text)
	for _, found := range slices.Concat(shown, finder.Source(path, []byte(text)).Secrets, finder.File(path, []byte(text)),
		finder.Environ(strings.Split(text, "\n")).Secrets, detect.Blobs(text)) {
		if lex.Count(found.Value, lex.IsAlnum) >= minFindable && indexOf(found.Value).Find(found.Value) == nil {
			t.Fatalf("%q cannot be found again", found.Value)
		}
	}
	if want := len(shown) > 0 || finder.HasNameOrFlagToMask(text); want != (fingerprint.Mask(text, nil, finder) != text) {
		t.Fatalf("Output and Mask disagree on %q", text)
	}
}

// Jumbled syntax reaches corners that a short fuzzing run does not.
func TestJumbledSyntax(t *testing.T) {
	m, finder := secretstest.NewMaker(), secretstest.NewFinder()
	secret := m.Token(24)
	x := indexOf(secret, "!"+m.Token(7))
	parts := append(strings.Fields(`= : :: :// @ @tcp( ) " ' \ \n \x \u00 % %25 %4 0x & &# ; # // / . ... , { } [ ] ${ - -- -u ---- → é 1 61: eyJ M
		token password TOKEN KEY host url https export set machine macdef credentials Bearer Basic ghp_ sk-ant- a.example == PRIVATE BEGIN Private-Lines: <a> </a> ( > variable key login ${A:= :AA`),
		" ", " ", "\n", "\n", "\t", "\r", "\xff", "-----BEGIN PRIVATE KEY-----", "BEGIN PGP PRIVATE KEY", secret, secret[:13], secretstest.Base64(secret), secretstest.Base64("a:"+secret),
		secretstest.Hexed(secret), m.Token(64), m.Token(36), secretstest.Gzipped(secret), secretstest.Base64(secretstest.Gzipped(secret)))
	paths := []string{".env", ".netrc", ".pgpass", ".npmrc", "a.yml", "a.toml", "a.py", "a.csv"}
	var trail fingerprint.Trail
	for i := range 1500 {
		var text string
		for range 1 + m.IntN(12) {
			text += parts[m.IntN(len(parts))]
		}
		checkReaders(t, finder, paths[i%len(paths)], text)
		if rest := fingerprint.Redact(text, secretstest.Must(trail.Find(x, []string{text}))[0]); strings.Contains(rest, secret) {
			t.Fatalf("%q redacted to %q", text, rest)
		}
		trail.Sent([]string{text})
	}
}
