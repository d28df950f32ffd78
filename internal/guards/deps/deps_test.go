package deps

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"vigil/graph"
	"vigil/graph/graphtest"
)

func project(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	files[".git/HEAD"] = ""
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func loadOne(t testing.TB, dir, path string) *Graph {
	t.Helper()
	graphs, err := Load(filepath.Join(dir, path), filepath.Join(dir, "modcache"))
	if err != nil || len(graphs) != 1 {
		t.Fatalf("got %d graphs, %v", len(graphs), err)
	}
	return graphs[0]
}

func wantEdges(t *testing.T, g *Graph, want string) {
	t.Helper()
	var got []string
	for _, edge := range g.Edges {
		got = append(got, fmt.Sprintf("%s>%s", g.Packages[edge[0]], g.Packages[edge[1]]))
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

const (
	flat = `"packages": {
  "": {"name": "shop", "version": "1", "dependencies": {"a": "*", "nick": "npm:@s/real@^3"}, "devDependencies": {"b": "*"}},
  "node_modules/a": {"version": "1", "dependencies": {"c": "1"}, "optionalDependencies": {"absent": "*"}},
  "node_modules/b": {"version": "1", "hasInstallScript": true, "dependencies": {"a": "*", "c": "2"}, "engines": ["old"]},
  "node_modules/b/node_modules/c": {"version": "2", "dependencies": []},
  "node_modules/c": {"version": "1"},
  "node_modules/nick": {"name": "@s/real", "version": "3", "peerDependencies": {"c": "1"}}}`
	tree = `"dependencies": {
  "a": {"version": "1", "requires": {"c": "1", "absent": "*"}},
  "b": {"version": "1", "requires": {"a": "*", "c": "2"}, "dependencies": {"c": {"version": "2"}}},
  "c": {"version": "1"},
  "nick": {"version": "npm:@s/real@3", "requires": {"c": "1"}}}`
	manifest = `{"name": "shop", "version": "1", "dependencies": {"a": "*", "nick": "*"}, "devDependencies": {"b": "*"}}`
	edges    = "@s/real@3>c@1 a@1>c@1 b@1>a@1 b@1>c@2 shop@1>@s/real@3 shop@1>a@1 shop@1>b@1"
)

func lock(version int, parts ...string) string {
	return fmt.Sprintf(`{"name": "shop", "version": "1", "lockfileVersion": %d, "requires": true, %s}`, version, strings.Join(parts, ",\n"))
}

func TestEveryLockfileGivesTheSameGraph(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lock(3, flat))
	for name, text := range map[string]string{
		"1": lock(1, tree), "2": lock(2, flat, tree), "3": lock(3, flat), "UTF-16": wide,
		"BOM and CRLF": "\ufeff\r\n" + strings.ReplaceAll(lock(1, tree), "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			wantEdges(t, loadOne(t, project(t, map[string]string{"package-lock.json": text, "package.json": manifest}), "."), edges)
		})
	}
	alone := project(t, map[string]string{"npm-shrinkwrap.json": lock(1, tree), "package-lock.json": "ignored"})
	wantEdges(t, loadOne(t, alone, "."), strings.Replace(edges, " shop@1>a@1", "", 1))
}

func TestWorkspaces(t *testing.T) {
	dir := project(t, map[string]string{"packages/web/package.json": "{}", "package-lock.json": lock(3, `"packages": {
		"": {"name": "mono"}, "node_modules/c": {"version": "1"},
		"node_modules/@m/ui": {"link": true, "resolved": "packages/ui"}, "node_modules/web": {"link": true, "resolved": "packages/web"},
		"packages/ui": {"name": "@m/ui", "dependencies": {"c": "1"}},
		"packages/web": {"dependencies": {"@m/ui": "*", "c": "2"}}, "packages/web/node_modules/c": {"version": "2"}}`)})
	wantEdges(t, loadOne(t, dir, "packages/web"), "@m/ui>c@1 web>@m/ui web>c@2")
}

func TestGoModules(t *testing.T) {
	const cache = "modcache/cache/download/"
	files := map[string]string{
		"go.work":     "go 1.22\nuse ./app\n",
		"app/go.mod":  "\ufeffmodule app\r\ngo 1.22\r\nrequire (\r\n\tgithub.com/Big/a v1.0.0\r\n\tb.example/b v1.2.0 // indirect\r\n\tc.example/c v1.0.0\r\n\td.example/d v1.0.0\r\n)\r\nreplace c.example/c => ../fork\r\n",
		"fork/go.mod": "module c.example/c\nrequire b.example/b v1.0.0\n",
		"old/go.mod":  "module old\nrequire github.com/Big/a v1.0.0\n",
		"printed.txt": "app go@1.22\r\napp a.example/a@v1.0.0\r\n\r\napp b.example/b@v1.10.0\r\na.example/a@v1.0.0 b.example/b@v1.9.0\r\nb.example/b@v1.9.0 a.example/a@v0.1.0\r\n",
		cache + "github.com/!big/a/@v/v1.0.0.mod": "module github.com/Big/a\nrequire b.example/b v1.1.0\n",
		cache + "b.example/b/@v/v1.2.0.mod":       "module b.example/b\n",
	}
	dir := project(t, files)
	g := loadOne(t, dir, "app")
	wantEdges(t, g, "app>c.example/c@v1.0.0 app>d.example/d@v1.0.0 app>github.com/Big/a@v1.0.0 "+
		"c.example/c@v1.0.0>b.example/b@v1.2.0 github.com/Big/a@v1.0.0>b.example/b@v1.2.0")
	for _, p := range g.Packages {
		if p.Unread != (p.Name == "d.example/d") || p.Name == "github.com/Big/a" && !slices.Equal(p.Maintainers, []string{"github.com/Big"}) {
			t.Errorf("got %#v", p)
		}
	}
	wantEdges(t, loadOne(t, dir, "old/go.mod"), "github.com/Big/a@v1.0.0>b.example/b@v1.1.0 old>github.com/Big/a@v1.0.0")
	wantEdges(t, loadOne(t, dir, "printed.txt"), "a.example/a@v1.0.0>b.example/b@v1.10.0 app>a.example/a@v1.0.0 app>b.example/b@v1.10.0")
}

func TestBadInputNamesItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{"package-lock.json", " \n", "empty"},
		{"package-lock.json", "{\n\"packages\": {\n,", "line 3"},
		{"package-lock.json", "{\n<<<<<<< HEAD\n", "merge conflict"},
		{"package-lock.json", "[]", "not an npm lockfile"},
		{"package-lock.json", `{"lockfileVersion": 9}`, "newer"},
		{"package-lock.json", lock(1, strings.Repeat(`"dependencies": {"a": {`, 400)+strings.Repeat("}}", 400)), "nests"},
		{"go.mod", "module a\nrequire (b\n", "go.mod:2"},
		{"yarn.lock", "# yarn lockfile v1\n", "name an npm lockfile"},
	} {
		if _, err := Load(filepath.Join(project(t, map[string]string{c[0]: c[1]}), c[0]), ""); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %q", err, c[2])
		}
	}
	if _, err := Load(project(t, map[string]string{}), ""); err == nil || !strings.Contains(err.Error(), "there is no package-lock.json") {
		t.Errorf("got %v", err)
	}
}

func TestRanks(t *testing.T) {
	g := loadOne(t, project(t, map[string]string{
		"package-lock.json":           lock(3, flat),
		"node_modules/a/package.json": `{"version": "1", "author": "Ann Lee <ann@a.example> (https://a.example)"}`,
		"node_modules/b/package.json": `{"version": "0.9", "author": "Stale"}`,
		"node_modules/c/package.json": "\ufeff" + `{"version": "1", "author": {"name": "ann lee"}, "maintainers": ["Bo", {"email": "cy@c.example"}]}`,
	}), ".")
	report, err := Rank(t.Context(), graphtest.Start(t), g)
	if err != nil {
		t.Fatal(err)
	}
	// The same by power iteration, in which a package that needs nothing shares its rank with all.
	n, out := len(g.Packages), map[int]float64{}
	want := slices.Repeat([]float64{1}, n)
	for _, edge := range g.Edges {
		out[edge[0]]++
	}
	for range 100 {
		next := slices.Repeat([]float64{1}, n)
		for _, edge := range g.Edges {
			next[edge[1]] += 0.85 * want[edge[0]] / out[edge[0]]
		}
		want = next
	}
	total := -want[0] // the project itself
	for _, rank := range want {
		total += rank
	}
	for _, p := range report.Packages {
		if rank := want[g.positions[fmt.Sprint(p.Package, false)]] / total; math.Abs(p.Rank-rank) > 0.005 {
			t.Errorf("%s has %.3f, want %.3f", p, p.Rank, rank)
		}
	}
	if top := report.Packages[0]; top.String() != "c@1" || top.Dependents != 2 || len(top.Maintainers) != 3 {
		t.Errorf("the first is %#v", top)
	}
	if top := report.Maintainers[0]; !slices.Equal(top.Packages, []string{"c@1", "a@1"}) || len(report.Maintainers) != 3 || len(report.Unknown.Packages) != 3 {
		t.Errorf("got %+v, and unknown %+v", report.Maintainers, report.Unknown)
	}
}

func TestScripts(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	got := Scripts([]graph.ScriptRun{
		{Package: "calm@1", Event: "install", Time: early, Opened: []string{"/notes"}, Hosts: []string{"127.0.0.1"}},
		{Package: "spy@1", Event: "postinstall", Time: late, Opened: []string{"/.env"}},
		{Package: "spy@1", Event: "postinstall", Time: early, Opened: []string{"/.env"}, Hosts: []string{"drop.example"}},
	}, func(file string) bool { return file == "/.env" }, func(host string) bool { return host != "127.0.0.1" })
	want := []Script{{"spy@1", "postinstall", late, []string{"/.env"}, []string{"drop.example"}}, {"calm@1", "install", early, []string{}, []string{}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

// BenchmarkDeps loads and ranks a lockfile in which each package needs four others.
func BenchmarkDeps(b *testing.B) {
	scratch := graphtest.Start(b)
	for _, n := range []int{500, 50_000} {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, `,"node_modules/p%d": {"version": "1.0.0", "dependencies": {"p%d": "1", "p%d": "1", "p%d": "1", "p%d": "1"}}`, i, i/2, i/3, i/7, i*31%n)
		}
		dir := project(b, map[string]string{"package-lock.json": lock(3, `"packages": {"": {}`+text.String()+"}")})
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if report, err := Rank(b.Context(), scratch, loadOne(b, dir, ".")); err != nil || report.Packages[0].Name != "p0" {
					b.Fatal(err)
				}
			}
		})
	}
}
