package querycheck_test

import (
	"strings"
	"testing"

	"vigil/graph/graphtest"
	"vigil/graph/querycheck"
	"vigil/queries"
)

func TestEveryQueryGivesItsRowsFromAnIndex(t *testing.T) {
	checks, err := querycheck.Run(t.Context(), graphtest.Start(t))
	if err != nil {
		t.Fatal(err)
	}
	if len(checks) != len(queries.All()) {
		t.Errorf("checked %d of %d queries", len(checks), len(queries.All()))
	}
	for _, check := range checks {
		if check.Err != nil {
			t.Errorf("%s: %v", check.Name, check.Err)
		}
		if !strings.HasSuffix(check.Question, "?") {
			t.Errorf("%s does not open with a question: %q", check.Name, check.Question)
		}
	}
}

func TestCheckQueriesLeavesRealStateAlone(t *testing.T) {
	g := graphtest.StartIn(t, t.TempDir())
	if _, err := querycheck.Run(t.Context(), g); err == nil || g.Status().Writes > 0 {
		t.Errorf("got %v after %d writes, want a refusal", err, g.Status().Writes)
	}
}
