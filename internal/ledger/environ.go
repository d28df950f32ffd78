package ledger

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/memory"
	"vigil/internal/secrets"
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
	tainted := a.taintedHosts("")
	byName := map[string][]secrets.Found{}
	for _, secret := range a.finder.Environ(env).Secrets {
		byName[secret.Name] = append(byName[secret.Name], secret)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		origin, found := memory.Origin{SourceID: "env:" + name, Label: "$" + name}, byName[name]
		for i, secret := range found {
			found[i].Homes = slices.DeleteFunc(slices.Clone(secret.Homes), func(home string) bool {
				return !slices.Contains(secret.IssuerHomes, home) && tainted[a.hostClaim(home)]
			})
			// A secret that was exported from a file belongs where it did there.
			id := a.mem.Index().Print(secret.Value).ID
			if lender := a.lender(id, origin.SourceID); filepath.IsAbs(lender) {
				source := a.mem.Source(lender)
				origin.Named = append(origin.Named, source.Named...)
				if j := slices.IndexFunc(source.Secrets, func(s policy.Secret) bool { return s.ID == id }); j >= 0 {
					found[i].Homes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(found[i].Homes, source.Secrets[j].Homes))))
				}
			}
		}
		if _, failed := a.mem.Learn(ctx, origin, found); failed != nil {
			err = failed
		}
		variables = append(variables, Variable{name, origin.SourceID})
	}
	return variables, err
}

// startupVariables adds the secrets that the user's start-up files export.
func (a *account) startupVariables(variables []Variable) []Variable {
	var keys []string
	a.state.Lock()
	for key, r := range a.records {
		if r.kind == kindStartup && r.source {
			keys = append(keys, key)
		}
	}
	a.state.Unlock()
	slices.Sort(keys)
	for _, key := range keys {
		for _, secret := range a.mem.Source(key).Secrets {
			if !slices.ContainsFunc(variables, func(v Variable) bool { return v.Name == secret.Name }) {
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
	_, err = a.mem.Learn(ctx, memory.Origin{Label: ref.Path}, found)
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
