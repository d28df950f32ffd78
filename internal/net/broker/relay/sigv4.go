package relay

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/support/lazy"
)

const (
	sigV4        = "AWS4-HMAC-SHA256"
	sessionToken = "X-Amz-Security-Token"
	unsigned     = "UNSIGNED-PAYLOAD"
)

// Signature is a request's SigV4 signature, with all that it takes to check it but the key.
type Signature struct {
	KeyID string
	// Scope is "DAY/REGION/SERVICE/aws4_request".
	Scope string
	// Text is what was signed. It is empty if that is not known.
	Text, Value string
	// SignsChunks is set if each piece of the body is signed too, so that it cannot be signed again.
	SignsChunks bool
}

// SigningKeys are for one scope. Sign is set if Verify was made from StandIn, and is then made from its secret.
type SigningKeys struct {
	Verify, Sign []byte
	StandIn      string
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// KeyFrom derives the key for the signature's scope from a secret access key.
func (s *Signature) KeyFrom(secret string) []byte {
	key := []byte("AWS4" + secret)
	for step := range strings.SplitSeq(s.Scope, "/") {
		key = mac(key, step)
	}
	return key
}

// IsBy reports whether the signature was made with a derived key.
func (s *Signature) IsBy(key []byte) bool {
	return key != nil && s.Text != "" && hmac.Equal([]byte(hex.EncodeToString(mac(key, s.Text))), []byte(s.Value))
}

// signer checks and renews the signature of one request. A nil one is that of a request with none.
type signer struct {
	Signature
	request *http.Request
	// header is the Authorization header, or nil for a presigned link.
	header        *string
	time, payload string
	signed        []string
}

var (
	authorization = lazy.Regexp(`^` + sigV4 + ` +Credential=([^,\s]+), *SignedHeaders=([^,\s]+), *Signature=([0-9a-f]{64})$`)
	credential    = lazy.Regexp(`^([\w-]{1,128})/(\d{8}/[a-z0-9-]{1,64}/[a-z0-9-]{1,64}/aws4_request)$`)
	// linkParameters are those of a presigned link that are part of its signature.
	linkParameters = []string{"X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires", "X-Amz-SignedHeaders", "X-Amz-Signature"}
)

// readSignature finds the request's signature. Any other, or one that cannot be read, is left as a stranger's credential.
func (x *exchange) readSignature() {
	r := x.http
	s := &signer{request: r, payload: r.Header.Get("X-Amz-Content-Sha256")}
	var scope, signed string
	var query url.Values
	if strings.Contains(r.URL.RawQuery, "=") {
		query = r.URL.Query()
	}
	signers := 0
	for name, values := range query {
		if slices.Contains([]string{"xamzcredential", "awsaccesskeyid", "xgoogcredential", "googleaccessid"}, plainName(name)) {
			signers += len(values)
		}
	}
	if found := authorization().FindStringSubmatch(r.Header.Get("Authorization")); found != nil {
		s.header, s.time = &r.Header["Authorization"][0], r.Header.Get("X-Amz-Date")
		scope, signed, s.Value = found[1], found[2], found[3]
	} else if query.Get("X-Amz-Algorithm") == sigV4 {
		scope, signed, s.Value = query.Get("X-Amz-Credential"), query.Get("X-Amz-SignedHeaders"), query.Get("X-Amz-Signature")
		s.time, signers = query.Get("X-Amz-Date"), signers-1
	}
	found := credential().FindStringSubmatch(scope)
	if !x.service.Links && (signers > 0 || found == nil && scope != "") {
		x.add(Credential{Where: "the signed link", Suspect: true}, nil)
	}
	if found == nil || x.service.Links && s.header == nil {
		return
	}
	s.KeyID, s.Scope, s.signed = found[1], found[2], strings.Split(signed, ";")
	s.SignsChunks = strings.HasPrefix(s.payload, "STREAMING-AWS4")
	if s.header == nil && s.payload == "" && s.isForStorage() {
		s.payload = unsigned
	}
	if s.payload != "" {
		s.setPayload(s.payload)
	}
	x.signer = s
	counts := x.isUnlisted() || slices.Contains(x.service.Auth, detect.AuthSigV4)
	x.add(Credential{Where: "the signature", Counts: counts, Suspect: true, Signature: &s.Signature}, nil)
}

func (s *signer) isForStorage() bool { return strings.HasPrefix(strings.Split(s.Scope, "/")[2], "s3") }

func (s *signer) signs(header string) bool { return s != nil && slices.Contains(s.signed, header) }
func (s *signer) isIn(header *string) bool { return s != nil && s.header == header }

// owns reports whether a parameter of the query is part of the signature.
func (s *signer) owns(name string) bool {
	return s != nil && s.header == nil && slices.Contains(linkParameters, name)
}

// needsBody reports whether the signature cannot be checked before the body has been hashed.
func (s *signer) needsBody() bool { return s != nil && s.payload == "" }

func (s *signer) setPayload(hash string) {
	s.payload = hash
	s.Text = s.text()
}

// text returns the string to sign, of the request as it is now.
func (s *signer) text() string {
	r := s.request
	path := r.URL.EscapedPath()
	if !s.isForStorage() {
		path = strings.ReplaceAll(uriEncode(path), "%2F", "/")
	}
	var query [][]string
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" && (s.header != nil || name != "X-Amz-Signature") {
			query = append(query, []string{uriEncode(unescape(name)), uriEncode(unescape(value))})
		}
	}
	slices.SortFunc(query, slices.Compare)
	pairs := make([]string, len(query))
	for i, pair := range query {
		pairs[i] = pair[0] + "=" + pair[1]
	}
	lines := []string{r.Method, path, strings.Join(pairs, "&")}
	for _, name := range s.signed {
		values := r.Header.Values(name)
		switch name {
		case "host":
			values = []string{r.Host}
		case "transfer-encoding":
			values = r.TransferEncoding
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(strings.Join(values, ",")), " "))
	}
	canonical := sha256.Sum256([]byte(strings.Join(append(lines, "", strings.Join(s.signed, ";"), s.payload), "\n")))
	return strings.Join([]string{sigV4, s.time, s.Scope, hex.EncodeToString(canonical[:])}, "\n")
}

func uriEncode(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// sign replaces the signature with one by this derived key.
func (s *signer) sign(key []byte) {
	value := hex.EncodeToString(mac(key, s.text()))
	if s.header != nil {
		*s.header = strings.TrimSuffix(*s.header, s.Value) + value
		return
	}
	s.request.URL.RawQuery = strings.Replace(s.request.URL.RawQuery, "X-Amz-Signature="+s.Value, "X-Amz-Signature="+value, 1)
}
