package ledger

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/store"
	"vigil/policy"
)

// Variable is an exported secret. It does not hold the value.
type Variable struct {
	Name     string
	SourceID string
}

var environPath = regexp.MustCompile(`^/(?:.*/)?proc/(?:\d+|self|thread-self|\*)(?:/task/\d+)?/environ$|^/\d+(?:/task/\d+)?/environ$`)

func isEnviron(path string) bool {
	return strings.HasSuffix(path, "/environ") && environPath.MatchString(path)
}

// learnEnviron makes a source of each secret variable of an agent.
func (a *account) learnEnviron(ctx context.Context, env []string) (variables []Variable, err error) {
	taints := a.environTaints()
	var persons, agents []string
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); taints[variableClaim+a.hash(name)] {
			agents = append(agents, entry)
		} else {
			persons = append(persons, entry)
		}
	}
	// They are read apart, so that an agent's X_URL is no home for a person's X_TOKEN.
	byName := map[string][]detect.Found{}
	for _, secret := range slices.Concat(a.finder.Environ(persons).Secrets, a.finder.Environ(agents).Secrets) {
		byName[secret.Name] = append(byName[secret.Name], secret)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		origin := a.houseVariable(name, byName[name], taints)
		if _, failed := a.mem.Learn(ctx, origin, byName[name]); failed != nil {
			err = failed
		}
		variables = append(variables, Variable{name, origin.SourceID})
	}
	// A secret that an agent has renamed is one still.
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if byName[name] != nil || len(taints) == 0 {
			continue
		}
		for _, match := range a.mem.Index().Find(value) {
			renamed := taints[variableClaim+a.hash(name)] || taints[hiddenClaim+match.ID]
			if v := (Variable{name, a.lender(match.ID, "")}); renamed && v.SourceID != "" && !slices.Contains(variables, v) {
				variables = append(variables, v)
			}
		}
	}
	return variables, err
}

// environTaints returns what agents have claimed in any file that an environment
// may come from. A variable's claim is cut down to its name.
func (a *account) environTaints() set[string] {
	taints := a.taintedHosts("")
	a.state.Lock()
	defer a.state.Unlock()
	for _, r := range a.records {
		for claim := range r.tainted {
			if rest, ok := strings.CutPrefix(claim, variableClaim); ok {
				name, _, _ := strings.Cut(rest, ":")
				taints[variableClaim+name] = true
			} else if !strings.HasPrefix(claim, hostPrefix) {
				taints[claim] = true
			}
		}
	}
	return taints
}

// houseVariable settles where the secrets of one variable belong.
func (a *account) houseVariable(name string, found []detect.Found, taints set[string]) store.Origin {
	origin := store.Origin{SourceID: "env:" + name, Label: "$" + name, ByAgent: set[string]{}}
	byAgent := taints[variableClaim+a.hash(name)]
	for i, secret := range found {
		id := a.valueID(secret)
		homes := slices.DeleteFunc(slices.Clone(secret.Homes), func(home string) bool {
			chosen := taints[a.taintOf(homeClaim+id+"@"+home)]
			return byAgent || chosen || !slices.Contains(secret.IssuerHomes, home) && taints[a.hostClaim(home)]
		})
		// A secret that was exported from a file belongs where it did there.
		var sources []policy.Source
		if lender := a.lender(id, origin.SourceID); filepath.IsAbs(lender) {
			sources = append(sources, a.mem.Source(lender))
			origin.Named = append(origin.Named, sources[0].Named...)
		}
		if len(homes) < len(secret.Homes) {
			sources = append(sources, a.mem.SourcesOf(id)...)
		}
		found[i].Homes, origin.ByAgent[id] = sortedSet(append(homes, a.knownHomes(secret, sources)...)), byAgent
	}
	return origin
}

// startupVariables adds the secrets that the user's start-up files export.
func (a *account) startupVariables(variables []Variable) []Variable {
	tainted := map[string]set[string]{} // by source
	a.state.Lock()
	for key, r := range a.records {
		if r.kind == kindStartup && r.source {
			tainted[key] = r.tainted
		}
	}
	a.state.Unlock()
	for _, key := range slices.Sorted(maps.Keys(tainted)) {
		for _, secret := range a.mem.Source(key).Secrets {
			removed := tainted[key][removedClaim+secret.ID]
			if !removed && !slices.ContainsFunc(variables, func(v Variable) bool { return v.Name == secret.Name }) {
				variables = append(variables, Variable{secret.Name, key})
			}
		}
	}
	return variables
}

// readEnviron judges a process's environment by its content. A call can start a
// process with any environment, so no host in it becomes a home.
func (a *account) readEnviron(ctx context.Context, ref Ref) []policy.Path {
	data, err := a.environ(ref)
	if err != nil {
		return a.paths(ref.Path, []derivation{{source: "unknown:a process's environment", carries: true, direct: true}})
	}
	found := a.finder.Environ(strings.Split(string(data), "\x00")).Secrets
	for i := range found {
		found[i].Homes = found[i].IssuerHomes
	}
	_, err = a.mem.Learn(ctx, store.Origin{Label: ref.Path}, found)
	a.failures.Record(opLearn.For(a.uid), err)
	var held []derivation
	for _, match := range a.mem.Index().Find(string(data)) {
		if lender := a.lender(match.ID, ""); lender != "" {
			held = append(held, derivation{source: lender, carries: true})
		}
	}
	return a.paths(ref.Path, held)
}

func (a *account) environ(ref Ref) ([]byte, error) {
	if ref.ID == (ID{}) { // "self" is not the daemon, and a number may be reused
		return nil, fs.ErrNotExist
	}
	f, err := a.find(ref, "")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := f.ReadAll(maxSource)
	if err == nil && len(data) == 0 { // as for a process that has ended
		err = fs.ErrNotExist
	}
	return data, err
}
