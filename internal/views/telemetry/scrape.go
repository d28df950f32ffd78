package telemetry

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"time"

	"vigil/internal/support/loopback"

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
	listener, err := loopback.Listen(context.Background(), address.String())
	if err != nil {
		return &scraped{err: err}
	}
	metrics := promhttp.HandlerFor(from, promhttp.HandlerOpts{MaxRequestsInFlight: 2, DisableCompression: true})
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics)
	server := loopback.NewServer(routes, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "ask for localhost or a loopback address", http.StatusMisdirectedRequest)
	})
	server.ReadTimeout, server.WriteTimeout, server.MaxHeaderBytes = scrapeLimit, scrapeLimit, 8<<10
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxScrapers)) }() // it ends only when closed
	return &scraped{server: server, listener: listener}
}

// close frees the port before it returns. s may be nil.
func (s *scraped) close() {
	if s != nil && s.err == nil {
		_, _ = s.server.Close(), s.listener.Close() // the server may not have taken the listener yet
	}
}
