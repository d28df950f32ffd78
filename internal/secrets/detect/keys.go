package detect

import (
	"bytes"
	"crypto/dsa" //nolint:staticcheck // old keys are secrets too
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"slices"
	"strings"

	"vigil/internal/secrets/lex"

	"golang.org/x/crypto/ssh"
)

const (
	keyName      = "private key"
	minKeyLength = 60 // an Ed25519 key in PKCS #8, the shortest there is, has 64
	maxKeyLength = 64 << 10
	openSSHMagic = "openssh-key-v1\x00"
)

// keyHeaders returns the place of each line that opens a private key, in order.
func keyHeaders(text string) []lex.Span {
	var headers []lex.Span
	for _, mark := range [...]string{"PRIVATE KEY", "Private-Lines: "} {
		for at := 0; ; {
			i := strings.Index(text[at:], mark)
			if i < 0 {
				break
			}
			start := max(at+i-len("BEGIN SSH2 ENCRYPTED "), at)
			before := text[start : at+i]
			at += i + len(mark)
			if mark != "PRIVATE KEY" {
				headers = append(headers, lex.Span{Start: at - len(mark), End: lex.Skip(text, at, lex.IsDigit)})
			} else if strings.Contains(before, "BEGIN ") {
				labelEnd := lex.Skip(text, at, func(c byte) bool { return lex.IsUpper(c) || c == ' ' })
				headers = append(headers, lex.Span{Start: start, End: lex.Skip(text, labelEnd, isDash)})
			}
		}
	}
	slices.SortFunc(headers, func(a, b lex.Span) int { return a.Start - b.Start })
	return headers
}

func isDash(c byte) bool { return c == '-' }

// privateKeys finds PEM, OpenSSH, PGP and PuTTY private keys, however their lines
// are broken, escaped or numbered. A key's value is its base64 on one line.
func privateKeys(text string) []sighting {
	var out []sighting
	headers, name := keyHeaders(text), keyName
	if len(headers) > 0 && isServiceAccount(text) {
		name = serviceAccountKeyName
	}
	for i, header := range headers {
		end := min(header.End+maxKeyLength, len(text))
		if i+1 < len(headers) {
			end = max(min(end, headers[i+1].Start), header.End)
		}
		if body, at := keyBody(text[header.End:end]); isKey(text[header.Start:header.End+at.Start], body) {
			out = append(out, sighting{Found{Name: name, Value: body}, lex.Span{Start: header.End + at.Start, End: header.End + at.End}})
		}
	}
	return out
}

// serviceAccountKeyName has a key of Google Cloud's in it, and so gives that issuer's homes.
const serviceAccountKeyName = "Google service account key"

// isServiceAccount reports whether a text is or holds the key file of a Google Cloud service account, which may have any name.
func isServiceAccount(text string) bool {
	return strings.Contains(text, `"service_account"`) && strings.Contains(text, `"private_key"`)
}

// isKey reports whether the base64 after a key's headers can be that key.
func isKey(headers, body string) bool {
	if len(body) < minKeyLength || !lex.IsRandom(body) {
		return false
	}
	data, _ := base64.StdEncoding.DecodeString(body[:minKeyLength])
	return opensKey(data) || strings.Contains(headers, "DEK-Info") || strings.Contains(headers, "PGP") ||
		strings.Contains(headers, "SSH2") || strings.HasPrefix(headers, "Private-Lines")
}

// keyBody collects the base64 at the start of text, and says where it was.
func keyBody(text string) (body string, at lex.Span) {
	plain, origin := text, func(in lex.Span) lex.Span { return in }
	if unescaped, changed := lex.Unescape(nil, []byte(text), func(lex.Span) {}); changed {
		plain, origin = string(unescaped), lex.UnescapedOrigin([]byte(text))
	}
	footer := len(plain)
	for _, mark := range []string{"----", "Private-MAC"} {
		if i := strings.Index(plain[:footer], mark); i >= 0 {
			footer = i
		}
	}
	var out strings.Builder
	gap := 400        // room for headers at first, then for a prefix on each line
	var tail lex.Span // a short run, which is the key's last line if no long one follows
	isBase64 := func(c byte) bool { return lex.IsAlnum(c) || c == '+' || c == '/' || c == '=' }
	for i := 0; i < footer && i-at.End < gap; i++ {
		run := lex.Span{Start: i, End: lex.Skip(plain[:footer], i, isBase64)}
		i = run.End
		switch size := run.End - run.Start; {
		case size >= 40:
			if out.Len() == 0 {
				at = run
			}
			out.WriteString(plain[run.Start:run.End])
			at.End, tail, gap = run.End, lex.Span{}, 120
		case size > 0 && out.Len() > 0 && tail.End == 0 && !lex.Every(plain[run.Start:run.End], lex.IsDigit):
			tail = run
		}
	}
	if tail.End > 0 && (footer < len(plain) || plain[tail.End-1] == '=') {
		out.WriteString(plain[tail.Start:tail.End])
		at.End = tail.End
	}
	return out.String(), origin(at)
}

// privateParts reports whether the value is a private key in base64, and which
// parts of it are private. The rest is a constant header, or the public half,
// which also stands in the key's certificate and in authorized_keys.
func privateParts(value string) ([]lex.Span, bool) {
	if len(value) < minKeyLength || !strings.HasPrefix(value, "M") && !strings.HasPrefix(value, "b3BlbnNzaC1rZXkt") {
		return nil, false
	}
	data, _ := base64.StdEncoding.DecodeString(value) // a key that is cut short still has its header
	if !opensKey(data) {
		return nil, false
	}
	var parts []lex.Span
	for _, number := range privateNumbers(data) {
		if i := bytes.Index(data, number); i >= 0 {
			parts = append(parts, lex.Span{Start: (i*8 + 5) / 6, End: (i + len(number)) * 8 / 6})
		}
	}
	if parts == nil { // encrypted or damaged: what is public comes first
		parts = []lex.Span{{Start: len(value) / 2, End: len(value)}}
	}
	return parts, true
}

// isPrivateKey reports whether a value is a whole private key in base64, with no passphrase.
func isPrivateKey(value string) bool {
	data, _ := base64.StdEncoding.DecodeString(value) // what is cut short does not parse
	return opensKey(data) && privateNumbers(data) != nil
}

// opensKey reports whether data opens as OpenSSH's format does, or as the others
// do: a DER sequence with a version or another sequence in it.
func opensKey(data []byte) bool {
	if bytes.HasPrefix(data, []byte(openSSHMagic)) {
		return true
	}
	if len(data) < 8 || data[0] != 0x30 || data[1] > 0x82 {
		return false
	}
	content := data[2+max(int(data[1])-0x80, 0):]
	return content[0] == 0x30 || content[0] == 2 && content[1] == 1
}

func privateNumbers(data []byte) [][]byte {
	if len(data) > 5<<10 { // more than RSA with 8,192 bits, and slow to check
		return nil
	}
	integers := func(numbers ...*big.Int) (out [][]byte) {
		for _, n := range numbers {
			if n != nil {
				out = append(out, n.Bytes())
			}
		}
		return out
	}
	for _, kind := range []string{"OPENSSH ", "", "RSA ", "EC ", "DSA "} {
		key, err := ssh.ParseRawPrivateKey(pem.EncodeToMemory(&pem.Block{Type: kind + "PRIVATE KEY", Bytes: data}))
		if err != nil {
			continue
		}
		switch key := key.(type) {
		case *rsa.PrivateKey:
			return integers(key.D, key.Primes[0], key.Primes[1], key.Precomputed.Dp, key.Precomputed.Dq, key.Precomputed.Qinv)
		case *dsa.PrivateKey:
			return integers(key.X)
		case *ecdsa.PrivateKey:
			if scalar, err := key.Bytes(); err == nil {
				return [][]byte{bytes.TrimLeft(scalar, "\x00")}
			}
		case *ecdh.PrivateKey:
			return [][]byte{key.Bytes()}
		case *ed25519.PrivateKey:
			return [][]byte{key.Seed()}
		case ed25519.PrivateKey:
			return [][]byte{key.Seed()}
		}
	}
	return nil
}
