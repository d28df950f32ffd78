package health

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryCodeWithItsSeverity(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[Code]string{}
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \| (failing|degraded|notice) \|`).FindAllStringSubmatch(string(manual), -1) {
		for code := range strings.SplitSeq(row[1], ", ") {
			documented[Code(strings.Trim(code, "`"))] = row[2]
		}
	}
	for code, severity := range severities {
		if documented[code] != severity.String() {
			t.Errorf("%s is %s, and docs/commands.md says %q", code, severity, documented[code])
		}
		delete(documented, code)
	}
	if len(documented) > 0 {
		t.Errorf("docs/commands.md lists codes that do not exist: %v", slices.Collect(maps.Keys(documented)))
	}
}

func TestTheWorstWarningDecides(t *testing.T) {
	for _, test := range []struct {
		codes    []Code
		guarding bool
	}{
		{nil, true},
		{[]Code{CallFrozen, GraphDown}, true},
		{[]Code{GraphDown, Unpinned, CallFrozen}, false},
		{[]Code{"from-a-newer-daemon"}, false},
	} {
		var warnings []Warning
		for _, code := range test.codes {
			warnings = append(warnings, Warning{Code: code})
		}
		if got := Guarding(warnings); got != test.guarding {
			t.Errorf("guarding with %v: got %v", test.codes, got)
		}
	}
}

func TestJSONHasTheSeverity(t *testing.T) {
	got, err := json.Marshal(GraphDown.Warnf("%d wait", 3))
	if want := `{"code":"graph-down","text":"3 wait","severity":"degraded"}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestASuccessErasesOnlyWhatItMends(t *testing.T) {
	var (
		clearing = Operation{Code: Gate, What: "clear a socket"}
		judging  = Operation{Code: Gate, What: "judge a call"}
		saving   = Operation{Code: Files, What: "save", Mends: true}
		failures Failures
	)
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for _, w := range failures.Warnings() {
			got = append(got, string(w.Code)+" "+w.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if !failures.Record(clearing, errors.New("full")) || failures.Record(clearing, errors.New("still full")) {
		t.Error("only the first failure is new")
	}
	failures.Record(saving.For(1000), errors.New("no space"))
	failures.Record(judging, nil)
	failures.Record(clearing, nil)
	failures.Record(saving.For(1001), nil)
	const uncleared = "gate Could not clear a socket: still full. Such failures since vigild started: 2. Restart it."
	expect("files Could not save: no space.", uncleared)

	failures.Record(saving.For(1000), nil)
	expect(uncleared)
}
