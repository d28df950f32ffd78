package cost

import (
	"fmt"
	"testing"
	"time"

	"vigil/e2e/box"
	"vigil/e2e/tool"
)

// BenchmarkConversation times 100 small calls in the real Claude Code against no guard: with all of VIGIL, with its
// settings hooks alone, and with hooks that do nothing, which is the floor.
func BenchmarkConversation(b *testing.B) {
	m := newBench(b)
	const setUp = "vigil setup claude-code"
	const noMod = setUp + "; sed -i '/@vigil/s/true/false/' /etc/claude-code/managed-settings.d/vigil.json"
	kinds := []struct {
		name, prepare string
		daemon        bool
	}{
		{"base", "true", false},
		{"empty-hooks", noMod + "; sed -i s,/opt/vigil/bin/vigil-hook,/opt/rig/bin/empty, /etc/claude-code/managed-settings.d/*", false},
		{"hooks", noMod, true},
		{"hooks+mod", setUp, true},
	}
	took := make([][]time.Duration, len(kinds))
	for range *turns {
		for i, kind := range kinds {
			m.Root("rm -rf /etc/claude-code; " + kind.prepare)
			if kind.daemon {
				m.StartDaemon()
			}
			took[i] = append(took[i], m.converse())
			if kind.daemon {
				m.StopDaemon()
				m.Root("vigild --unpin")
			}
		}
	}
	b.ReportMetric(float64(middle(took[0]).Milliseconds()), "ms-base")
	for i, kind := range kinds[1:] {
		b.ReportMetric(float64(middle(took[i+1]))/float64(middle(took[0])), "×"+kind.name)
	}
}

func (m *bench) converse() time.Duration {
	agent := m.StartAgent(box.AgentOptions{Claude: true})
	m.Call(agent, "true") // the first call has the client take its shell's snapshot
	start := time.Now()
	for n := range 100 {
		m.Use(agent, tool.Bash(fmt.Sprint("echo ", n)))
	}
	took := time.Since(start)
	m.Must(agent.Close())
	return took
}
