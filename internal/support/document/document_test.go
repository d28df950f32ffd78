package document

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"vigil/internal/support/document/documenttest"
)

var readers = map[string]func([]byte) (Node, error){"json": ReadJSON, "yaml": ReadYAML, "toml": ReadTOML}

// show spells a tree on one line.
func show(n Node) string {
	var parts []string
	for _, child := range n.Children {
		if n.Kind == Mapping {
			parts = append(parts, child.Key+":"+show(child))
		} else {
			parts = append(parts, show(child))
		}
	}
	return map[Kind]string{
		Null: "null", String: fmt.Sprintf("%q", n.Text), Literal: n.Text,
		List: "[" + strings.Join(parts, " ") + "]", Mapping: "{" + strings.Join(parts, " ") + "}",
	}[n.Kind]
}

func depthOf(n Node) (depth int) {
	for _, child := range n.Children {
		depth = max(depth, 1+depthOf(child))
	}
	return depth
}

func TestTrees(t *testing.T) {
	for _, c := range []struct{ format, text, want string }{
		{"json", `{"a":"x","a":[1,true,null],"b":{"c":"\u0041"}}`, `{a:"x" a:[1 true null] b:{c:"A"}}`},
		{"yaml", "a: x\na: [0x10, True, ~, '1']\n---\nb: !!binary aGk=\n", `[{a:"x" a:[16 true null "1"]} {b:"hi"}]`},
		{"yaml", "a: &a {h: x, p: y}\nb: {<<: *a, h: z}\nc: *a\n", `[{a:{h:"x" p:"y"} b:{h:"z" p:"y"} c:{h:"x" p:"y"}}]`},
		{"yaml", "a: {<<: [{k: 1}, {k: 2, l: 3}]}\nb: !vault text\n", `[{a:{k:1 l:3} b:"text"}]`},
		{"yaml", "image: app:%TAG%\n", `[{image:"app:%TAG%"}]`},
		{"toml", "b.c = 1_000\n[[a]]\nx = 'y'\n[[a]]\n", `{a:[{x:"y"} {}] b:{c:1000}}`},
	} {
		if tree, err := readers[c.format]([]byte(c.text)); err != nil || show(tree) != c.want {
			t.Errorf("%q: got %s, %v; want %s", c.text, show(tree), err, c.want)
		}
	}
}

// Callers fail shut on ErrLimit alone, so the two kinds of error must not be confused.
func TestALimitIsNoSyntaxError(t *testing.T) {
	for format, read := range readers {
		nested := func(depth int) []byte {
			return []byte(map[string]string{"toml": "a = "}[format] + strings.Repeat("[", depth) + strings.Repeat("]", depth))
		}
		if _, err := read(nested(MaxDepth - 2)); err != nil {
			t.Errorf("%s within the limit: %v", format, err)
		}
		for _, depth := range []int{MaxDepth + 1, 9_000, 20_000, 1 << 20} {
			if _, err := read(nested(depth)); !errors.Is(err, ErrLimit) {
				t.Errorf("%s, %d deep: %v", format, depth, err)
			}
		}
		if _, err := read([]byte(`{"a": [}`)); err == nil || errors.Is(err, ErrLimit) {
			t.Errorf("%s with a syntax error: %v", format, err)
		}
	}
}

func TestOnlyJSONsOwnBracketsCount(t *testing.T) {
	deep := strings.Repeat("[", 2*MaxDepth)
	text := `{"a": "\"` + deep + `", /* ` + deep + ` */ "b": 1, } // ` + deep
	if _, err := StandardJSON([]byte(text)); err != nil {
		t.Error(err)
	}
}

func TestYAMLKeepsWhatStandsBesideAnAliasBomb(t *testing.T) {
	tree, err := ReadYAML([]byte("a: &a [*a, *a]\nb: kept\n"))
	if !errors.Is(err, ErrLimit) || len(tree.Children) != 1 || tree.Children[0].Get("b").Str() != "kept" {
		t.Errorf("%d documents, %v", len(tree.Children), err)
	}
}

func TestCheckGlob(t *testing.T) {
	for pattern, fits := range map[string]bool{
		"config/{dev,test,prod}/**/*.{yml,yaml,json}": true,
		strings.Repeat(`\{a,b\}`, 40):                 true,
		strings.Repeat("{a,a}", 40):                   false,
		strings.Repeat("{", 4000):                     false,
		strings.Repeat("*a", 1<<20):                   false,
	} {
		if err := CheckGlob(pattern); (err == nil) != fits {
			t.Errorf("%.50s: %v", pattern, err)
		}
	}
}

func TestHostileShapes(t *testing.T) {
	for format, read := range readers {
		t.Run(format, func(t *testing.T) {
			documenttest.Each(t, func(s documenttest.Shape) {
				if tree, _ := read([]byte(s.Text)); depthOf(tree) > MaxDepth {
					t.Errorf("%s: the tree is %d deep", s.Name, depthOf(tree))
				}
			})
		})
	}
	documenttest.Each(t, func(s documenttest.Shape) { _, _ = StandardJSON([]byte(s.Text)) })
}

func FuzzRead(f *testing.F) {
	for _, s := range documenttest.Shapes(40) {
		if len(s.Text) < 200 {
			f.Add(s.Text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for format, read := range readers {
			if tree, _ := read([]byte(text)); depthOf(tree) > MaxDepth {
				t.Errorf("%s: the tree is %d deep", format, depthOf(tree))
			}
		}
	})
}

// Nothing that the parser accepts before a deep list hides that list from the check.
func FuzzCheckJSON(f *testing.F) {
	for _, seed := range []string{`"\\",`, `"\"",`, "// \"\n", `/*/"*/`, `/**/`, `"//",`, `{"/*":1},`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, before string) {
		text := []byte("[" + before + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + "]")
		if _, err := hujson.Parse(text); err == nil && CheckJSON(text) == nil {
			t.Errorf("%q hides the list", before)
		}
	})
}
