package broker

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"vigil/e2e/box"
)

// BenchmarkBroker times each piece of work by turns: under no agent, in a call with a stand-in, and in one that has read .env.
func BenchmarkBroker(b *testing.B) {
	const host, turns, megabytes = " https://api.openai.com", 5, 500
	s := newShop(b)
	s.StartDaemon()
	key := "OPENAI_API_KEY=" + s.key("OPENAI_API_KEY")
	plain, exporting := s.StartAgent(box.AgentOptions{}), s.startExporting(box.AgentOptions{})
	for _, c := range []struct {
		name, flags string
		// moved is how many megabytes each request moves, if that is what is timed.
		moved float64
	}{
		{"new-connection", "-n 300 -fresh" + host, 0},
		{"request", "-n 3000 -send 1000" + host, 0},
		{"request-h2", "-n 3000 -send 1000 -h2" + host, 0},
		{"request-100KB", "-n 200 -send 100000" + host, 0},
		{"streamed-event", "-events" + host + "/events?n=300", 0},
		{"download", host + "/megabytes?n=" + strconv.Itoa(megabytes), megabytes},
		{"download-h2", "-h2" + host + "/megabytes?n=" + strconv.Itoa(megabytes), megabytes},
		{"upload", "-send 50000000" + host, 50},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := s.In(b)
			took := map[string][]float64{}
			note := func(way, printed string) {
				nanoseconds, err := strconv.ParseFloat(strings.TrimSpace(printed), 64)
				m.Must(err)
				took[way] = append(took[way], nanoseconds)
			}
			for range turns {
				note("direct", m.Human(key+" request "+c.flags))
				note("stand-in", m.Call(exporting, "request "+c.flags))
				note("exposed", m.Call(plain, "./with own request "+c.flags))
			}
			b.ReportMetric(0, "ns/op")
			for way, all := range took {
				if slices.Sort(all); c.moved > 0 {
					b.ReportMetric(c.moved*1e9/all[turns/2], "MB/s-"+way)
				} else {
					b.ReportMetric(all[turns/2]/1e3, "µs-"+way)
				}
			}
		})
	}
}
