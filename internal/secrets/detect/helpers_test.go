package detect

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	crand "crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	base62   = upperLetters + lowerLetters + digits
	hexChars = digits + "abcdef"
)

// maker draws test secrets from a fixed seed, so that none is in the repository.
type maker struct{ *rand.Rand }

func newMaker() maker { return maker{rand.New(rand.NewPCG(1, 2))} }

func (m maker) from(alphabet string, n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[m.IntN(len(alphabet))]
	}
	return string(out)
}

func (m maker) token(n int) string { return m.from(base62, n) }
func (m maker) hex(n int) string   { return m.from(hexChars, n) }

func (m maker) uuid() string {
	return fmt.Sprintf("%s-%s-4%s-a%s-%s", m.hex(8), m.hex(4), m.hex(3), m.hex(3), m.hex(12))
}

func (m maker) noise(n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = byte(m.Uint32())
	}
	return string(out)
}

func (m maker) jwt(claims string) string {
	part := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	return part(`{"alg":"HS256","typ":"JWT"}`) + "." + part(claims) + "." + part(m.noise(32))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func wrap(s string, width int, separator string) string {
	var lines []string
	for ; len(s) > width; s = s[width:] {
		lines = append(lines, s[:width])
	}
	return strings.Join(append(lines, s), separator)
}

func eachByte(format string) func(string) string {
	return func(s string) string {
		var out strings.Builder
		for _, c := range []byte(s) {
			fmt.Fprintf(&out, format, c)
		}
		return out.String()
	}
}

func numbered(text, format string) string {
	var out strings.Builder
	for i, line := range strings.Split(text, "\n") {
		fmt.Fprintf(&out, format, i+1, line)
	}
	return out.String()
}

func through[W io.WriteCloser](open func(io.Writer) W) func(string) string {
	return func(s string) string {
		var out bytes.Buffer
		w := open(&out)
		must(io.WriteString(w, s))
		must(0, w.Close())
		return out.String()
	}
}

var (
	gzipped  = through(gzip.NewWriter)
	zlibbed  = through(zlib.NewWriter)
	deflated = through(func(w io.Writer) *flate.Writer { return must(flate.NewWriter(w, 9)) })
)

func backwards(s string) string { return string(reversed.apply([]byte(s))) }

// keyPair is a private key with what is public of it.
type keyPair struct{ pem, body, public string }

func newKeys() map[string]keyPair {
	_, ed, err := ed25519.GenerateKey(nil)
	must(0, err)
	ec := must(ecdsa.GenerateKey(elliptic.P256(), crand.Reader))
	rs := must(rsa.GenerateKey(crand.Reader, 1024))
	pair := func(block *pem.Block, public any) keyPair {
		template := &x509.Certificate{SerialNumber: big.NewInt(1)}
		certificate := must(x509.CreateCertificate(crand.Reader, template, template, public, ed))
		text := string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(public)))) +
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
			string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(public))}))
		return keyPair{string(pem.EncodeToMemory(block)), b64(string(block.Bytes)), text}
	}
	pkcs8 := func(key any) *pem.Block {
		return &pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}
	}
	return map[string]keyPair{
		"openssh ed25519": pair(must(ssh.MarshalPrivateKey(ed, "dev@laptop.example")), ed.Public()),
		"openssh ecdsa":   pair(must(ssh.MarshalPrivateKey(ec, "")), ec.Public()),
		"openssh rsa":     pair(must(ssh.MarshalPrivateKey(rs, "")), rs.Public()),
		"pkcs8 ed25519":   pair(pkcs8(ed), ed.Public()),
		"pkcs8 ecdsa":     pair(pkcs8(ec), ec.Public()),
		"pkcs8 rsa":       pair(pkcs8(rs), rs.Public()),
		"pkcs1":           pair(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rs)}, rs.Public()),
		"sec1":            pair(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(ec))}, ec.Public()),
	}
}

func newFinder() *Finder { return must(NewFinder(Tables{})) }

// indexOf returns an index that knows the values only by their stored prints.
func indexOf(values ...string) *Index {
	key := []byte("a key for tests")
	before, after := NewIndex(key), NewIndex(key)
	for _, value := range values {
		var p Print
		must(0, p.UnmarshalText(must(before.Print(value).MarshalText())))
		after.Add(p)
	}
	return after
}

func values(found []Found) []string {
	var out []string
	for _, f := range found {
		out = append(out, f.Value)
	}
	return sorted(out)
}
