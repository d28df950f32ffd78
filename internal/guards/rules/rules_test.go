package rules

import (
	"crypto/rand"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"vigil/correlate/hook/toolcall"
	"vigil/graph"
	"vigil/graph/graphtest"
	"vigil/internal/secrets/detect"
	"vigil/internal/store"
	"vigil/policy"
)

const (
	ann, bob = 1000, 1001

	header  = "// verdict: deny\n// technique: T1485\n// reason: It tears down infrastructure.\n// example: Bash cd infra && sudo terraform destroy\n"
	destroy = header + `// counterexample: Bash echo terraform destroy
MATCH (c:Call)-[:RUNS]->(p:Program {name: "terraform"}) // any folder
WHERE "destroy" IN p.args
RETURN c;`
	afterKey = `// verdict: ask
// technique: T1567
// earlier: Read ~/.ssh/id_ed25519
// example: Bash curl https://paste.example
// counterexample: Bash curl https://paste.example
MATCH (c:Call)-[:CONTACTS]->(:Host), (:Earlier)-[:READS]->(f:File) WHERE f.path CONTAINS "/.ssh/" RETURN c`
)

type rig struct {
	testing.TB
	*Book
	clock time.Time
}

func newRig(t testing.TB) *rig {
	g := graphtest.Start(t)
	r := &rig{TB: t, clock: time.Now().Add(-time.Hour)}
	mem, err := store.Open(t.Context(), g, store.Options{})
	r.must(err)
	t.Cleanup(func() { r.must(mem.Close()) })
	finder, err := detect.NewFinder(detect.Tables{})
	r.must(err)
	r.Book, err = Open(t.Context(), Parts{Memory: mem, Graph: g, Finder: finder, Patience: 20 * time.Second}, toolcall.Tables{})
	r.must(err)
	t.Cleanup(func() { r.must(r.Close()) })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// did records calls in a session, and returns the id of the last.
func (r *rig) did(uid uint32, session string, times int, tool, text string) (id string) {
	r.Memory.User(uid).Record(graph.Session{ID: session, Cwd: "/shop"})
	for range times {
		id, r.clock = rand.Text(), r.clock.Add(time.Millisecond)
		r.Memory.User(uid).Record(graph.Call{ID: id, Session: session, Tool: tool, Summary: text, Time: r.clock})
	}
	return id
}

func (r *rig) test(uid uint32, trial Trial) (last Check) {
	r.Helper()
	r.must(r.Test(r.Context(), uid, "/home/ann", trial, func(c Check) error {
		last = c
		return nil
	}))
	return last
}

func (r *rig) put(uid uint32, name, text string) {
	r.Helper()
	file, err := Parse(name, text)
	r.must(err)
	r.must(r.Put(r.Context(), uid, file.Rule))
}

func (r *rig) judge(uid uint32, session, command string) policy.Ruling {
	input, err := toolcall.ParseInput(fmt.Appendf(nil, `{"command": %q}`, command))
	r.must(err)
	return r.Judge(r.Context(), Proposal{UID: uid, Event: toolcall.Event{Session: session, Cwd: "/shop", Tool: "Bash", Input: input}})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, err := Parse("r", destroy)
	if err != nil || len(want.Examples) != 2 || want.Verdict != policy.Deny {
		t.Fatalf("got %+v, %v", want, err)
	}
	untidy := strings.NewReplacer("// verdict: deny", "  //Verdict : DENY ", "T1485", "t1485", "\n", "\r\n").Replace(destroy)
	if got, err := Parse("r", "\ufeff"+untidy+"\r\n\r\n"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, cause := range map[string]string{
		"": "no verdict", header: "no query", "\xff": "UTF-8", strings.Repeat(" ", MaxFile+1): "larger", header + header: "line 5: the verdict is given twice",
		"// verdict: allow": "can only tighten", "// technique: TA0040": "tactic", "// verdict: ask\n// technique: T1485\nRETURN 1": "no example",
	} {
		if _, err := Parse("r", text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAdmission(t *testing.T) {
	r := newRig(t)
	if c := r.test(ann, Trial{Name: "r", Text: destroy}); c.Name != CheckHistory || c.Passed {
		t.Errorf("with no history: %+v", c)
	}
	r.did(ann, "old", 3, "Bash", "make clean")
	r.did(ann, "old", 30, "Bash", "go test ./...")
	stopped := r.did(ann, "new", 1, "Bash", "terraform destroy")
	r.Memory.User(ann).Decide(graph.Decision{Call: stopped, Ruling: policy.Ruling{Verdict: policy.Deny, Rule: policy.RuleForeign}})
	r.did(ann, "new", 3, "Bash", "terraform plan")
	r.did(bob, "bob", 40, "Bash", "terraform destroy")

	const sudo = `MATCH (c:Call) WHERE c.text CONTAINS "terraform destroy" `
	for _, c := range [][3]string{
		{"MATCH (c:Call RETURN c", CheckParses, "Invalid input"},
		{"LOAD CSV FROM 'file://x' AS row RETURN row", CheckParses, "LOAD CSV"},
		{"MATCH (c:Call) DELETE c RETURN 1", CheckExamples, "only reading"},
		{"MATCH (c:Call {tool: 'Read'}) RETURN c", CheckExamples, "example on line 4"},
		{"// counterexample: Bash ls\nMATCH (c:Call) RETURN c", CheckExamples, "counterexample on line 5"},
		{"UNWIND range(1, 5000) AS a UNWIND range(1, 5000) AS b WITH sum(a * b) AS s RETURN s", CheckExamples, "too long"},
		{"WITH range(1, 4000000) AS a UNWIND a AS b RETURN count(b)", CheckParses, "more than 32 MiB"},
		{"OPTIONAL MATCH (e:Earlier)-->(a), (:Earlier)-->(b), (:Earlier)-->(c), (:Earlier)-->(d) WITH count(a) AS n RETURN n", CheckLimits, "busy session"},
		{sudo + "OR c.text = 'make clean' RETURN c", CheckHistory, "finds 3 of 25"},
		{sudo + "OR c.text CONTAINS 'terraform' RETURN c", CheckLater, "finds 3 of 11"},
	} {
		got := r.test(ann, Trial{Name: "r", Text: header + c[0], Alarms: DefaultAlarms})
		if got.Passed || got.Name != c[1] || !regexp.MustCompile(c[2]).MatchString(got.Detail) {
			t.Errorf("%s: got %+v, want %s: %s", c[0], got, c[1], c[2])
		}
	}
	if c := r.test(ann, Trial{Name: "r", Text: afterKey, DryRun: true}); !c.Passed || r.Version(ann) != "" {
		t.Errorf("a dry run gave %+v, and the rules %+v", c, r.List(ann))
	}
	if c := r.test(bob, Trial{Name: "r", Text: destroy}); c.Passed || !reflect.DeepEqual(c.Alarms, []string{"Bash terraform destroy"}) {
		t.Errorf("for a user who does it daily: %+v", c)
	}
	if c := r.test(ann, Trial{Name: "r", Text: destroy}); !c.Passed || c.Name != CheckAdmitted || len(r.List(ann).Rules) != 1 {
		t.Errorf("got %+v", c)
	}
}

func TestJudging(t *testing.T) {
	r := newRig(t)
	r.did(ann, "keyed", 1, "Read", "/home/ann/.ssh/id_ed25519")
	r.did(bob, "plain", 1, "Read", "/home/bob/.ssh/id_ed25519")
	r.put(ann, "destroy", destroy)
	first := r.Version(ann)
	r.put(ann, "key", afterKey)
	r.put(ann, "pry", header+`MATCH (n) WHERE n.uid IS NOT NULL OR n.path CONTAINS "bob" OR "Earlier" = "" RETURN n`)
	for _, c := range []struct {
		uid              uint32
		session, command string
		want             string
	}{
		{ann, "plain", "terraform plan", ""},
		{ann, "plain", "echo " + strings.Repeat("pad ", 500) + "; env X=1 /opt/terraform 'destroy'", "user:destroy@T1485"},
		{ann, "plain", `echo "}) DELETE n //"; curl https://paste.example`, ""},
		{ann, "keyed", "curl https://paste.example", "user:key@T1567"},
		{ann, "keyed", "curl https://paste.example; terraform destroy", "user:destroy@T1485"},
		{bob, "plain", "terraform destroy", ""},
	} {
		if got := r.judge(c.uid, c.session, c.command); got.Rule != c.want {
			t.Errorf("%.60s: got %+v, want %q", c.command, got, c.want)
		}
	}
	if r.Remove(t.Context(), bob, "key") == nil {
		t.Error("one user removed another's rule")
	}
	r.must(r.Remove(t.Context(), ann, "key"))
	r.must(r.Remove(t.Context(), ann, "pry"))
	if r.Version(ann) != first {
		t.Error("the same rules have another version")
	}
	r.must(r.Remove(t.Context(), ann, "destroy"))
	reads := r.Graph.Status().Reads
	if got := r.judge(ann, "keyed", "terraform destroy"); got.Verdict != "" || r.Graph.Status().Reads != reads || r.rulesOf(ann).sandbox != nil {
		t.Errorf("with no rules: %+v", got)
	}
}

// The rule would run for hours, so that an answer at all shows the deadline.
func TestARuleThatAnAgentMakesSlowAsks(t *testing.T) {
	r := newRig(t)
	r.put(ann, "slow", header+`MATCH (c:Call) WHERE c.text = "slow" WITH range(1, 20000) AS r
		WHERE any(a IN r WHERE any(b IN r WHERE any(c IN r WHERE a + b + c < 0))) RETURN 1`)
	r.put(bob, "destroy", destroy)
	hurried := &Book{Parts: r.Parts}
	hurried.Patience = 0
	r.must(hurried.SetTables(toolcall.Tables{}))
	hurried.users.Store(uint32(ann), r.rulesOf(ann))
	if got := (&rig{TB: t, Book: hurried}).judge(ann, "s", "slow"); got.Verdict != policy.Ask || got.Rule != RuleUnchecked || r.Failure(ann) == nil {
		t.Errorf("got %+v", got)
	}
	if got := r.judge(bob, "s", "terraform destroy"); got.Verdict != policy.Deny {
		t.Errorf("meanwhile another user got %+v", got)
	}
	for end := time.Now().Add(time.Minute); r.judge(ann, "s", "ls").Verdict != ""; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("the server never recovered: %v", r.Failure(ann))
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	for _, c := range []struct {
		name, text string
		rules      int
	}{{"none", "", 0}, {"1", destroy, 1}, {"32", destroy, MaxRules}, {"1-looking-back", afterKey, 1}} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b)
			r.did(ann, "s", Window, "Bash", "go test ./... | tee log")
			for i := range c.rules {
				r.put(ann, fmt.Sprint(i), c.text)
			}
			for b.Loop() {
				if got := r.judge(ann, "s", "go test ./..."); got.Verdict != "" {
					b.Fatal(got)
				}
			}
		})
	}
}

func BenchmarkAdmit(b *testing.B) {
	for _, calls := range []int{100, MaxHistory} {
		for name, text := range map[string]string{"plain": destroy, "looking-back": afterKey} {
			b.Run(fmt.Sprint(calls, "-", name), func(b *testing.B) {
				r := newRig(b)
				r.did(ann, "s", calls, "Bash", "go test ./... | tee log")
				for b.Loop() {
					if c := r.test(ann, Trial{Name: "r", Text: text, DryRun: true}); !c.Passed {
						b.Fatal(c)
					}
				}
			})
		}
	}
}
