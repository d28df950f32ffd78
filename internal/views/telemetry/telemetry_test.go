package telemetry

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/internal/config"
	"vigil/internal/support/health"
	"vigil/policy"
)

func start(t testing.TB, settings config.Telemetry) *Telemetry {
	tel := New("1.0", func() Vitals {
		return Vitals{Held: 3, LostFacts: 2, Warnings: []health.Warning{{Code: "files", Text: "/home/a"}, {Code: "files", Text: "/home/b"}}}
	})
	tel.Configure(config.Config{Telemetry: settings})
	t.Cleanup(tel.Close)
	return tel
}

func receiver(t testing.TB, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func denial(host string) graph.Entry {
	return graph.Entry{Record: graph.Decision{
		Layer: policy.LayerDNS, To: policy.Destination{Host: host}, Ruling: policy.Ruling{Verdict: policy.Deny, Rule: policy.RuleForeign},
	}}
}

func scrape(t *testing.T, tel *Telemetry) string {
	text, err := tel.Metrics()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never " + what)
		}
	}
}

func TestOffCostsNothing(t *testing.T) {
	before := runtime.NumGoroutine()
	tel, entry, judged := start(t, config.Telemetry{}), graph.Entry{Record: proposed("1")}, at(toolcall.BeforeTool, "s/1")
	if n := testing.AllocsPerRun(100, func() { tel.Recorded(entry); tel.Judged(judged) }); n != 0 || runtime.NumGoroutine() > before {
		t.Errorf("%v allocations, and %d more goroutines", n, runtime.NumGoroutine()-before)
	}
}

func TestAnOutageIsReportedAndOutlasted(t *testing.T) {
	t.Parallel()
	token, headers := rand.Text(), filepath.Join(t.TempDir(), "headers")
	if err := os.WriteFile(headers, []byte("\ufeff# The key.\r\n\r\nauthorization : Bearer "+token+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var up atomic.Bool
	got := make(chan *tracepb.TracesData, 1)
	tel := start(t, config.Telemetry{HeadersFile: headers, Endpoint: receiver(t, func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		var data tracepb.TracesData
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Authorization") != "Bearer "+token {
			t.Errorf("%v at %s", err, r.URL)
		}
		got <- &data
	})})
	tel.Recorded(denial("not-utf8-\xff.example"))
	await(t, "warned", func() bool { w := tel.Warnings(); return len(w) == 1 && strings.Contains(w[0].Text, "503") })
	up.Store(true)
	await(t, "sent", func() bool { return strings.Contains(scrape(t, tel), `vigil_otlp_spans_total{outcome="sent"} 1`) })
	if data := (<-got).String(); !strings.Contains(data, "not-utf8-\uFFFD.example") || len(tel.Warnings()) > 0 {
		t.Errorf("%s, with %v", data, tel.Warnings())
	}
}

func TestAHungReceiverHoldsNothingUp(t *testing.T) {
	t.Parallel()
	over := make(chan struct{})
	defer close(over)
	tel := start(t, config.Telemetry{Endpoint: receiver(t, func(http.ResponseWriter, *http.Request) { <-over })})
	for range 50000 {
		tel.Recorded(denial("a.example"))
	}
	if text := scrape(t, tel); !regexp.MustCompile(`outcome="dropped"\} [1-9]`).MatchString(text) {
		t.Errorf("more spans wait than there is room for:\n%s", text)
	}
	tel.Close()
	if text := scrape(t, tel); !strings.Contains(text, `outcome="dropped"} 50000`) {
		t.Errorf("not every span is accounted for:\n%s", text)
	}
}

func TestARefusalIsFinal(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusTemporaryRedirect} {
		var requests atomic.Int32
		e := newExporter(receiver(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			http.Redirect(w, r, "/elsewhere", status)
		}), "", "1.0")
		if e.send(t.Context(), e.encode(nil)) || requests.Load() != 1 {
			t.Errorf("%d: %d requests", status, requests.Load())
		}
	}
}

func TestBadHeaders(t *testing.T) {
	token := rand.Text()
	for mode, want := range map[os.FileMode]string{0o644: "chmod 600", 0o600: "line 2"} {
		file := filepath.Join(t.TempDir(), "headers")
		if os.WriteFile(file, []byte("A: b\nBearer "+token), mode) != nil || os.Chmod(file, mode) != nil {
			t.Fatal("cannot write the file")
		}
		if _, err := readHeaders(file); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestPolicyVersion(t *testing.T) {
	version := func(text string) string {
		c, err := config.Parse("f", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return policyVersion("1.0", c)
	}
	if plain := version(""); plain == version(`public = ["a.example"]`) || plain != version("# A note.\n[telemetry]\nexport_arguments = true") {
		t.Error("it must follow the policy, and nothing else")
	}
}

func TestMetrics(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	settings := config.Telemetry{Metrics: taken.Addr().String()}
	tel := start(t, settings)
	if w := tel.Warnings(); len(w) != 1 || w[0].Code != "metrics-unserved" {
		t.Errorf("with the port taken: %v", w)
	}
	_ = taken.Close()
	tel.Configure(config.Config{Telemetry: settings})
	get := func(host string) (string, error) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+settings.Metrics+"/metrics", nil)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}

	tel.Recorded(denial("thief.example"))
	tel.Recorded(graph.Entry{Record: graph.Decision{Layer: policy.LayerHook, Observed: true, Ruling: policy.Ruling{Verdict: policy.Ask, Rule: "home-made"}}})
	tel.Judged(at(toolcall.Prompt, ""))
	tel.Held(3 * time.Millisecond)
	text, err := get("localhost")
	for _, want := range []string{
		`vigil_decisions_total{enforced="true",layer="dns",rule="secret-to-foreign-host",verdict="deny"} 1`,
		`vigil_decisions_total{enforced="false",layer="hook",rule="other",verdict="ask"} 1`,
		`vigil_hook_duration_seconds_count{event="prompt"} 1`, "vigil_socket_hold_duration_seconds_sum 0.003", "vigil_socket_holds_total 3",
		`vigil_kernel_events_lost_total{kind="fact"} 2`, "vigil_guarding 1", "vigil_healthy 0", `vigil_warnings{code="files"} 2`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s (%v)", want, err)
		}
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 || strings.Contains(text, "home") {
		t.Errorf("%v, %v in:\n%s", problems, err, text)
	}
	if text, err := get("rebound.example"); err != nil || strings.Contains(text, "vigil_") {
		t.Errorf("another origin got %q, %v", text, err)
	}
	tel.Configure(config.Config{})
	if _, err := get("localhost"); err == nil {
		t.Error("it still serves")
	}
}

// BenchmarkCall is what one tool call with one process costs those who report it.
func BenchmarkCall(b *testing.B) {
	for name, endpoint := range map[string]string{"off": "", "on": receiver(b, func(http.ResponseWriter, *http.Request) {})} {
		b.Run(name, func(b *testing.B) {
			tel := start(b, config.Telemetry{Endpoint: endpoint})
			call, process := graph.Entry{Record: proposed("1")}, graph.Entry{Record: graph.Process{ID: "p", Call: "s/1"}}
			for b.Loop() {
				tel.Recorded(call)
				tel.Judged(at(toolcall.BeforeTool, "s/1"))
				tel.Recorded(process)
				tel.Recorded(process)
				tel.Judged(at(toolcall.AfterTool, "s/1"))
			}
		})
	}
}
