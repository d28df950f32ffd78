package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	root       = "../.."
	maxMethods = 40
)

// layers lists the folders from the top down. A package imports only from its own layer and those below.
var layers = [][]string{
	{"cmd", "internal/daemon"},
	{"internal/views"},
	{"internal/guards"},
	{"internal/clients", "internal/config"},
	{"correlate"},
	{"internal/net"},
	{"internal/secrets"},
	{"internal/store", "graph", "queries"},
	{"policy"},
	{"sensor", "bpf"},
}

// shared are the folders that any layer may import, with all that each may import of the others.
var shared = map[string][]string{
	"internal/support":   {"internal/support", "internal/net/hosts"},
	"internal/net/hosts": {},
	"internal/api":       {"internal/api", "internal/support", "policy"},
}

// source is one file of the product.
type source struct {
	*ast.File
	name, dir string
}

func sources(t *testing.T) (files []source) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "build", "e2e", "packaging", "node_modules", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(path.Dir(name), "test"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.SkipObjectResolution)
		files = append(files, source{file, name, path.Dir(name)})
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("reading %d files of the source: %v", len(files), err)
	}
	return files
}

// imports maps the name of each of the project's packages that a file imports to its folder.
func (s source) imports() map[string]string {
	dirs := map[string]string{}
	for _, spec := range s.Imports {
		if dir, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "vigil/"); ours && spec.Name != nil {
			dirs[spec.Name.Name] = dir
		} else if ours {
			dirs[path.Base(dir)] = dir
		}
	}
	return dirs
}

func within(dir string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(dir+"/", folder+"/") })
}

func layerOf(dir string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(dir, folders...) })
}

func mayImport(from, to string) bool {
	if from == "internal/store" && within(to, "internal/secrets/detect", "internal/secrets/fingerprint") {
		return true // it keeps the fingerprints, and masks what it stores
	}
	for folder, allowed := range shared {
		if within(from, folder) {
			return within(to, allowed...)
		}
	}
	return within(to, slices.Collect(maps.Keys(shared))...) || layerOf(from) >= 0 && layerOf(from) <= layerOf(to)
}

func TestImportsPointDown(t *testing.T) {
	for _, file := range sources(t) {
		for _, dir := range file.imports() {
			if !mayImport(file.dir, dir) {
				t.Errorf("%s imports %s", file.name, dir)
			}
		}
	}
}

// typeName gives "folder.Type" for a receiver or an embedded field.
func (s source) typeName(expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.StarExpr:
		return s.typeName(e.X)
	case *ast.IndexExpr:
		return s.typeName(e.X)
	case *ast.IndexListExpr:
		return s.typeName(e.X)
	case *ast.SelectorExpr:
		return s.imports()[types.ExprString(e.X)] + "." + e.Sel.Name
	}
	return s.dir + "." + types.ExprString(expr)
}

func TestNoTypeHasTooManyMethods(t *testing.T) {
	own, embeds := map[string]int{}, map[string][]string{}
	for _, file := range sources(t) {
		for node := range ast.Preorder(file.File) {
			if fn, ok := node.(*ast.FuncDecl); ok && fn.Recv != nil {
				own[file.typeName(fn.Recv.List[0].Type)]++
			}
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if fields, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range fields.Fields.List {
					if name := file.typeName(spec.Name); field.Names == nil {
						embeds[name] = append(embeds[name], file.typeName(field.Type))
					}
				}
			}
		}
	}
	var count func(name string) int
	count = func(name string) int {
		total := own[name]
		for _, embedded := range embeds[name] {
			total += count(embedded)
		}
		return total
	}
	for name := range own {
		if methods := count(name); methods > maxMethods {
			t.Errorf("%s has %d methods, with those of what it embeds", name, methods)
		}
	}
}
