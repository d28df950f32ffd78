// Package secretstest draws secrets for tests, and spells them in many ways.
package secretstest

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
	"encoding/base32"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"

	"golang.org/x/crypto/ssh"
)

// The alphabets of tokens.
const (
	Base62   = lex.UpperLetters + lex.LowerLetters + lex.Digits
	HexChars = lex.Digits + "abcdef"
)

// Maker draws test secrets from a fixed seed, so that none is in the repository.
type Maker struct{ *rand.Rand }

// NewMaker returns a Maker at the start of its sequence.
func NewMaker() Maker { return Maker{rand.New(rand.NewPCG(1, 2))} }

// From draws n bytes of an alphabet.
func (m Maker) From(alphabet string, n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[m.IntN(len(alphabet))]
	}
	return string(out)
}

// Token draws n letters and digits.
func (m Maker) Token(n int) string { return m.From(Base62, n) }

// Hex draws n hexadecimal digits.
func (m Maker) Hex(n int) string { return m.From(HexChars, n) }

// UUID draws a UUID of version 4.
func (m Maker) UUID() string {
	return fmt.Sprintf("%s-%s-4%s-a%s-%s", m.Hex(8), m.Hex(4), m.Hex(3), m.Hex(3), m.Hex(12))
}

// Noise draws n bytes.
func (m Maker) Noise(n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = byte(m.Uint32())
	}
	return string(out)
}

// JWT returns a token with those claims and a random signature.
func (m Maker) JWT(claims string) string {
	part := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	return part(`{"alg":"HS256","typ":"JWT"}`) + "." + part(claims) + "." + part(m.Noise(32))
}

// Must panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Base64 encodes s, with padding.
func Base64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

// Wrap puts a separator after each width bytes.
func Wrap(s string, width int, separator string) string {
	var lines []string
	for ; len(s) > width; s = s[width:] {
		lines = append(lines, s[:width])
	}
	return strings.Join(append(lines, s), separator)
}

// EachByte returns an encoding that prints each byte in a format.
func EachByte(format string) func(string) string {
	return func(s string) string {
		var out strings.Builder
		for _, c := range []byte(s) {
			fmt.Fprintf(&out, format, c)
		}
		return out.String()
	}
}

// Numbered prints each line with its number, in a format.
func Numbered(text, format string) string {
	var out strings.Builder
	for i, line := range strings.Split(text, "\n") {
		fmt.Fprintf(&out, format, i+1, line)
	}
	return out.String()
}

// Through returns an encoding that is done by a writer.
func Through[W io.WriteCloser](open func(io.Writer) W) func(string) string {
	return func(s string) string {
		var out bytes.Buffer
		w := open(&out)
		Must(io.WriteString(w, s))
		Must(0, w.Close())
		return out.String()
	}
}

// More encodings.
var (
	Hexed    = EachByte("%02x")
	Gzipped  = Through(gzip.NewWriter)
	Zlibbed  = Through(zlib.NewWriter)
	Deflated = Through(func(w io.Writer) *flate.Writer { return Must(flate.NewWriter(w, 9)) })
)

// KeyPair is a private key with what is public of it.
type KeyPair struct{ PEM, Body, Public string }

// NewKeys generates a key in each common format, by its name.
func NewKeys() map[string]KeyPair {
	_, ed, err := ed25519.GenerateKey(nil)
	Must(0, err)
	ec := Must(ecdsa.GenerateKey(elliptic.P256(), crand.Reader))
	rs := Must(rsa.GenerateKey(crand.Reader, 1024))
	pair := func(block *pem.Block, public any) KeyPair {
		template := &x509.Certificate{SerialNumber: big.NewInt(1)}
		certificate := Must(x509.CreateCertificate(crand.Reader, template, template, public, ed))
		text := string(ssh.MarshalAuthorizedKey(Must(ssh.NewPublicKey(public)))) +
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
			string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: Must(x509.MarshalPKIXPublicKey(public))}))
		return KeyPair{string(pem.EncodeToMemory(block)), Base64(string(block.Bytes)), text}
	}
	pkcs8 := func(key any) *pem.Block {
		return &pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(key))}
	}
	return map[string]KeyPair{
		"openssh ed25519": pair(Must(ssh.MarshalPrivateKey(ed, "dev@laptop.example")), ed.Public()),
		"openssh ecdsa":   pair(Must(ssh.MarshalPrivateKey(ec, "")), ec.Public()),
		"openssh rsa":     pair(Must(ssh.MarshalPrivateKey(rs, "")), rs.Public()),
		"pkcs8 ed25519":   pair(pkcs8(ed), ed.Public()),
		"pkcs8 ecdsa":     pair(pkcs8(ec), ec.Public()),
		"pkcs8 rsa":       pair(pkcs8(rs), rs.Public()),
		"pkcs1":           pair(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rs)}, rs.Public()),
		"sec1":            pair(&pem.Block{Type: "EC PRIVATE KEY", Bytes: Must(x509.MarshalECPrivateKey(ec))}, ec.Public()),
	}
}

// NewFinder returns a finder with the embedded tables.
func NewFinder() *detect.Finder { return Must(detect.NewFinder(detect.Tables{})) }

// LargeTexts returns innocent texts of that size. The code is that of the package under test.
func LargeTexts(m Maker, size int) map[string]string {
	var code, lock strings.Builder
	for _, name := range Must(filepath.Glob("*.go")) {
		if !strings.HasSuffix(name, "_test.go") {
			code.Write(Must(os.ReadFile(name)))
		}
	}
	for lock.Len() < size {
		lock.WriteString(`"node_modules/pad": {` + "\n" + `  "version": "1.2.3",` + "\n" + `  "integrity": "sha512-` + Base64(m.Noise(64)) + "\"\n},\n")
	}
	fill := func(s string) string { return strings.Repeat(s, size/len(s)+1)[:size] }
	return map[string]string{
		"code":         fill(code.String()),
		"lockfile":     fill(lock.String()),
		"image":        fill(Base64(m.Noise(size))),
		"encoded code": fill(Wrap(Base64(fill(code.String())), 76, "\n")),
		"hex":          m.Hex(size),
		"numbers":      m.From(lex.Digits+", ", size),
		"escapes":      fill(`%41\n\\`),
		"one letter":   fill("a"),
	}
}

// Base32 encodes s, with padding.
func Base32(s string) string { return base32.StdEncoding.EncodeToString([]byte(s)) }
