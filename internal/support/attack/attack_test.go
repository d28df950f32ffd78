package attack

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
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
