package gateway

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"vigil/internal/api"
	"vigil/internal/support/loopback"
)

// TokenPath hands a new token to a POST from the user's own terminal.
const TokenPath = "/vigil/token"

// tokens issues and checks tokens. Each is its time of expiry, signed with a key that ends with the process.
type tokens struct{ key []byte }

// tokenPrefix is that of a publishable key. A token is of no use to another user or machine, so
// a call that inherits one is not to count as holding a secret.
const tokenPrefix = "pk-vigil-"

func newTokens() tokens { return tokens{[]byte(rand.Text())} }

func (t tokens) issue(until time.Time) string {
	mac := hmac.New(sha256.New, t.key)
	fmt.Fprint(mac, until.UnixMilli())
	return fmt.Sprintf("%s%d-%x", tokenPrefix, until.UnixMilli(), mac.Sum(nil)[:16])
}

// expiry returns the zero time for a token that was not issued here.
func (t tokens) expiry(token string) time.Time {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(token, tokenPrefix), "-")
	millis, err := strconv.ParseInt(stamp, 10, 64)
	if until := time.UnixMilli(millis); err == nil && hmac.Equal([]byte(token), []byte(t.issue(until))) {
		return until
	}
	return time.Time{}
}

// visitor is the far end of one connection.
type visitor struct {
	ask api.Relaying
	// first is the daemon's word on it, which is asked for while the request is still on its way.
	first func() (api.Relayed, error)
}

type visitorKey struct{}

func (g *Gateway) greet(ctx context.Context, conn net.Conn) context.Context {
	v := &visitor{ask: api.Relaying{Host: g.Provider.URL.Hostname(), Port: g.Provider.port()}}
	v.ask.From, _ = netip.ParseAddrPort(conn.RemoteAddr().String()) // the daemon knows no zero address
	v.ask.To, _ = netip.ParseAddrPort(conn.LocalAddr().String())
	v.first = sync.OnceValues(func() (api.Relayed, error) { return api.Relay.Do(ctx, g.Daemon, v.ask) })
	go v.first() //nolint:errcheck // vet reads the result
	return context.WithValue(ctx, visitorKey{}, v)
}

// vet refuses another user, and a call that could not reach the provider itself.
func (g *Gateway) vet(r *http.Request) (fromCall bool, err error) {
	v, _ := r.Context().Value(visitorKey{}).(*visitor)
	word, err := v.first()
	if err != nil || word != (api.Relayed{}) {
		word, err = api.Relay.Do(r.Context(), g.Daemon, v.ask)
	}
	switch {
	case err != nil:
		return false, unchecked(err)
	case word.Refusal != "":
		return false, refused(http.StatusForbidden, "%s", word.Refusal)
	}
	return word.Call, nil
}

var errWebPage = refused(http.StatusForbidden, "web pages are not served, nor any name but localhost")

// notFromBrowser refuses a web page.
func notFromBrowser(r *http.Request) error {
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return errWebPage
	}
	return nil
}

func (g *Gateway) admit(r *http.Request) error {
	if err := notFromBrowser(r); err != nil {
		return err
	}
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	until := slices.MaxFunc([]time.Time{g.tokens.expiry(bearer), g.tokens.expiry(r.Header.Get("X-Api-Key"))}, time.Time.Compare)
	switch {
	case until.IsZero():
		return refused(http.StatusUnauthorized, "the key is no token of this gateway's; `vigil gateway token` gives one")
	case time.Now().After(until):
		return refused(http.StatusUnauthorized, "the token has expired; `vigil gateway token` gives a new one")
	}
	return nil
}

func (g *Gateway) handOutToken(w http.ResponseWriter, r *http.Request) error {
	if err := notFromBrowser(r); err != nil {
		return err
	}
	fromCall, err := g.vet(r)
	switch {
	case err != nil:
		return err
	case fromCall || r.Method != http.MethodPost:
		return refused(http.StatusForbidden, "a token is given only to `vigil gateway token`, in a terminal of the user's own")
	}
	_, _ = io.WriteString(w, g.Token(g.TokenLife)) // a client that left needs no answer
	return nil
}

// NewToken asks the gateway at an address for a token.
func NewToken(ctx context.Context, address string) (string, error) {
	if err := loopback.CheckAddress(address); err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+TokenPath, nil)
	if err != nil {
		return "", err
	}
	answer, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return "", fmt.Errorf("no gateway answers at %s; start one with `vigil gateway`, or name it with --listen", address)
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, 4096))
	if err == nil && !strings.HasPrefix(string(body), tokenPrefix) {
		return "", fmt.Errorf("%s answered %q: %s", address, answer.Status, get(string(body), "message").Str)
	}
	return string(body), err
}
