package deps

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	modules = "node_modules/"
	// maxLocation is the longest path that Linux takes, so nothing can be installed deeper.
	maxLocation = 4096
)

// installEvents are the scripts that npm runs by itself when it installs a package from a registry.
var installEvents = []string{"preinstall", "install", "postinstall"}

type lockfile struct {
	Name, Version   string
	LockfileVersion int
	// Packages, by location, came with version 2. Before it there was only the nested tree.
	Packages     map[string]entry
	Dependencies map[string]nested
}

// entry is a package at one location, and also the part of a package.json that says what it needs.
type entry struct {
	Name, Version, Resolved                                               string
	Link, HasInstallScript                                                bool
	Dependencies, OptionalDependencies, PeerDependencies, DevDependencies needs
}

// needs is keyed by name. Old packages have lists and other junk there, which npm passes over.
type needs map[string]json.RawMessage

func (n *needs) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, (*map[string]json.RawMessage)(n))
}

type nested struct {
	Version      string
	Requires     needs
	Dependencies map[string]nested
}

func loadLockfile(file string, data []byte) (*Graph, error) {
	lock, err := parseLockfile(file, data)
	if err != nil {
		return nil, err
	}
	g, dir, at := newGraph(NPM, file), filepath.Dir(file), map[string]int{}
	locations := slices.Sorted(maps.Keys(lock.Packages))
	for _, location := range locations {
		if e := lock.Packages[location]; !e.Link {
			cut := strings.LastIndex(location, modules)
			p := Package{Name: e.Name, Version: e.Version, Own: cut < 0}
			if p.Own {
				p.Name = cmp.Or(p.Name, filepath.Base(filepath.Join(dir, location)))
			} else {
				p.Name = cmp.Or(p.Name, location[cut+len(modules):])
			}
			at[location] = g.add(p)
			g.Packages[at[location]].describe(filepath.Join(dir, location), e.HasInstallScript)
		}
	}
	for _, location := range locations {
		e := lock.Packages[location]
		from, known := at[location]
		if !known {
			continue
		}
		for _, needed := range []needs{e.Dependencies, e.OptionalDependencies, e.PeerDependencies, e.DevDependencies} {
			for _, name := range slices.Sorted(maps.Keys(needed)) {
				if found, ok := lock.resolve(location, name); ok { // an optional one may be missing
					if to, known := at[found]; known {
						g.link(from, to)
					}
				}
			}
		}
	}
	return g, nil
}

func parseLockfile(file string, data []byte) (lock lockfile, err error) {
	if err := json.Unmarshal(data, &lock); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return lock, fmt.Errorf("line %d is not JSON: %w", 1+strings.Count(string(data[:syntax.Offset]), "\n"), err)
		}
		return lock, fmt.Errorf("it is not an npm lockfile: %w", err)
	}
	switch {
	case lock.LockfileVersion > 3 && lock.Packages == nil:
		return lock, fmt.Errorf("lockfile version %d is newer than this VIGIL knows", lock.LockfileVersion)
	case lock.LockfileVersion == 0 && lock.Dependencies == nil && lock.Packages == nil:
		return lock, errors.New("it is not an npm lockfile")
	case lock.Packages == nil:
		lock.Packages = map[string]entry{"": lock.root(file)}
		err = lock.flatten("", lock.Dependencies)
	}
	for location := range lock.Packages {
		if len(location) > maxLocation {
			err = errTooDeep
		}
	}
	if len(lock.Packages) > maxPackages {
		err = errTooMany
	}
	return lock, err
}

var errTooDeep = fmt.Errorf("it nests packages in a path of more than %d bytes", maxLocation)

// root says what the project of a nested lockfile needs, which only its package.json records.
// Without that file, it is whatever no other package needs.
func (l *lockfile) root(file string) (root entry) {
	if data, err := readText(filepath.Join(filepath.Dir(file), "package.json")); err == nil && json.Unmarshal(data, &root) == nil {
		return root
	}
	root = entry{Name: l.Name, Version: l.Version, Dependencies: needs{}}
	for name := range l.Dependencies {
		root.Dependencies[name] = nil
	}
	for _, n := range l.Dependencies {
		for name := range n.Requires {
			if _, own := n.Dependencies[name]; !own {
				delete(root.Dependencies, name)
			}
		}
	}
	return root
}

func (l *lockfile) flatten(parent string, tree map[string]nested) error {
	for name, n := range tree {
		location, e := path.Join(parent, modules, name), entry{Version: n.Version, Dependencies: n.Requires}
		if len(location) > maxLocation {
			return errTooDeep
		}
		if alias, ok := strings.CutPrefix(n.Version, "npm:"); ok && strings.LastIndex(alias, "@") > 0 {
			cut := strings.LastIndex(alias, "@")
			e.Name, e.Version = alias[:cut], alias[cut+1:]
		}
		if n.Requires == nil { // a shrinkwrap from before npm 5 has only the nesting
			e.Dependencies = needs{}
			for child := range n.Dependencies {
				e.Dependencies[child] = nil
			}
		}
		l.Packages[location] = e
		if err := l.flatten(location, n.Dependencies); err != nil {
			return err
		}
	}
	return nil
}

// resolve finds a name as Node does: in the nearest node_modules at or above a location.
func (l *lockfile) resolve(from, name string) (location string, ok bool) {
	for dir := from; ; dir = path.Dir(dir) {
		location = path.Join(dir, modules, name)
		if e, ok := l.Packages[location]; ok && e.Link {
			return e.Resolved, true
		} else if ok {
			return location, true
		}
		if dir == path.Dir(dir) {
			return "", false
		}
	}
}

// maxPeople bounds, in bytes, a list of maintainers. Each is compared with all the others.
const maxPeople = 32 << 10

// describe adds what the package says of itself, if this very version is installed in dir.
func (p *Package) describe(dir string, script bool) {
	if p.Script = p.Script || script; p.Own || p.Maintainers != nil {
		return
	}
	data, err := readText(filepath.Join(dir, "package.json"))
	if err != nil {
		return
	}
	manifest := gjson.ParseBytes(data) // people write each of these fields in several shapes
	fromRegistry := !strings.Contains(p.Version, ":")
	if fromRegistry && manifest.Get("version").String() != p.Version {
		return
	}
	for _, event := range installEvents {
		p.Script = p.Script || manifest.Get("scripts."+event).Exists()
	}
	for _, field := range []string{"maintainers", "_npmUser", "author"} {
		people := manifest.Get(field)
		if len(people.Raw) > maxPeople {
			continue
		}
		for _, person := range people.Array() {
			if name := personOf(person); name != "" && !slices.ContainsFunc(p.Maintainers, func(known string) bool { return strings.EqualFold(known, name) }) {
				p.Maintainers = append(p.Maintainers, name)
			}
		}
	}
}

// personOf reads {name, email}, or "Name <email> (url)".
func personOf(person gjson.Result) string {
	name, email := person.Get("name").String(), person.Get("email").String()
	if person.Type == gjson.String {
		name, _, _ = strings.Cut(person.String(), "(")
		name, email, _ = strings.Cut(name, "<")
	}
	return cmp.Or(strings.Join(strings.Fields(name), " "), strings.Trim(email, "> "))
}
