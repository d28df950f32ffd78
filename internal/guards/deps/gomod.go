package deps

import (
	"cmp"
	"fmt"
	goversion "go/version"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// moduleGraph holds who requires what, and the highest version of each module that is required.
type moduleGraph struct {
	selected map[string]string
	own      map[string]bool
	requires map[module.Version][]module.Version // absent where the go.mod was not found
}

func newModuleGraph() *moduleGraph {
	return &moduleGraph{selected: map[string]string{}, own: map[string]bool{}, requires: map[module.Version][]module.Version{}}
}

func (m *moduleGraph) want(v module.Version) {
	if old, known := m.selected[v.Path]; !m.own[v.Path] && (!known || semver.Compare(v.Version, old) > 0) {
		m.selected[v.Path] = v.Version
	}
}

func (m *moduleGraph) main(path string) { m.own[path], m.selected[path] = true, "" }

// graph has each module once, at the version selected.
func (m *moduleGraph) graph(file string) (*Graph, error) {
	if len(m.selected) > maxPackages {
		return nil, errTooMany
	}
	g, at, paths := newGraph(Go, file), map[string]int{}, slices.Sorted(maps.Keys(m.selected))
	for _, path := range paths {
		_, read := m.requires[module.Version{Path: path, Version: m.selected[path]}]
		at[path] = g.add(Package{Name: path, Version: m.selected[path], Own: m.own[path], Maintainers: ownerOf(path), Unread: !read})
	}
	for _, path := range paths {
		for _, required := range m.requires[module.Version{Path: path, Version: m.selected[path]}] {
			if to, known := at[required.Path]; known {
				g.link(at[path], to)
			}
		}
	}
	return g, nil
}

// ownerOf says who controls a module's path: an account at a forge, or else a domain.
// Nothing on disk names the people.
func ownerOf(path string) []string {
	parts := strings.Split(path, "/")
	switch {
	case !strings.Contains(parts[0], ".") || parts[0] == "gopkg.in": // the second only redirects
		return nil
	case len(parts) > 1 && slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht"}, parts[0]):
		return []string{parts[0] + "/" + parts[1]}
	}
	return parts[:1]
}

// workspace is the main modules, and what they replace.
type workspace struct {
	*moduleGraph
	cache string
	// replaced is keyed by module, with no version for all of them. A folder has no version.
	replaced map[module.Version]module.Version
	// listed are the modules that a main one requires.
	listed []module.Version
	// open is set if a main module is from before Go 1.17, and so does not list all that it needs.
	open bool
}

func loadModules(file string, data []byte, cache string) (*Graph, error) {
	w := &workspace{moduleGraph: newModuleGraph(), cache: cache, replaced: map[module.Version]module.Version{}}
	use := w.useModule
	if strings.EqualFold(filepath.Ext(file), ".work") {
		use = w.useWorkspace
	}
	if err := use(file, data); err != nil {
		return nil, err
	}
	seen := map[module.Version]bool{}
	for queue := w.listed; len(queue) > 0 && len(seen) <= maxPackages; queue = queue[1:] {
		if v := queue[0]; !seen[v] && !w.own[v.Path] {
			seen[v] = true
			w.want(v)
			if w.read(v); w.open {
				queue = append(queue, w.requires[v]...)
			}
		}
	}
	return w.graph(file)
}

func (w *workspace) useWorkspace(file string, data []byte) error {
	work, err := modfile.ParseWork(filepath.Base(file), data, nil)
	if err != nil {
		return err
	}
	for _, use := range work.Use {
		mod := filepath.Join(beside(file, use.Path), "go.mod")
		data, err := readText(mod)
		if err == nil {
			err = w.useModule(mod, data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", mod, err)
		}
	}
	w.replace(file, work.Replace)
	return nil
}

func (w *workspace) useModule(file string, data []byte) error {
	mod, err := modfile.Parse(filepath.Base(file), data, nil)
	if err != nil {
		return err
	}
	if mod.Module == nil {
		return fmt.Errorf("%s names no module", filepath.Base(file))
	}
	w.main(mod.Module.Mod.Path)
	w.open = w.open || mod.Go == nil || goversion.Compare("go"+mod.Go.Version, "go1.17") < 0
	var direct []module.Version
	for _, r := range mod.Require {
		if w.listed = append(w.listed, r.Mod); !r.Indirect {
			direct = append(direct, r.Mod)
		}
	}
	w.requires[module.Version{Path: mod.Module.Mod.Path}] = direct
	w.replace(file, mod.Replace)
	return nil
}

func (w *workspace) replace(file string, replacements []*modfile.Replace) {
	for _, r := range replacements {
		if w.replaced[r.Old] = r.New; r.New.Version == "" {
			w.replaced[r.Old] = module.Version{Path: beside(file, r.New.Path)}
		}
	}
}

func beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// read notes what a module requires, if its go.mod is on this machine.
func (w *workspace) read(v module.Version) {
	actual := cmp.Or(w.replaced[v], w.replaced[module.Version{Path: v.Path}], v)
	file := filepath.Join(actual.Path, "go.mod")
	if actual.Version != "" {
		path, pathErr := module.EscapePath(actual.Path)
		version, err := module.EscapeVersion(actual.Version)
		if cmp.Or(pathErr, err) != nil {
			return
		}
		file = filepath.Join(w.cache, "cache", "download", path, "@v", version+".mod")
	}
	data, err := readText(file)
	if err != nil {
		return
	}
	mod, err := modfile.ParseLax(file, data, nil)
	if err != nil {
		return
	}
	w.requires[v] = nil
	for _, r := range mod.Require {
		if !r.Indirect || w.open { // an indirect one is counted at the module that needs it
			w.requires[v] = append(w.requires[v], r.Mod)
		}
	}
}

// loadModGraph reads what `go mod graph` printed.
func loadModGraph(file string, data []byte) (*Graph, error) {
	m, number := newModuleGraph(), 0
	for line := range strings.Lines(string(data)) {
		number++
		var pair [2]module.Version
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		if len(fields) != 2 || !strings.Contains(fields[1], "@") {
			return nil, fmt.Errorf("line %d is not from `go mod graph`; name an npm lockfile, a go.mod, a go.work or that command's output", number)
		}
		for i, field := range fields {
			pair[i].Path, pair[i].Version, _ = strings.Cut(field, "@")
		}
		if pair[1].Path == "go" || pair[1].Path == "toolchain" {
			continue
		}
		if pair[0].Version == "" {
			m.main(pair[0].Path)
		}
		m.want(pair[0])
		m.want(pair[1])
		m.requires[pair[0]] = append(m.requires[pair[0]], pair[1])
		if m.requires[pair[1]] == nil {
			m.requires[pair[1]] = []module.Version{} // known, even if it requires nothing
		}
	}
	return m.graph(file)
}
