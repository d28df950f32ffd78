// Package telemetry tells other systems what the daemon does: as OpenTelemetry traces over
// OTLP/HTTP, and as Prometheus metrics. Nothing in it makes a verdict wait.
package telemetry

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"vigil/correlate/hook"
	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/support/health"
)

// Telemetry counts always, and traces and serves only as it is configured to. It is safe for
// concurrent use.
type Telemetry struct {
	version string
	metrics *metrics
	policy  atomic.Pointer[string]
	tracer  atomic.Pointer[tracer]  // nil while traces are off
	scraped atomic.Pointer[scraped] // nil while no address is set

	mu       sync.Mutex // held while the settings change
	settings config.Telemetry
}

// New returns a Telemetry that is not yet configured. version is VIGIL's, and vitals is asked
// at each scrape.
func New(version string, vitals func() Vitals) *Telemetry {
	return &Telemetry{version: version, metrics: newMetrics(vitals)}
}

// Routes returns the route of `vigil metrics`.
func (t *Telemetry) Routes() []api.Route {
	metrics := func(context.Context, api.Peer, api.None) (string, error) { return t.Metrics() }
	return []api.Route{api.Metrics.Route(api.Person, metrics).RootOnly()}
}

// Configure puts a valid configuration in force. Whatever then goes wrong is a warning, so that
// telemetry never keeps the daemon from guarding.
func (t *Telemetry) Configure(c config.Config) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next, previous := c.Telemetry, t.settings
	t.settings = next
	if next.Endpoint != "" {
		t.policy.Store(new(policyVersion(t.version, c)))
	}

	if s := t.scraped.Load(); next.Metrics != previous.Metrics || s != nil && s.err != nil {
		t.scraped.Swap(nil).close()
		if address, _ := next.MetricsAddress(); address.IsValid() {
			t.scraped.Store(serve(address, t.metrics.registry))
		}
	}
	if previous.Metrics = next.Metrics; next != previous {
		var started *tracer
		if url, _ := next.TracesURL(); url != "" {
			started = startTracer(newExporter(url, next.HeadersFile, t.version), next.Arguments, t.metrics.spans)
		}
		t.tracer.Swap(started).close()
	}
}

// Close stops serving, and makes one short attempt to send the spans that are left.
func (t *Telemetry) Close() { t.Configure(config.Config{}) }

// policyVersion names what verdicts follow from: the release, with its tables, and the configuration.
func policyVersion(version string, c config.Config) string {
	c.Telemetry, c.Retention, c.Advisor, c.Mute = config.Telemetry{}, config.Retention{}, config.Advisor{}, false
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(c) // it is plain data, read from TOML
	return fmt.Sprintf("%s/%.4x", version, hash.Sum(nil))
}

// Recorded takes a record of history, or a decision.
func (t *Telemetry) Recorded(entry graph.Entry) {
	if d, ok := entry.Record.(graph.Decision); ok {
		t.metrics.decided(d)
	}
	if tracer := t.tracer.Load(); tracer != nil {
		tracer.offer(event{time: time.Now(), uid: entry.UID, policy: *t.policy.Load(), what: entry.Record})
	}
}

// Judged takes a hook event that has been answered.
func (t *Telemetry) Judged(j hook.Judged) {
	t.metrics.judged(j)
	if tracer := t.tracer.Load(); tracer != nil {
		tracer.offer(event{time: j.Ended, uid: j.UID, policy: *t.policy.Load(), what: j})
	}
}

// Held takes the time for which the gate held a socket.
func (t *Telemetry) Held(wait time.Duration) { t.metrics.holds.Observe(wait.Seconds()) }

// Warnings says what is configured and not working.
func (t *Telemetry) Warnings() (warnings []health.Warning) {
	if tracer := t.tracer.Load(); tracer != nil {
		if err := tracer.exporter.trouble.Load(); err != nil {
			warnings = append(warnings, health.OTLPFailing.Warnf(
				"Traces are not getting through: %v. Guarding is not affected. Check the receiver and otlp_endpoint.", *err))
		}
	}
	if s := t.scraped.Load(); s != nil && s.err != nil {
		warnings = append(warnings, health.MetricsUnserved.Warnf(
			"Metrics are not served: %v. Choose another metrics_address, or free it and restart vigild.", s.err))
	}
	return warnings
}
