package config

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"vigil/internal/support/endpoint"
)

// Telemetry is the [telemetry] table. The zero value sends nothing and opens no port.
type Telemetry struct {
	// Endpoint is the URL of an OTLP/HTTP receiver.
	Endpoint string `toml:"otlp_endpoint"`
	// HeadersFile holds the headers that the receiver wants. They are kept apart, since
	// every user can read the configuration.
	HeadersFile string `toml:"otlp_headers_file"`
	// Arguments adds masked command lines, summaries and reasons to the spans.
	Arguments bool `toml:"export_arguments"`
	// Metrics is the loopback address and port at which Prometheus can scrape.
	Metrics string `toml:"metrics_address"`
}

func (t Telemetry) validate() error {
	if t.HeadersFile != "" && !filepath.IsAbs(t.HeadersFile) {
		return fmt.Errorf("otlp_headers_file %q is not an absolute path", t.HeadersFile)
	}
	if _, err := t.TracesURL(); err != nil {
		return err
	}
	_, err := t.MetricsAddress()
	return err
}

// TracesURL returns where spans are posted, or "" if they are not.
func (t Telemetry) TracesURL() (string, error) {
	if t.Endpoint == "" {
		return "", nil
	}
	u, err := endpoint.Parse(t.Endpoint)
	switch {
	case errors.Is(err, endpoint.ErrLogin):
		return "", errors.New("otlp_endpoint holds a login, which every user could read; put an Authorization header in an otlp_headers_file")
	case err != nil:
		return "", fmt.Errorf("otlp_endpoint %q is not the URL of an OTLP/HTTP receiver, such as http://127.0.0.1:4318", t.Endpoint)
	}
	return endpoint.WithPath(u, "/v1/traces"), nil
}

// MetricsAddress returns where metrics are served, or the zero value if they are not.
func (t Telemetry) MetricsAddress() (netip.AddrPort, error) {
	if t.Metrics == "" {
		return netip.AddrPort{}, nil
	}
	address, err := netip.ParseAddrPort(strings.Replace(strings.ToLower(strings.TrimSpace(t.Metrics)), "localhost:", "127.0.0.1:", 1))
	if err != nil || !address.Addr().IsLoopback() || address.Port() == 0 {
		return netip.AddrPort{}, fmt.Errorf("metrics_address %q is not a loopback address with a port, such as 127.0.0.1:9464", t.Metrics)
	}
	return address, nil
}
