package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"vigil/internal/support/lazy"
)

const (
	// maxTokenAnswer is how much of an answer is searched for the credentials that it issues.
	maxTokenAnswer = 64 << 10
	// drainFor is how long the rest of a refused body is read, since many clients look at no answer before they have sent it.
	drainFor = 5 * time.Second
)

// answering is what the answer to a request that has been sent is reviewed by.
type answering struct {
	conn *connection
	// authenticated and own are the ruling's.
	authenticated, own bool
	// issues is set if the answer holds credentials for the user's account.
	issues bool
	// swapped are the stand-ins that the request was authenticated with.
	swapped []string
}

// review reads the head of an answer, and any credentials that it issues.
func (a answering) review(answer *http.Response) error {
	hideInHeader(answer.Header, a.conn.rulings.allHidden())
	if a.own {
		a.conn.keepCookies(answer)
	} else if a.conn.plan.Shared && !a.authenticated {
		answer.Header.Del("Set-Cookie") // it would come back as a session that is not known to be the user's
	}
	if !a.issues || answer.StatusCode/100 != 2 {
		return nil
	}
	start, err := io.ReadAll(io.LimitReader(answer.Body, maxTokenAnswer))
	if err != nil {
		return err
	}
	answer.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), answer.Body), answer.Body}
	if values := issuedIn(start); len(values) > 0 {
		_, err = ask[bool](a.conn.worker, "Issued", Issued{Conn: a.conn.Conn, Values: values, For: a.swapped})
	}
	return err
}

var (
	issuedNames = []string{"accesstoken", "refreshtoken", "idtoken", "token", "secretaccesskey", "sessiontoken", "value"}
	issuedInXML = lazy.Regexp(`<(?:SecretAccessKey|SessionToken)>([^<]+)<`)
)

// issuedIn returns the credentials in an answer. Those of a link are its last name and its parameters.
func issuedIn(answer []byte) (values []string) {
	for _, found := range issuedInXML().FindAllSubmatch(answer, maxCredentials) {
		values = append(values, string(found[1]))
	}
	isJSON := json.Valid(answer)
	_ = readFields(bytes.NewReader(answer), format{isJSON: isJSON, isForm: !isJSON}, func(f field) { // it is short, and all there
		name := plainName(f.name())
		if slices.Contains(issuedNames, name) {
			values = append(values, f.value)
		} else if link, err := url.Parse(f.value); err == nil && (name == "url" || name == "uploadurl") {
			values = append(values, path.Base(link.Path))
			for _, parameters := range link.Query() {
				values = append(values, parameters...)
			}
		}
	})
	return slices.DeleteFunc(values, func(value string) bool { return !looksLikeKey(value) })
}

// replacement is a real value, and what stands for it in answers. They are of one length, so that no length changes.
type replacement struct{ secret, shown []byte }

func newReplacement(secret, standIn string) replacement {
	return replacement{[]byte(secret), []byte((standIn + strings.Repeat("x", len(secret)))[:len(secret)])}
}

// hideIn overwrites the real values in data.
func hideIn(data []byte, hidden []replacement) {
	for _, h := range hidden {
		for rest := data; ; {
			i := bytes.Index(rest, h.secret)
			if i < 0 {
				break
			}
			rest = rest[i+copy(rest[i:], h.shown):]
		}
	}
}

func hideInHeader(header http.Header, hidden []replacement) {
	if len(hidden) == 0 {
		return
	}
	for _, values := range header {
		for i, value := range values {
			text := []byte(value)
			hideIn(text, hidden)
			values[i] = string(text)
		}
	}
}

// hideInBody keeps the real values out of an answer's body and trailers. A server may compress that unasked.
func hideInBody(answer *http.Response, hidden []replacement) error {
	codings := answer.Header.Values("Content-Encoding")
	if answer.ContentLength == 0 || answer.Body == http.NoBody {
		codings = nil
	}
	decoded, isCoded, err := decode(answer.Body, codings)
	if err != nil {
		return errors.Join(fmt.Errorf("its answer cannot be searched for the real key: %w", err), answer.Body.Close())
	}
	if isCoded {
		answer.ContentLength = -1
		answer.Header.Del("Content-Encoding")
		answer.Header.Del("Content-Length")
	}
	body := answer.Body
	answer.Body = &hider{source: decoded, hidden: hidden, close: func() error {
		err := errors.Join(decoded.Close(), body.Close())
		hideInHeader(answer.Trailer, hidden)
		return err
	}}
	return nil
}

// hider hides real values in a stream. It holds back only an end that may be the start of one.
type hider struct {
	source io.Reader
	hidden []replacement
	close  func() error
	// ready has been searched, and doubtful follows it.
	ready, doubtful []byte
	err             error
}

func (h *hider) Close() error { return h.close() }

func (h *hider) Read(p []byte) (int, error) {
	for len(h.ready) == 0 && h.err == nil {
		buffer := p
		if len(p) <= len(h.doubtful) {
			buffer = make([]byte, 2*len(h.doubtful)+1)
		}
		kept := copy(buffer, h.doubtful)
		var n int
		n, h.err = h.source.Read(buffer[kept:])
		data := buffer[:kept+n]
		hideIn(data, h.hidden)
		end := len(data)
		if h.err == nil {
			end -= h.doubtfulEnd(data)
		}
		h.ready, h.doubtful = data[:end], append(h.doubtful[:0], data[end:]...)
	}
	n := copy(p, h.ready)
	if h.ready = h.ready[n:]; len(h.ready) > 0 {
		return n, nil
	}
	return n, h.err
}

// doubtfulEnd measures the longest end of data that starts a real value.
func (h *hider) doubtfulEnd(data []byte) (longest int) {
	for _, hidden := range h.hidden {
		for n := min(len(hidden.secret)-1, len(data)); n > longest; n-- {
			if bytes.HasPrefix(hidden.secret, data[len(data)-n:]) {
				longest = n
			}
		}
	}
	return longest
}

// answerError answers a request that was refused or could not be sent, in the form whose words its client shows.
func (c *connection) answerError(rw http.ResponseWriter, r *http.Request, err error) {
	status, code := http.StatusBadGateway, "VigilCannotConnect"
	message := fmt.Sprintf("VIGIL's broker could not pass this request to %s: %s.", c.name, strings.ReplaceAll(err.Error(), "\n", ": "))
	if refused, ok := errors.AsType[refusal](err); ok {
		status, code, message = http.StatusForbidden, "VigilRefused", string(refused)
	} else if c.rulings.certificateWanted.Load() {
		_, _ = ask[bool](c.worker, "Failed", Failure{Conn: c.Conn, ClientCertificate: true}) // the answer is the same either way
		message += " The server wants a client certificate, which the broker cannot give. `vigil log` says what to do."
	}
	header, kind := rw.Header(), r.Header.Get("Content-Type")
	header.Set("X-Vigil", code)
	if strings.HasPrefix(kind, "application/grpc") {
		grpcStatus := map[int]string{http.StatusForbidden: "7", http.StatusBadGateway: "14"} // PERMISSION_DENIED, UNAVAILABLE
		header["Content-Type"], header["Grpc-Status"], header["Grpc-Message"] = []string{kind}, []string{grpcStatus[status]}, []string{url.PathEscape(message)}
		rw.WriteHeader(http.StatusOK)
		return
	}
	type details struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	}
	kind = "application/json"
	body, _ := json.Marshal(struct { // it is only strings
		Error   details `json:"error"`
		Message string  `json:"message"`
	}{details{code, message}, message})
	switch isAWS := strings.HasPrefix(r.Header.Get("Authorization"), sigV4); {
	case strings.HasPrefix(r.UserAgent(), "git/"):
		kind, body = "text/plain; charset=utf-8", []byte(message)
	case isAWS && !strings.Contains(r.Header.Get("Content-Type"), "json") || isAWS && strings.Contains(r.Header.Get("Authorization"), "/s3/"):
		kind, body = "application/xml", fmt.Appendf(nil, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, html.EscapeString(message))
	}
	control := http.NewResponseController(rw)
	if _, ok := errors.AsType[refusal](err); ok && r.ProtoMajor == 1 && r.ContentLength != 0 {
		header.Set("Connection", "close")
		_ = control.SetReadDeadline(time.Now().Add(drainFor))
		defer io.Copy(io.Discard, r.Body) //nolint:errcheck // the connection ends either way
	}
	header.Set("Content-Type", kind)
	header.Set("Content-Length", strconv.Itoa(len(body)+1))
	rw.WriteHeader(status)
	_, _ = rw.Write(append(body, '\n')) // the call has gone
}
