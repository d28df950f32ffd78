package advisor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/guards/rules"
	"vigil/policy"
)

func scripted(t testing.TB, status int, body string) Advisor {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1" || r.Header.Get("Authorization") != "Bearer dummy" {
			t.Errorf("got a request for %s with %v", r.URL, r.Header)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return Advisor{URL: server.URL + "/v1", Model: "m", Key: "dummy"}
}

func saying(text string) string {
	return fmt.Sprintf(`{"choices": [{"message": {"role": "assistant", "content": %q}}]}`, text)
}

func TestFailuresNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{401, `{"error": {"message": "dummy is wrong"}}`, "401 Unauthorized: [the key] is wrong"},
		{307, "", "307"},
		{200, "<html>", "not a chat completion"},
		{200, `{"choices": [{"message": {"content": null}}]}`, "empty"},
		{200, saying(strings.Repeat("x", maxAnswer)), "larger"},
	} {
		if _, err := scripted(t, c.status, c.body).Explain(t.Context(), "brief"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestThePromptsOwnExampleIsARule(t *testing.T) {
	drafts, err := scripted(t, 200, saying(strings.Repeat(draftPrompt, MaxDrafts+1))).Draft(t.Context(), "brief")
	if err != nil || len(drafts) != MaxDrafts {
		t.Fatalf("got %q, %v", drafts, err)
	}
	if _, err := rules.Parse("draft", drafts[0]); err != nil {
		t.Error(err)
	}
}

func TestEveryTextOfABriefIsMasked(t *testing.T) {
	const late = "known-only-now"
	d := graphtest.Stop("call", policy.Node{Kind: policy.KindFile, ID: "fingerprint", Label: late})
	d.Tool, d.Summary, d.Reason, d.To.Host = late, late, late, late
	calls := []graph.Activity{{Call: graph.Call{ID: "earlier", Tool: "Bash", Summary: "echo\n" + late}}}
	brief := Brief(d, calls, strings.NewReplacer(late, "[masked]").Replace)
	if strings.Contains(brief, late) || strings.Contains(brief, "fingerprint") || !strings.Contains(brief, `"echo\n[masked]"`) || !strings.Contains(brief, `"file" "[masked]"`) {
		t.Error(brief)
	}
}

// BenchmarkExplain is VIGIL's share of an explanation: the server answers at once.
func BenchmarkExplain(b *testing.B) {
	for _, size := range []int{100, maxAnswer / 2} {
		model := scripted(b, 200, saying(strings.Repeat("x", size)))
		d := graphtest.Stop("call")
		calls := make([]graph.Activity, min(size/100, Context))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				if _, err := model.Explain(b.Context(), Brief(d, calls, strings.Clone)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
