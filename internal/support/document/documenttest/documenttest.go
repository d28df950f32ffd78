// Package documenttest makes the texts that have cost parsers most, for the tests of whatever reads one.
package documenttest

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

// Shape is one hostile text.
type Shape struct {
	Name string
	// Ext is the ending of a file that would be parsed as the text is meant to be.
	Ext  string
	Text string
}

// Fill repeats a unit up to about size bytes. A %d in the unit counts up.
func Fill(unit string, size int) string {
	if !strings.Contains(unit, "%d") {
		return strings.Repeat(unit, size/len(unit))
	}
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, unit, i)
	}
	return text.String()
}

// Shapes returns texts of about size bytes: deep nesting, repeats, long keys over many values, and aliases.
func Shapes(size int) []Shape {
	fill := func(unit string) string { return Fill(unit, size) }
	half := func(unit string) string { return Fill(unit, size/2) }
	nest := func(opening, inner, closing string) string {
		n := size / len(opening+closing)
		return strings.Repeat(opening, n) + inner + strings.Repeat(closing, n)
	}
	laughs := "l0: &l0 [laughter, laughter]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
	}
	return []Shape{
		{"open brackets", ".json", fill("[")},
		{"nested lists", ".json", nest("[", "", "]")},
		{"nested objects", ".json", nest(`{"a":`, "1", "}")},
		{"brackets closed in comments", ".json", fill("[/*]*/")},
		{"brackets after a quote in a comment", ".json", "// \"\n" + fill("[")},
		{"many numbers", ".json", "[" + fill("0,") + "0]"},
		{"repeated JSON keys", ".json", "{" + fill(`"value":"a",`) + `"name":"a"}`},
		{"long key over a list", ".json", `{"` + half("k") + `":[` + half(`"a=abcdefghijk",`) + `""]}`},
		{"many hosts over many values", ".json", `{"host":"` + Fill("h.io,", 16_000) + `h.io",` + fill(`"k%d":"a b;password=Zq81xLp0",`) + `"":0}`},
		{"repeated YAML keys", ".yaml", fill("a: 1\n")},
		{"distinct YAML keys", ".yaml", fill("k%d: 1\n")},
		{"flow mapping", ".yaml", "{" + fill("a,") + "}"},
		{"nested YAML lists", ".yaml", fill("- ")},
		{"many YAML documents", ".yaml", fill("---\n")},
		{"YAML comments", ".yaml", "a:\n" + fill(" # c\n\n") + " b: 1\n"},
		{"long YAML key over a mapping", ".yaml", "? " + half("k") + "\n:\n" + half("  member%d: some words of text\n")},
		{"aliases of aliases", ".yaml", laughs},
		{"aliases of a long string", ".yaml", "a: &a " + half("x") + "\nb:\n" + half("- *a                 \n")},
		{"alias of itself", ".yaml", "a: &a [*a, *a, {<<: *a}]\n"},
		{"merges", ".yaml", "a: &a\n" + half("  member%d: some words of text\n") + half("merged%d: {<<: *a}                    \n")},
		{"long tag prefix", ".yaml", "%TAG !e! " + half("t") + "\n---\n" + half("- !e!x y             \n")},
		{"nested TOML arrays", ".toml", "a = " + nest("[", "", "]")},
		{"nested TOML tables", ".toml", "a = " + nest("{a=", "1", "}")},
		{"long dotted key", ".toml", fill("a.") + "a = 1\n"},
		{"long dotted heading", ".toml", "[" + half("a.") + "a]\n" + half("k%d = 1\n")},
		{"distinct TOML keys", ".toml", fill("k%d = 1\n")},
		{"arrays of tables", ".toml", fill("[[a]]\n")},
		{"long heading", ".toml", "[" + half("h") + "]\n" + half("member%d = 'some words of text, and then some more of them to fill the line'\n")},
		{"long heading over short lines", ".ini", "[" + half("h") + "]\n" + half("a\n")},
		{"long key over continued lines", ".ini", half("k") + " = 1\n" + half(" a\n")},
		{"long Host line", ".ini", "Host " + half("h ") + "\n" + half("a b\n")},
		{"open quotes", ".env", fill("a=\"\\\nb='\n")},
		{"nested defaults", ".env", "A=" + nest("${a:", "x", "}")},
	}
}

// What reading a text may allocate in all, garbage included, and how far it may grow the stack.
const (
	baseCost    = 32 << 20
	costPerByte = 256
	maxStack    = 32 << 20
)

// Bounded fails the test if read allocates out of proportion to a text of that size. Deep recursion
// ends the test binary, as it would the daemon. It cannot be used in a parallel test.
func Bounded(t testing.TB, name string, size int, read func()) {
	t.Helper()
	defer debug.SetMaxStack(debug.SetMaxStack(maxStack))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(baseCost+costPerByte*size) {
		t.Errorf("%s: reading %d KiB allocated %d MiB", name, size>>10, allocated>>20)
	}
}

// Each calls read with every shape, at sizes below and past the limits, and checks that it is Bounded.
func Each(t *testing.T, read func(Shape)) {
	t.Helper()
	for _, size := range []int{20_000, 120_000, 1_000_000} {
		for _, shape := range Shapes(size) {
			Bounded(t, shape.Name, len(shape.Text), func() { read(shape) })
		}
	}
}
