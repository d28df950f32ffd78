package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"vigil/internal/support/endpoint"
)

// Provider is the server of a model.
type Provider struct {
	// URL is the base address, as the provider's SDK takes it.
	URL *url.URL
	// Key may be empty, as for a local model.
	Key string
	// KeyHeader carries the key. By default it is the one that the request's API uses.
	KeyHeader string
}

// NewProvider checks an address and a key.
func NewProvider(address, key, keyHeader string) (Provider, error) {
	base, err := endpoint.Parse(address)
	key = strings.TrimSpace(strings.TrimPrefix(key, "\ufeff"))
	switch {
	case errors.Is(err, endpoint.ErrLogin):
		return Provider{}, errors.New("the provider's address holds a login; give the key with --key-env or --key-file")
	case err != nil:
		return Provider{}, errors.New("the provider must be anthropic, openai, or an address such as http://localhost:11434")
	case strings.ContainsFunc(key, unicode.IsControl):
		return Provider{}, errors.New("the key must be one line of text")
	case key != "" && endpoint.Cleartext(base):
		return Provider{}, fmt.Errorf("the key would go to %s unencrypted; use https", base.Host)
	}
	return Provider{URL: base, Key: key, KeyHeader: keyHeader}, nil
}

func (p Provider) port() uint16 {
	if port, err := strconv.ParseUint(p.URL.Port(), 10, 16); err == nil {
		return uint16(port)
	} else if p.URL.Scheme == "http" {
		return 80
	}
	return 443
}

// clientOnly are the headers that stay with the gateway.
func clientOnly() []string {
	return []string{"Authorization", "X-Api-Key", "Api-Key", "Cookie", "Accept-Encoding", "Upgrade", "Connection", "Expect", conversationHeader}
}

// address turns the client's request into the provider's.
func (p Provider) address(r *http.Request, body []byte) {
	path := strings.TrimPrefix(r.URL.Path, "/v1")
	versioned := slices.ContainsFunc(strings.Split(p.URL.Path, "/"), func(part string) bool {
		return len(part) > 1 && part[0] == 'v' && unicode.IsDigit(rune(part[1]))
	})
	if !versioned {
		path = "/v1" + path
	}
	to := *p.URL
	to.Path, to.RawPath = strings.TrimSuffix(to.Path, "/")+path, ""
	to.RawQuery = strings.Trim(to.RawQuery+"&"+r.URL.RawQuery, "&")
	r.URL, r.Host = &to, ""

	r.Body, r.ContentLength, r.TransferEncoding, r.Trailer = nil, int64(len(body)), nil, nil
	if len(body) > 0 {
		// With GetBody, a request is sent again if the provider has just closed the idle connection.
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, _ = r.GetBody()
	}
	for _, name := range clientOnly() {
		r.Header.Del(name)
	}
	header := p.KeyHeader
	if header == "" && (r.Header.Get("Anthropic-Version") != "" || strings.Contains(path, "/messages")) {
		header = "X-Api-Key"
	}
	switch {
	case p.Key == "":
	case header == "" || strings.EqualFold(header, "Authorization"):
		r.Header.Set("Authorization", "Bearer "+p.Key)
	default:
		r.Header.Set(header, p.Key)
	}
}

// minKey is the shortest key that is masked. Local servers take any word for one.
const minKey = 12

// HasKey reports whether a text holds the key.
func (p Provider) HasKey(text string) bool { return len(p.keyIn(text)) > 0 }

// withoutKey is for an error that quotes the key.
func (p Provider) withoutKey(text string) string { return substituted(text, p.keyIn(text)) }

func (p Provider) keyIn(text string) (found []substitute) {
	for at := 0; len(p.Key) >= minKey; {
		i := strings.Index(text[at:], p.Key)
		if i < 0 {
			break
		}
		at += i + len(p.Key)
		found = append(found, marked(at-len(p.Key), at))
	}
	return found
}
