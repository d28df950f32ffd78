package fingerprint

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"testing"

	"vigil/internal/secrets/secretstest"
)

// Prints are stored, so what a value gives must never change. The digest is of those that the first release made.
func TestPrintsAreAsStored(t *testing.T) {
	m, digest := secretstest.NewMaker(), sha256.New()
	x := NewIndex([]byte("a key for tests"))
	seed := []byte(m.Noise(ed25519.SeedSize))
	key := secretstest.Base64(string(secretstest.Must(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(seed)))))
	for size := range 400 {
		for _, value := range []string{
			m.Token(size), "sk_live_" + m.Token(size), "acme_live_" + m.Hex(size), m.Noise(size), m.UUID(), m.JWT(m.Token(size)), key,
			"#orange-" + m.Token(size) + "-mountain!", m.Token(size * 8),
		} {
			digest.Write(secretstest.Must(x.Print(value).MarshalText()))
		}
	}
	if got := hex.EncodeToString(digest.Sum(nil)[:12]); got != "c72d42844f0a1fbc72ae3473" {
		t.Errorf("the prints have the digest %s", got)
	}
}
