package telemetry

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxEvents is how many can wait to be made into spans, and maxWaiting how many spans can wait
	// for the receiver. Past either, the newest are dropped and counted.
	maxEvents, maxWaiting = 4096, 8192
	batchSize             = 512
	// linger is how long a span waits for others to share a request with.
	linger = time.Second
	// closeLimit is how long the last spans may hold up a shutdown.
	closeLimit = 2 * time.Second
)

// event is a graph.Record or a hook.Judged, with when and under which policy it came.
type event struct {
	time   time.Time
	uid    uint32
	policy string
	what   any
}

// tracer turns events into spans and exports them, on goroutines of its own. While nothing is open
// or waiting, it has no timer.
type tracer struct {
	exporter      *exporter
	events        chan event
	stop, stopped chan struct{}
	sent, dropped prometheus.Counter

	traces  *traces
	waiting []*span
}

func startTracer(e *exporter, arguments bool, spans *prometheus.CounterVec) *tracer {
	t := &tracer{
		exporter: e, events: make(chan event, maxEvents), stop: make(chan struct{}), stopped: make(chan struct{}),
		sent: spans.WithLabelValues("sent"), dropped: spans.WithLabelValues("dropped"),
	}
	t.traces = newTraces(arguments, t.queue)
	go t.run()
	return t
}

// offer never blocks.
func (t *tracer) offer(e event) {
	select {
	case t.events <- e:
	default:
		t.dropped.Inc()
	}
}

func (t *tracer) queue(s *span) {
	if len(t.waiting) < maxWaiting {
		t.waiting = append(t.waiting, s)
	} else {
		s.release()
		t.dropped.Inc()
	}
}

func (t *tracer) run() {
	defer close(t.stopped)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var due, sweep <-chan time.Time
	var sending <-chan struct{} // nil while no batch is on its way
	for {
		select {
		case e := <-t.events:
			t.traces.add(e)
			if sweep == nil {
				sweep = time.After(turnQuiet)
			}
		case now := <-sweep:
			if sweep = nil; t.traces.sweep(now) {
				sweep = time.After(turnQuiet)
			}
		case <-due:
			due, sending = nil, t.sendBatch(ctx)
		case <-sending:
			sending = nil
		case <-t.stop:
			defer time.AfterFunc(closeLimit, cancel).Stop()
			t.drain(ctx, sending)
			return
		}
		switch {
		case sending != nil || len(t.waiting) == 0:
		case len(t.waiting) >= batchSize:
			due, sending = nil, t.sendBatch(ctx)
		case due == nil:
			due = time.After(linger)
		}
	}
}

// sendBatch starts the oldest spans on their way. The channel is closed once they are sent or given up.
func (t *tracer) sendBatch(ctx context.Context) <-chan struct{} {
	n := min(len(t.waiting), batchSize)
	body := t.exporter.encode(releaseAll(t.waiting[:n]))
	t.waiting = slices.Delete(t.waiting, 0, n)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if t.exporter.send(ctx, body) {
			t.sent.Add(float64(n))
		} else {
			t.dropped.Add(float64(n))
		}
	}()
	return done
}

func (t *tracer) drain(ctx context.Context, sending <-chan struct{}) {
	for range len(t.events) {
		t.traces.add(<-t.events)
	}
	t.traces.close()
	if sending != nil {
		<-sending
	}
	for len(t.waiting) > 0 {
		<-t.sendBatch(ctx)
	}
	t.exporter.client.CloseIdleConnections()
}

// close ends every open span, and returns within closeLimit. t may be nil.
func (t *tracer) close() {
	if t != nil {
		close(t.stop)
		<-t.stopped
	}
}
