package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"vigil/internal/api"
)

// TokenPath hands a new token to a POST from the user's own terminal.
const TokenPath = "/vigil/token"

// sender is the far end of one connection.
type sender struct {
	ask api.Relaying
	// first is the daemon's first answer about it, which is asked for while the request is still on its way.
	first func() (api.Relayed, error)
}

type senderKey struct{}

func (g *Gateway) withSender(ctx context.Context, conn net.Conn) context.Context {
	v := &sender{ask: api.Relaying{Host: g.Provider.URL.Hostname(), Port: g.Provider.port()}}
	v.ask.From, _ = netip.ParseAddrPort(conn.RemoteAddr().String()) // the daemon knows no zero address
	v.ask.To, _ = netip.ParseAddrPort(conn.LocalAddr().String())
	v.first = sync.OnceValues(func() (api.Relayed, error) { return api.Relay.Do(ctx, g.Daemon, v.ask) })
	go v.first() //nolint:errcheck // checkSender reads the result
	return context.WithValue(ctx, senderKey{}, v)
}

// checkSender refuses another user, and a call that could not reach the provider itself.
func (g *Gateway) checkSender(r *http.Request) (fromCall bool, err error) {
	v, _ := r.Context().Value(senderKey{}).(*sender)
	answer, err := v.first()
	if err != nil || answer != (api.Relayed{}) {
		answer, err = api.Relay.Do(r.Context(), g.Daemon, v.ask)
	}
	switch {
	case err != nil:
		return false, unchecked(err)
	case answer.Refusal != "":
		return false, refused(http.StatusForbidden, "%s", answer.Refusal)
	}
	return answer.Call, nil
}

var errWebPage = refused(http.StatusForbidden, "web pages are not served, nor any name but localhost")

// notFromBrowser refuses a web page.
func notFromBrowser(r *http.Request) error {
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return errWebPage
	}
	return nil
}

// checkToken refuses a web page, and a request without a token that is still good.
func (g *Gateway) checkToken(r *http.Request) error {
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
	fromCall, err := g.checkSender(r)
	switch {
	case err != nil:
		return err
	case fromCall || r.Method != http.MethodPost:
		return refused(http.StatusForbidden, "a token is given only to `vigil gateway token`, in a terminal of the user's own")
	}
	_, _ = io.WriteString(w, g.Token(g.TokenLife)) // a client that left needs no answer
	return nil
}
