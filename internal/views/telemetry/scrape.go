package telemetry

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
)

// Any local process can connect, so these bound what it can take from the daemon.
const (
	maxScrapers = 32
	scrapeLimit = 10 * time.Second
)

// scraped is the server of /metrics, or why there is none.
type scraped struct {
	server   *http.Server
	listener net.Listener
	err      error
}

func serve(address netip.AddrPort, from prometheus.Gatherer) *scraped {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return &scraped{err: err}
	}
	metrics := promhttp.HandlerFor(from, promhttp.HandlerOpts{MaxRequestsInFlight: 2, DisableCompression: true})
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		// A web page can point a name of its own at loopback, and would then be let read the answer.
		if host := (&url.URL{Host: r.Host}).Hostname(); !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "ask for localhost or a loopback address", http.StatusMisdirectedRequest)
			return
		}
		metrics.ServeHTTP(w, r)
	})
	server := &http.Server{Handler: routes, ReadTimeout: scrapeLimit, WriteTimeout: scrapeLimit, MaxHeaderBytes: 8 << 10}
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxScrapers)) }() // it ends only when closed
	return &scraped{server: server, listener: listener}
}

// close frees the port before it returns. s may be nil.
func (s *scraped) close() {
	if s != nil && s.err == nil {
		_, _ = s.server.Close(), s.listener.Close() // the server may not have taken the listener yet
	}
}
