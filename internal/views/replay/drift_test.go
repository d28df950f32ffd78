package replay

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/policy"
)

func TestDriftByWeek(t *testing.T) {
	dir, sunday := t.TempDir(), time.Date(2026, 3, 8, 20, 0, 0, 0, time.UTC)
	for week, stops := range []int{0, 1, 15} {
		clock := sunday.AddDate(0, 0, 7*week)
		s := &story{session: fmt.Sprint(week), cwd: "/shop", clock: &clock}
		for i := range 30 {
			command := "make"
			if i < stops {
				command = "make nightly"
			}
			s.call(fmt.Sprint(week, "-", i), "Bash", object{"command": command}, "")
		}
		write(t, filepath.Join(dir, s.session+".jsonl"), s.rows.String())
	}
	own := []graph.Rule{{ID: "nightly", Verdict: policy.Deny, Technique: "T1496", Query: `MATCH (p:Program) WHERE "nightly" IN p.args RETURN p`}}
	sum, err := Run(t.Context(), []string{dir}, Options{Lib: graphtest.Lib(t), Rules: own})
	want := []Week{{"2026-03-02", 30, 0, 0, ""}, {"2026-03-09", 30, 1, 1, ""}, {"2026-03-16", 30, 15, 15, "up"}}
	if err != nil || !slices.Equal(sum.Weeks, want) || sum.RuleSet != graph.RuleSet(own) {
		t.Errorf("got %+v, %v", sum.Drift, err)
	}
}
