package cli

import (
	"encoding/json"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"unicode"

	"vigil/internal/api"
	"vigil/policy"
)

const hostile = "a\x1b]0;title\a\x1b[2J\r\n\t\x7f\u009b\u202e\U000e0041é"

func wantOnlyText(t *testing.T, printed string) {
	t.Helper()
	if i := strings.IndexFunc(printed, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); i >= 0 {
		t.Errorf("a terminal would obey %q", printed[i:])
	}
}

func TestHostileTextStaysText(t *testing.T) {
	var out strings.Builder
	printf(&out, "%s|%s|%d", hostile+"\x9b", errors.New("\x1b"), 7)
	if want := `a\x1b]0;title\a\x1b[2J\r\n\t\x7f\u009b\u202e\U000e0041é` + "\ufffd" + `|\x1b|7`; out.String() != want {
		t.Errorf("got %s, want %s", out.String(), want)
	}

	out.Reset()
	var back string
	if err := errors.Join(printJSON(&out, hostile), json.Unmarshal([]byte(out.String()), &back)); err != nil || back != hostile {
		t.Errorf("JSON gave back %q, %v", back, err)
	}
	wantOnlyText(t, out.String())

	out.Reset()
	to := policy.Destination{Host: hostile}
	printDecision(&out, api.Decision{
		Tool: hostile, Summary: hostile, Session: hostile, ToolUseID: hostile, Advice: hostile, To: to,
		Ruling: policy.Decide(policy.Facts{Layer: policy.LayerSocket, To: []policy.Destination{to}, Paths: []policy.Path{{
			Source: policy.Source{ID: hostile}, Via: []policy.Node{{Kind: policy.KindProcess, Label: hostile}},
		}}}).Ruling,
	})
	wantOnlyText(t, out.String())
	if strings.Contains(out.String(), "\n\t") {
		t.Errorf("hostile text started a line:\n%s", out.String())
	}
}

func TestWhyDrawsPathsThatMeetOnce(t *testing.T) {
	node := func(kind policy.Kind, label string) policy.Node {
		return policy.Node{Kind: kind, ID: label, Label: label}
	}
	cat, curl, call := node(policy.KindProcess, "cat"), node(policy.KindProcess, "curl"), node(policy.KindCall, "Bash")
	to := policy.Destination{Host: "drop.example", Addr: netip.MustParseAddr("192.0.2.7"), Port: 443}
	d := api.Decision{ID: "x", Layer: policy.LayerSocket, To: to, Ruling: policy.Decide(policy.Facts{Layer: policy.LayerSocket, To: []policy.Destination{to}, Paths: []policy.Path{
		{Source: policy.Source{ID: "/.env"}, Via: []policy.Node{cat, call, curl}},
		{Source: policy.Source{ID: "/.env"}, Via: []policy.Node{curl}},
		{Source: policy.Source{ID: "/key"}, Via: []policy.Node{cat, call, curl}},
	}}).Ruling}
	d.Advice = policy.Advice(d.ID, d.Ruling, to)
	var out strings.Builder
	printDecision(&out, d)
	const want = `
source /.env
├─ read by process cat
│  └─ exposed call Bash
│     └─ ran process curl
│        └─ opened a socket
│           └─ sent to drop.example:443 (192.0.2.7)  ✂ cut: abort the socket
└─ read by process curl (goes on above)
source /key
└─ read by process cat (goes on above)

`
	if got := out.String(); !strings.Contains(got, want) || !strings.Contains(got, "vigil approve x") || strings.Contains(got, "vigil why") {
		t.Errorf("got:\n%s\nwant:%s", got, want)
	}
}

func TestProgressIsDrawnOncePerPercent(t *testing.T) {
	var out strings.Builder
	bar := progressBar{w: &out}
	for done := range int64(10_001) {
		bar.show(done, 10_000)
	}
	if got := strings.Count(out.String(), "\r"); got != 101 || !strings.Contains(out.String(), "█ 100%") {
		t.Errorf("drawn %d times, ending in %q", got, out.String()[out.Len()-40:])
	}
}
