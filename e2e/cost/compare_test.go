package cost

import (
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"vigil/e2e/box"
	"vigil/e2e/boxtest"
)

var turns = flag.Int("turns", 5, "how often each piece of work is done with the daemon, and without")

// bench is a box that can be guarded or not by turns.
type bench struct {
	*boxtest.Machine
	b *testing.B
}

func newBench(b *testing.B) *bench {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	return &bench{boxtest.New(b), b}
}

// reported reads what `work` printed.
func (m *bench) reported(out string) time.Duration {
	m.b.Helper()
	nanoseconds, err := strconv.Atoi(strings.TrimSpace(out))
	m.Must(err)
	return time.Duration(nanoseconds)
}

// withAgent runs work under an agent. Afterwards the probes are out of the kernel, which they tax as a whole.
func (m *bench) withAgent(guarded bool, work func(*box.Agent)) {
	m.b.Helper()
	m.Box.Unguarded = !guarded
	m.StartDaemon()
	agent := m.StartAgent(box.AgentOptions{})
	work(agent)
	m.Must(agent.Close())
	m.StopDaemon()
	m.Box.Unguarded = false
	m.Root("vigild --unpin")
	time.Sleep(200 * time.Millisecond) // the kernel frees them in the background
}

// compare returns the medians of a measurement without the daemon and with it.
func (m *bench) compare(measure func(*box.Agent) time.Duration) (bare, guarded time.Duration) {
	m.b.Helper()
	var took [2][]time.Duration
	for turn := range 2 * *turns {
		m.withAgent(turn%2 == 1, func(agent *box.Agent) { took[turn%2] = append(took[turn%2], measure(agent)) })
	}
	return middle(took[0]), middle(took[1])
}

// inCall compares what `work` reports from inside a call.
func (m *bench) inCall(command string) (bare, guarded time.Duration) {
	m.b.Helper()
	return m.compare(func(agent *box.Agent) time.Duration { return m.reported(m.Call(agent, command)) })
}

func middle(all []time.Duration) time.Duration {
	slices.Sort(all)
	return all[len(all)/2]
}

func (m *bench) ratio(base, guarded time.Duration) {
	m.b.ReportMetric(float64(base.Nanoseconds())/1e3, "µs-base")
	m.b.ReportMetric(float64(guarded.Nanoseconds())/1e3, "µs-guarded")
	m.b.ReportMetric(float64(guarded)/float64(base), "×")
}
