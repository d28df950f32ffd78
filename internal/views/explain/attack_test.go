package explain

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"vigil/graph"
	"vigil/policy"
)

// declaredRules returns the value of every string constant named Rule… in the product, with its file.
func declaredRules(t *testing.T) map[string]string {
	rules := map[string]string{}
	for _, dir := range []string{"policy", "correlate", "graph", "internal"} {
		err := filepath.WalkDir(filepath.Join("../../..", dir), func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for node := range ast.Preorder(file) {
				spec, ok := node.(*ast.ValueSpec)
				for i := 0; ok && i < len(spec.Values); i++ {
					literal, plain := spec.Values[i].(*ast.BasicLit)
					rest, named := strings.CutPrefix(spec.Names[i].Name, "Rule")
					if plain && literal.Kind == token.STRING && named && (rest == "" || ast.IsExported(rest)) {
						rule, _ := strconv.Unquote(literal.Value)
						rules[rule] = name
					}
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return rules
}

func TestEveryRuleNamesATechnique(t *testing.T) {
	rules := declaredRules(t)
	for rule, file := range rules {
		if technique, _ := OfRule(rule); technique.Name == "" {
			t.Errorf("%s declares the rule %q: give it a listed technique in attack.toml", file, rule)
		}
	}
	for rule := range table().Rules {
		if rules[rule] == "" {
			t.Errorf("attack.toml lists %q, which no Rule constant declares", rule)
		}
	}
}

func TestTable(t *testing.T) {
	for id := range table().Techniques {
		if got, err := Lookup(id); err != nil || got.Name == "" || got.Tactic == "" {
			t.Errorf("%s: %+v, %v", id, got, err)
		}
	}
}

func TestLookup(t *testing.T) {
	for written, want := range map[string]string{
		"T1048": "T1048 Exfiltration Over Alternative Protocol", " t1552.001\r\n": "T1552.001 Credentials In Files",
		"T1552/004": "T1552.004 Private Keys", "T1053.003": "T1053.003",
	} {
		if got, err := Lookup(written); err != nil || got.String() != want {
			t.Errorf("%q: %v, %v; want %s", written, got, err, want)
		}
	}
	for _, written := range []string{"", "1048", "T104", "T10480", "T9999", "T0001", "T1000", "T1048.", "T1048.3", "T1048.000", "T1048.900", "TA0010", "T1048 T1041"} {
		if got, err := Lookup(written); err == nil {
			t.Errorf("%q was taken for %v", written, got)
		}
	}
	if got, _ := Lookup("T1552.001"); got.URL != "https://attack.mitre.org/techniques/T1552/001/" {
		t.Error(got.URL)
	}
}

func TestChain(t *testing.T) {
	from := func(source string, via ...policy.Node) policy.Path {
		return policy.Path{Source: policy.Source{ID: source, Named: []string{"home.example"}, Secrets: []policy.Secret{{ID: "s"}}}, Via: via, Carries: true}
	}
	connect := func(layer policy.Layer, to policy.Destination, paths ...policy.Path) graph.Decision {
		return graph.Decision{Layer: layer, To: to, Ruling: policy.Decide(policy.Facts{Layer: layer, To: []policy.Destination{to}, Paths: paths}).Ruling}
	}
	thief, archive := policy.Destination{Host: "thief.example"}, policy.Node{Kind: policy.KindFile, ID: "f", Label: "/tmp/a.tgz"}
	observed := connect(policy.LayerSocket, thief, from("env:KEY"))
	observed.Observed = true
	suspect := policy.Decide(policy.Facts{
		Layer: policy.LayerHook, Suspicion: "A page named it.", To: []policy.Destination{{Host: "home.example"}},
		Arguments: []policy.Argument{{Name: "body", Holds: []policy.Holding{{Paths: []policy.Path{from("/p/.env")}}}}},
	}).Ruling

	for name, c := range map[string]struct {
		decision graph.Decision
		want     []string
	}{
		"staged": {
			connect(policy.LayerSocket, thief, from("/p/.env", archive), from("/h/.ssh/id_rsa", archive), from("/h/.netrc")),
			[]string{"Credential Access T1552.001 /p/.env, /h/.netrc", "Credential Access T1552.004 /h/.ssh/id_rsa", "Collection T1074.001 /tmp/a.tgz", "Exfiltration T1048 thief.example stopped"},
		},
		"lookup":   {connect(policy.LayerDNS, thief, from("env:KEY")), []string{"Credential Access T1552 env:KEY", "Exfiltration T1048.003 thief.example stopped"}},
		"public":   {connect(policy.LayerSocket, policy.Destination{Host: "paste.example", Public: true}, from("env:KEY")), []string{"Credential Access T1552 env:KEY", "Exfiltration T1567 paste.example stopped"}},
		"deputy":   {connect(policy.LayerSocket, policy.Destination{Host: "deputy:docker"}, from("env:KEY")), []string{"Credential Access T1552 env:KEY", "Execution T1559 deputy:docker stopped"}},
		"observed": {observed, []string{"Credential Access T1552 env:KEY", "Exfiltration T1048 thief.example"}},
		"suspect":  {graph.Decision{To: thief, Ruling: suspect}, []string{"Initial Access T1566 thief.example stopped"}},
		"allowed":  {connect(policy.LayerSocket, policy.Destination{Host: "home.example"}, from("/p/.env")), nil},
		"no rule":  {graph.Decision{Ruling: policy.Ruling{Verdict: policy.Deny, Rule: "retired"}}, nil},
	} {
		var got []string
		for _, step := range Chain(c.decision) {
			line := step.Tactic + " " + step.ID + " " + step.What
			if step.Stopped {
				line += " stopped"
			}
			got = append(got, line)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}
