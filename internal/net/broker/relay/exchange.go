package relay

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
)

// ServeHTTP passes a request on. It is read only once it has the form in which it would leave, so that nothing which
// was ruled on can be dropped on the way, as a header that Connection lists is.
func (c *connection) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	c.spoken.Store(true)
	_ = http.NewResponseController(rw).EnableFullDuplex() // HTTP/2 has no need of it
	rw.Header()["Content-Type"], rw.Header()["Date"] = nil, nil
	proxy := httputil.ReverseProxy{
		Transport: c, BufferPool: buffers{}, ErrorLog: quiet,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.User, p.Out.URL.RawQuery = "https", c.name, nil, p.In.URL.RawQuery
			p.Out.Trailer = nil
		},
		ErrorHandler: func(rw http.ResponseWriter, _ *http.Request, err error) { c.answerError(rw, r, err) },
	}
	proxy.ServeHTTP(unbuffered{rw}, r)
}

// unbuffered sends each part of an answer as it comes.
type unbuffered struct{ http.ResponseWriter }

func (u unbuffered) Unwrap() http.ResponseWriter { return u.ResponseWriter }

func (u unbuffered) Write(p []byte) (int, error) {
	n, err := u.ResponseWriter.Write(p)
	if err == nil {
		err = http.NewResponseController(u.ResponseWriter).Flush()
	}
	return n, err
}

const bufferSize = 64 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

type buffers struct{}

func (buffers) Get() []byte  { return bufferPool.Get().(*[bufferSize]byte)[:] } //nolint:forcetypeassert // it holds nothing else
func (buffers) Put(b []byte) { bufferPool.Put((*[bufferSize]byte)(b)) }

// refusal is the daemon's answer to a request that may not pass.
type refusal string

func (r refusal) Error() string { return string(r) }

// exchange is one request on its way. Once it has been sent, only the goroutine that passes its body on may use it.
type exchange struct {
	conn    *connection
	http    *http.Request
	service *detect.Service
	// Request is what the daemon is told.
	Request
	// swappers put a real value where the credential with the same index is. Those of a body are nil.
	swappers []func(standIn, secret string)
	signer   *signer
	// plainURL is the URL without its credentials.
	plainURL string
	// grant is the kind of OAuth grant that it asks for.
	grant string
	// reads is set while all that is known of it says that it only reads.
	reads bool

	// ruling is the latest, and ruled is the key and the revision that it was for.
	ruling        Ruling
	ruled         string
	ruledRevision uint64
}

// RoundTrip has a request ruled on, and sends it if it may pass.
func (c *connection) RoundTrip(r *http.Request) (*http.Response, error) {
	x := &exchange{conn: c, http: r, Request: Request{Conn: c.Conn}}
	if r.Body != nil && r.Header.Get("Upgrade") != "" {
		return nil, errors.New("a request with a body cannot change protocols")
	}
	if err := x.readHead(); err != nil {
		return nil, err
	}
	upload := x.startUpload()
	answering, err := upload.wait()
	if err != nil {
		return nil, err
	}
	answer, err := c.transport.RoundTrip(r)
	if err != nil {
		return nil, errors.Join(upload.refusal(), err)
	}
	if err := answering.review(answer); err != nil {
		return nil, errors.Join(err, answer.Body.Close())
	}
	if socket, ok := answer.Body.(io.ReadWriteCloser); ok && answer.StatusCode == http.StatusSwitchingProtocols {
		answer.Body = x.watchFrames(socket)
	} else if hidden := c.rulings.allHidden(); len(hidden) > 0 {
		err = hideInBody(answer, hidden)
	}
	return answer, err
}

// compiled holds the tables' regular expressions, which were validated when they were loaded.
var compiled = newCache[string, *regexp.Regexp]()

func expression(text string) *regexp.Regexp {
	re, ok := compiled.Get(text)
	if !ok {
		re = regexp.MustCompile(text)
		compiled.Add(text, re)
	}
	return re
}

// readHead reads all of the request but its body.
func (x *exchange) readHead() error {
	r, services := x.http, x.conn.plan.Site.Services
	x.service = new(detect.Service)
	if x.Service = slices.IndexFunc(services, func(s detect.Service) bool { return expression(s.Path).MatchString(r.URL.Path) }); x.Service >= 0 {
		x.service = &services[x.Service]
	}
	if host := hosts.Normal((&url.URL{Host: r.Host}).Hostname()); host != x.conn.name && r.Host != "" {
		x.OtherHost = host
	}
	upgrade := r.Header.Get("Upgrade")
	switch {
	case r.Method == http.MethodConnect || r.URL.Opaque != "":
		x.Unreadable = "it asks for a tunnel"
	case upgrade != "" && !strings.EqualFold(upgrade, "websocket"):
		x.Unreadable = "it changes to a protocol that the broker does not know"
	case hasDotSegment(r.URL.Path):
		x.Unreadable = "its path has a dot segment, so that it is not plain where it leads"
	}
	if upgrade != "" {
		r.Header.Del("Sec-Websocket-Extensions") // so that frames are not compressed
	}
	x.readSignature()
	if !x.signer.signs("expect") {
		r.Header.Del("Expect") // the call has been told to go on
	}
	x.readURL()
	headers := x.readHeaders()
	x.reads, x.Packed = x.onlyReads(), r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/git-receive-pack")
	x.findPlace()
	if x.reads && x.service.Links {
		for i := range x.Credentials {
			x.Credentials[i].Suspect = false
		}
	}

	index, _, err := x.conn.current()
	if err != nil {
		return err
	}
	x.Parts[PartURL].Fixed, x.Parts[PartHeaders].Fixed = true, x.signer != nil
	x.findStrays(PartURL, x.plainURL)
	x.findStrays(PartHeaders, headers.all)
	x.findSecrets(index, PartURL, r.Method+" "+x.plainURL)
	x.findSecrets(index, PartHeaders, headers.all)
	if x.mayBeSeen() {
		x.findOpaque(x.shownOfURL() + "\n" + headers.unusual)
	}
	return nil
}

func hasDotSegment(path string) bool {
	isSeparator := func(c rune) bool { return c == '/' || c == '\\' || c == ';' }
	return slices.ContainsFunc(strings.FieldsFunc(path, isSeparator), func(segment string) bool { return segment == ".." || segment == "." })
}

// onlyReads reports whether the head is that of a request which changes nothing.
func (x *exchange) onlyReads() bool {
	r := x.http
	for name := range r.Header {
		if strings.Contains(name, "-Method") || name == "Upgrade" { // as X-HTTP-Method-Override
			return false
		}
	}
	if strings.Contains(x.plainURL, "_method=") {
		return false
	}
	if r.Method == http.MethodPost {
		return x.service.ReadingPosts
	}
	return r.ContentLength == 0 && (r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions)
}

// check has what is known of the request ruled on, unless that has been.
func (x *exchange) check() error {
	x.Unseen = x.reads && x.service.Reads
	_, revision, err := x.conn.current()
	if err != nil {
		return err
	}
	request := x.Request
	if request.Unseen {
		request.Places, request.Opaque = nil, nil
	} else if len(request.Places) == 0 && x.mayBeSeen() {
		request.Places = []Place{x.somewhere()}
	}
	if key := request.key(); key != x.ruled || revision != x.ruledRevision {
		if x.ruling, err = x.conn.rule(&request); err != nil {
			return fmt.Errorf("vigild did not rule on it: %w", err)
		}
		x.ruled, x.ruledRevision = key, revision
	}
	if x.ruling.Refusal != "" {
		return refusal(x.ruling.Refusal)
	}
	return nil
}

// redact takes out of a text the secrets that the ruling names.
func (x *exchange) redact(index *fingerprint.Index, text string) string {
	stays := func(m fingerprint.Match) bool { return !slices.Contains(x.ruling.Redact, m.ID) }
	return fingerprint.Redact(text, slices.DeleteFunc(index.Find(text), stays))
}

// finishHead makes the head what the first ruling says that it must be, and returns what the answer needs.
func (x *exchange) finishHead(index *fingerprint.Index) answering {
	r := x.http
	if len(x.ruling.Redact) > 0 && len(x.Parts[PartHeaders].Secrets) > 0 {
		for _, values := range r.Header {
			for i, value := range values {
				values[i] = x.redact(index, value)
			}
		}
	}
	a := answering{conn: x.conn, authenticated: x.ruling.Authenticated, own: x.ruling.Own, issues: x.ruling.Own && x.asksForToken()}
	for i, c := range x.Credentials {
		if secret, ok := x.ruling.Swaps[c.Value]; ok && c.Swappable {
			x.conn.rulings.hide(secret, c.Value)
			x.swappers[i](c.Value, secret)
			a.swapped = append(a.swapped, c.Value)
		}
	}
	if x.Unseen && !a.authenticated {
		r.Header.Del("Referer") // a forge tells a repository's owner
	}
	if (a.issues || len(x.conn.rulings.allHidden()) > 0) && !x.signer.signs("accept-encoding") {
		r.Header.Set("Accept-Encoding", "identity") // so that the answer can be read
	}
	if x.signer != nil && x.ruling.Keys.Sign != nil {
		x.signer.sign(x.ruling.Keys.Sign)
		a.swapped = append(a.swapped, x.ruling.Keys.StandIn)
	}
	return a
}

// asksForToken reports whether the answer holds a credential for the very account that asks. With OAuth's other grants
// it is that of whoever logged in, who may be a stranger.
func (x *exchange) asksForToken() bool {
	ownGrants := []string{"client_credentials", "account_credentials", "refresh_token", "urn:ietf:params:oauth:grant-type:jwt-bearer"}
	return x.service.Issues || x.isTokenEndpoint() && slices.Contains(ownGrants, x.grant)
}

func (x *exchange) isTokenEndpoint() bool {
	return x.http.Method == http.MethodPost && !x.service.Files && strings.HasSuffix(strings.TrimSuffix(x.http.URL.Path, "/"), "token")
}
