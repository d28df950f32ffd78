package telemetry

import (
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/store"
	"vigil/internal/support/attack"
	"vigil/internal/support/health"
)

// Vitals is the daemon's state at a scrape.
type Vitals struct {
	Enforcing     bool
	Agents, Calls int
	// Held counts the gate's holds. LostFacts and LostHistory count the kernel's events that never came.
	Held, LostFacts, LostHistory uint64
	Memory                       store.Health
	Warnings                     []health.Warning
}

// metrics has only labels that VIGIL itself chose, since any local user can scrape.
type metrics struct {
	registry  *prometheus.Registry
	decisions *prometheus.CounterVec
	hooks     *prometheus.HistogramVec
	holds     prometheus.Histogram
	spans     *prometheus.CounterVec
}

func newMetrics(vitals func() Vitals) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(vitalsCollector(vitals), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	seconds := []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}
	registered := promauto.With(registry)
	return &metrics{
		registry: registry,
		decisions: registered.NewCounterVec(prometheus.CounterOpts{
			Name: "vigil_decisions_total", Help: "Decisions recorded.",
		}, []string{"layer", "verdict", "rule", "enforced"}),
		hooks: registered.NewHistogramVec(prometheus.HistogramOpts{
			Name: "vigil_hook_duration_seconds", Help: "Time that the daemon took to judge a hook event.", Buckets: seconds,
		}, []string{"event"}),
		holds: registered.NewHistogram(prometheus.HistogramOpts{
			Name: "vigil_socket_hold_duration_seconds", Help: "Time for which a held socket waited for its ruling.", Buckets: seconds,
		}),
		spans: registered.NewCounterVec(prometheus.CounterOpts{
			Name: "vigil_otlp_spans_total", Help: "Spans that were sent to the OTLP receiver, or dropped.",
		}, []string{"outcome"}),
	}
}

func (m *metrics) decided(d graph.Decision) {
	rule := d.Rule
	if _, builtIn := attack.OfRule(rule); !builtIn {
		rule = "other"
	}
	m.decisions.WithLabelValues(string(d.Layer), string(d.Verdict), rule, strconv.FormatBool(!d.Observed)).Inc()
}

func (m *metrics) judged(j hook.Judged) {
	name := "other"
	switch j.Moment {
	case toolcall.Prompt:
		name = "prompt"
	case toolcall.BeforeTool:
		name = "before_tool"
	case toolcall.AfterTool:
		name = "after_tool"
	default:
	}
	m.hooks.WithLabelValues(name).Observe(j.Ended.Sub(j.Began).Seconds())
}

// Metrics returns every metric in Prometheus's text format.
func (t *Telemetry) Metrics() (string, error) {
	families, err := t.metrics.registry.Gather()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return "", err
		}
	}
	return text.String(), nil
}

type vitalsCollector func() Vitals

// Describe names nothing, or registering would ask a daemon that is still starting for its vitals.
func (vitalsCollector) Describe(chan<- *prometheus.Desc) {}

func (vitals vitalsCollector) Collect(out chan<- prometheus.Metric) {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	put := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("vigil_"+name, help, nil, labels), kind, value)
	}
	v := vitals()
	put(gauge, "enforcing", "1 if verdicts are enforced, and 0 if they are only observed.", oneIf(v.Enforcing), nil)
	put(gauge, "agents", "Agents under guard.", float64(v.Agents), nil)
	put(gauge, "calls", "Calls that are running.", float64(v.Calls), nil)
	put(counter, "socket_holds_total", "Times that the gate held a socket for a ruling.", float64(v.Held), nil)
	for kind, lost := range map[string]uint64{"fact": v.LostFacts, "history": v.LostHistory} {
		put(counter, "kernel_events_lost_total", "Kernel events that never reached the daemon.", float64(lost), prometheus.Labels{"kind": kind})
	}
	put(gauge, "graph_up", "1 if FalkorDB takes queries and writes.", oneIf(v.Memory.Down == nil), nil)
	put(gauge, "graph_backlog_records", "Records that the graph does not have yet.", float64(v.Memory.Backlog), nil)
	put(counter, "graph_dropped_records_total", "Records of history given up because the graph fell behind.", float64(v.Memory.Dropped), nil)

	put(gauge, "guarding", "1 if no warning is failing.", oneIf(health.Guarding(v.Warnings)), nil)
	put(gauge, "healthy", "1 if vigil status has no warning.", oneIf(len(v.Warnings) == 0), nil)
	warned := map[health.Code]float64{}
	for _, warning := range v.Warnings {
		warned[warning.Code]++
	}
	for code, n := range warned {
		put(gauge, "warnings", "Warnings that vigil status shows.", n, prometheus.Labels{"code": string(code)})
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
