package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
)

// contentPolicy lets the page load nothing but its own files, and turn no text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	errHost   = errors.New("this page answers only at 127.0.0.1 and localhost")
	errOrigin = errors.New("this page does not answer other sites")
	errToken  = errors.New("this address is not valid, or no longer; `vigil ui` prints yours")
	errUser   = errors.New("this address is another user's; `vigil ui` prints yours")
)

type (
	connKey   struct{}
	ticketKey struct{}
)

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func ticketOf(r *http.Request) *ticket { return r.Context().Value(ticketKey{}).(*ticket) }

func setSafetyHeaders(w http.ResponseWriter) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "Cache-Control": "no-store", "Referrer-Policy": "same-origin",
		"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
}

func refuse(w http.ResponseWriter, why error) {
	setSafetyHeaders(w)
	w.Header().Set("Connection", "close")
	http.Error(w, "VIGIL: "+why.Error(), http.StatusForbidden)
}

// guard stands before every route. The token is the first part of the path: a
// cookie would also go to every other port of the machine.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setSafetyHeaders(w)
		token, rest, slash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		t, err := s.admit(r, token, rest)
		if err != nil {
			refuse(w, err)
			return
		}
		if !slash {
			http.Redirect(w, r, "/"+token+"/", http.StatusFound)
			return
		}
		ctx, cancel := context.WithCancel(context.WithValue(r.Context(), ticketKey{}, t))
		defer cancel()
		defer context.AfterFunc(t.valid, cancel)()
		http.StripPrefix("/"+token, next).ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *Server) admit(r *http.Request, token, path string) (*ticket, error) {
	if !sameOrigin(r, path) {
		return nil, errOrigin
	}
	t := s.ticketFor(token)
	if t == nil {
		return nil, errToken
	}
	c := r.Context().Value(connKey{}).(*browserConn)
	c.identify.Do(func() {
		c.uid, c.refusal = s.peers.identify(c.RemoteAddr().(*net.TCPAddr).AddrPort(), c.LocalAddr().(*net.TCPAddr).AddrPort())
	})
	switch {
	case c.refusal != nil:
		return nil, c.refusal
	case c.uid != t.browser && c.uid != 0:
		return nil, errUser
	}
	c.markVerified()
	return t, nil
}

// sameOrigin reports whether no other site is behind the request, unless it is a
// link to the page itself, which a terminal in a browser makes.
func sameOrigin(r *http.Request, path string) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return false
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return true
	}
	return r.Method == http.MethodGet && path == "" && r.Header.Get("Sec-Fetch-Dest") == "document"
}
