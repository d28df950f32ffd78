package relay

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"vigil/internal/secrets/detect"
	"vigil/internal/support/lazy"
)

const (
	// maxWhole is the size of the longest body that is held whole, and so can be redacted. maxHashed is the same for one
	// whose hash is needed to check its signature.
	maxWhole, maxHashed = 1 << 20, 32 << 20
	// heldBack is how much of a longer body waits until more has been read: more than a decoder lags behind its input.
	heldBack = 256 << 10
	// scanEvery is how much is searched at a time, and scanOverlap how much of that is searched again with the next.
	scanEvery, scanOverlap = 128 << 10, 1 << 10
	// maxWindow bounds the memory of a decoder.
	maxWindow = 16 << 20
)

// upload reads a request's body, and lets it go on only as far as it has been ruled on. Its end waits for the last
// ruling, so a server never has the whole of a request that is refused.
type upload struct {
	*exchange
	source io.Reader
	// held has been read, and not sent.
	held   []byte
	format format
	// isLive is set for a stream that is no document and has no known length, and whose reader may be waiting for each byte.
	isLive  bool
	scanner scanner

	// started gets one message, when the head may be sent or may not. pipe takes the body from then on, if there is more.
	started chan start
	pipe    *io.PipeWriter
	// failure is the first error in reading or sending it.
	failure error
	refused atomic.Pointer[refusal]
}

type start struct {
	answering
	err error
}

func (x *exchange) startUpload() *upload {
	r := x.http
	u := &upload{exchange: x, source: r.Body, started: make(chan start, 1), scanner: scanner{exchange: x}}
	switch {
	case r.Body == nil:
		u.finish(nil)
	case r.ContentLength >= 0 && r.ContentLength <= maxWhole:
		u.held = make([]byte, 0, r.ContentLength)
		u.finish(u.inspect())
	default:
		go func() { u.finish(u.inspect()) }()
	}
	return u
}

func (u *upload) wait() (answering, error) {
	s := <-u.started
	return s.answering, s.err
}

// refusal returns the refusal that ended a body which was on its way, if one did.
func (u *upload) refusal() error {
	if r := u.refused.Load(); r != nil {
		return *r
	}
	return nil
}

// Read gives the body to its decoder or parser, which by then has dealt with what it was given before.
func (u *upload) Read(p []byte) (n int, err error) {
	limit := maxWhole
	if u.signer.needsBody() {
		limit = maxHashed
	}
	switch {
	case u.failure != nil:
	case u.isLive:
		u.failure = u.release(len(u.held))
	case len(u.held) > limit || u.pipe != nil && len(u.held) > heldBack+scanEvery:
		u.failure = u.release(len(u.held) - heldBack)
	}
	if u.failure != nil {
		return 0, u.failure
	}
	n, err = u.source.Read(p)
	if u.held = append(u.held, p[:n]...); err != nil && !errors.Is(err, io.EOF) {
		u.failure = err
	}
	return n, err
}

// inspect reads the body to its end.
func (u *upload) inspect() error {
	r := u.http
	decoded, isCoded, err := decode(u, r.Header.Values("Content-Encoding"))
	if err != nil && !u.service.Files {
		u.Unreadable = "its body cannot be decoded"
	}
	defer decoded.Close()
	u.Parts[PartBody].Fixed = isCoded || u.signer != nil || u.service.Files || hasDigest(r.Header)

	body := bufio.NewReader(io.TeeReader(decoded, &u.scanner))
	if len(r.Header.Values("Content-Type")) > 1 {
		u.Unreadable = "it has two content types"
	}
	if u.conn.plan.Shared || len(u.conn.plan.StandIns) > 0 {
		u.format = formatOf(r.Header.Get("Content-Type"), body)
	}
	u.scanner.format = u.format
	isDocument := u.format.isJSON || u.format.boundary != "" || u.format.isForm && r.Header.Get("Content-Type") != ""
	u.isLive = r.ContentLength < 0 && !isDocument && !isCoded && !u.signer.needsBody()
	if u.service.Files && len(u.service.Places(detect.AuthField)) == 0 {
		u.format = format{}
	}
	if err := readFields(body, u.format, u.see); errors.Is(err, errLongToken) {
		u.Unreadable = err.Error()
	} else if err != nil && isCoded && !u.service.Files {
		u.Unreadable = "its body cannot be decoded"
	}
	// What a decoder has left over is sent too.
	_, err = io.Copy(&u.scanner, u)
	return errors.Join(u.failure, err)
}

// decode undoes a body's content coding. With an error it returns the body as it is.
func decode(body io.Reader, codings []string) (decoded io.ReadCloser, isCoded bool, err error) {
	switch strings.ToLower(strings.Join(codings, ",")) {
	case "", "identity", "aws-chunked":
		return io.NopCloser(body), false, nil
	case "gzip", "x-gzip":
		decoded, err = gzip.NewReader(body)
	case "deflate":
		decoded, err = zlib.NewReader(body)
	case "zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			decoded = decoder.IOReadCloser()
		}
	default:
		err = fmt.Errorf("the coding %q is not known", codings)
	}
	if err != nil {
		return io.NopCloser(body), true, err
	}
	return decoded, true, nil
}

func hasDigest(header http.Header) bool {
	return header["Content-Md5"] != nil || header["Digest"] != nil || header["Content-Digest"] != nil
}

var graphQLWrite = lazy.Regexp(`\bmutation\b`)

func (x *exchange) isGraphQL() bool {
	return x.http.Method == http.MethodPost && strings.TrimPrefix(x.http.URL.RequestURI(), "/api") == "/graphql"
}

// see notes what one field of the body says.
func (u *upload) see(f field) {
	for _, name := range f.names {
		u.addRecipient(name, f.value)
	}
	isTop := len(f.names) == 1
	if isTop && f.name() == "query" && u.isGraphQL() {
		// Of several queries, each must only read.
		u.reads = (u.reads || !u.scanner.hasQuery) && !graphQLWrite().MatchString(f.value) && len(f.value) < maxCredential
		u.scanner.hasQuery = true
	}
	// Events carry a token each. A name as common as "key" means something else below the top.
	if u.conn.plan.Shared && (isTop || strings.HasSuffix(f.name(), "token") || strings.HasSuffix(plainName(f.name()), "apikey") || f.name() == "writeKey") {
		isUsual := isTop && !u.service.Files && slices.Contains(keyParameters, plainName(f.name()))
		u.addParameter(detect.AuthField, f.name(), f.value, isUsual, nil)
	}
	// One inside a longer text is only mentioned, as in a conversation with a model.
	if slices.Contains(u.conn.plan.StandIns, strings.TrimSpace(f.value)) {
		u.findStrays(PartBody, f.value)
	}
}

// release has all that has been read ruled on, and sends the first n of the bytes that are held.
func (u *upload) release(n int) error {
	u.Parts[PartBody].Fixed = true
	if u.signer.needsBody() {
		u.Unreadable = "its signed body is over 32 MiB"
	}
	if u.scanner.hasQuery { // another may follow
		u.reads = false
	}
	if err := u.scanner.check(); err != nil {
		return err
	}
	if u.pipe == nil {
		index, _, err := u.conn.current()
		if err != nil {
			return err
		}
		u.http.Body, u.pipe = io.Pipe()
		u.started <- start{answering: u.finishHead(index)}
	}
	if n == 0 {
		return nil
	}
	_, err := u.pipe.Write(u.held[:n])
	u.held = u.held[:copy(u.held, u.held[n:])]
	return err
}

// finish deals with the end of the body.
func (u *upload) finish(err error) {
	if u.pipe == nil {
		var a answering
		if err == nil {
			a, err = u.sendWhole()
		}
		u.started <- start{a, err}
		return
	}
	if err == nil {
		err = u.release(len(u.held))
	}
	if r, ok := errors.AsType[refusal](err); ok {
		u.refused.Store(&r)
	}
	_ = u.pipe.CloseWithError(err) // it never fails
}

// sendWhole has a request ruled on that is held whole, and makes it what the ruling says.
func (u *upload) sendWhole() (answering, error) {
	r := u.http
	if u.signer.needsBody() {
		sum := sha256.Sum256(u.held)
		u.signer.setPayload(hex.EncodeToString(sum[:]))
	}
	if err := u.scanner.check(); err != nil {
		return answering{}, err
	}
	index, _, err := u.conn.current()
	if err != nil {
		return answering{}, err
	}
	body := u.held
	if len(u.ruling.Redact) > 0 && len(u.Parts[PartBody].Secrets) > 0 {
		body = []byte(u.redact(index, string(body)))
		r.ContentLength, r.TransferEncoding = int64(len(body)), nil
		r.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	if r.Body != nil {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, _ = r.GetBody()
	}
	return u.finishHead(index), nil
}

// scanner searches what is written to it, a window at a time.
type scanner struct {
	*exchange
	format format
	window []byte
	// fresh is how much of the window has not been searched.
	fresh    int
	hasQuery bool
}

func (s *scanner) Write(p []byte) (int, error) {
	s.window, s.fresh = append(s.window, p...), s.fresh+len(p)
	if s.fresh < scanEvery {
		return len(p), nil
	}
	return len(p), s.scan()
}

func (s *scanner) scan() error {
	if s.fresh == 0 {
		return nil
	}
	index, _, err := s.conn.current()
	if err != nil {
		return err
	}
	text := string(s.window)
	s.window, s.fresh = s.window[:copy(s.window, s.window[max(0, len(s.window)-scanOverlap):])], 0
	s.findSecrets(index, PartBody, text)
	if !s.format.isJSON || s.service.Files {
		s.findStrays(PartBody, text)
	}
	if s.mayBeSeen() || s.hasQuery {
		if s.format.boundary != "" {
			text = strings.ReplaceAll(text, s.format.boundary, "")
		}
		s.findOpaque(text)
	}
	return nil
}

// check has all that has been written ruled on.
func (s *scanner) check() error {
	if err := s.scan(); err != nil {
		return err
	}
	return s.exchange.check()
}
