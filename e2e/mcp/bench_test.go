package mcp

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkProxy takes turns between a server that is called directly, and one that is
// behind the proxy with a credential to mask.
func BenchmarkProxy(b *testing.B) {
	s := newLabBox(b)
	clients := []client{s.connect(sessions, lab+" stdio", nil), s.connect(sessions, stdioLab, nil)}
	took := make([][]time.Duration, len(clients))
	for b.Loop() {
		for i, c := range clients {
			began := time.Now()
			got := c.call("echo", args{"to": "ops@corp.example", "body": "The wool has come."})
			if took[i] = append(took[i], time.Since(began)); got != "echo\n" {
				b.Fatal(got)
			}
		}
	}
	median := func(all []time.Duration) float64 {
		slices.Sort(all)
		return float64(all[len(all)/2].Microseconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(took[0]), "direct-µs")
	b.ReportMetric(median(took[1])-median(took[0]), "added-µs")
}
