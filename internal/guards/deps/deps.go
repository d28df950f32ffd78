// Package deps reads a project's dependency graphs from its files, and ranks the packages
// and their maintainers. It runs no program and makes no connection.
package deps

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on what is read.
const (
	maxFile     = 128 << 20
	maxPackages = 200_000
)

// The ecosystems.
const (
	NPM = "npm"
	Go  = "go"
)

// Package is one version of a package, however many times it is installed.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Own is set for the project and its workspaces.
	Own bool `json:"-"`
	// Script is set if the package is known to have an install script.
	Script bool `json:"install_script,omitempty"`
	// Maintainers is empty where they are unknown.
	Maintainers []string `json:"maintainers"`
	// Unread is set if what it depends on is unknown.
	Unread bool `json:"dependencies_unknown,omitempty"`
}

func (p Package) String() string { return strings.TrimSuffix(p.Name+"@"+p.Version, "@") }

// Graph is what one file says.
type Graph struct {
	Ecosystem, File string
	Packages        []Package
	// Edges go from a package to one that it depends on, by position.
	Edges [][2]int

	positions map[string]int
	linked    map[[2]int]bool
}

func newGraph(ecosystem, file string) *Graph {
	return &Graph{Ecosystem: ecosystem, File: file, positions: map[string]int{}, linked: map[[2]int]bool{}}
}

// add returns the position of a package, which may have been added before.
func (g *Graph) add(p Package) int {
	key := fmt.Sprint(p, p.Own)
	at, known := g.positions[key]
	if !known {
		at = len(g.Packages)
		g.positions[key], g.Packages = at, append(g.Packages, p)
	}
	return at
}

func (g *Graph) link(from, to int) {
	if edge := [2]int{from, to}; from != to && !g.linked[edge] {
		g.linked[edge], g.Edges = true, append(g.Edges, edge)
	}
}

var errTooMany = fmt.Errorf("it has more than %d packages", maxPackages)

// Load reads a file, or those of the project that a folder is in. modCache is Go's module cache.
func Load(path, modCache string) (graphs []*Graph, err error) {
	files, err := find(path)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		g, err := load(file, modCache)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		graphs = append(graphs, g)
	}
	return graphs, nil
}

func load(file, modCache string) (*Graph, error) {
	data, err := readText(file)
	if err != nil {
		return nil, err
	}
	switch extension := strings.ToLower(filepath.Ext(file)); {
	case len(strings.TrimSpace(string(data))) == 0:
		return nil, errors.New("it is empty")
	case strings.Contains(string(data), "\n<<<<<<< "):
		return nil, errors.New("it has an unresolved merge conflict")
	case extension == ".json":
		return loadLockfile(file, data)
	case extension == ".mod" || extension == ".work":
		return loadModules(file, data, modCache)
	}
	return loadModGraph(file, data)
}

// find returns, for each ecosystem, the file that its own tool would use in a folder.
func find(path string) (files []string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	nearest := func(names ...string) string {
		for dir := path; ; dir = filepath.Dir(dir) {
			for _, name := range names {
				if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
					return filepath.Join(dir, name)
				}
			}
			if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
				return ""
			}
		}
	}
	modules := nearest("go.work")
	if modules == "" {
		modules = nearest("go.mod")
	}
	files = slices.DeleteFunc([]string{nearest("npm-shrinkwrap.json", "package-lock.json"), modules}, func(file string) bool { return file == "" })
	if len(files) == 0 {
		return nil, fmt.Errorf("there is no package-lock.json, npm-shrinkwrap.json, go.mod or go.work in or above %s; "+
			"`npm install --package-lock-only --ignore-scripts` makes the first", path)
	}
	return files, nil
}

func readText(file string) ([]byte, error) {
	switch info, err := os.Stat(file); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fs.ErrNotExist
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxFile:
		return nil, fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(transform.NewReader(f, unicode.BOMOverride(transform.Nop)))
}
