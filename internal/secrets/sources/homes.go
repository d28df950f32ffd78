package sources

import (
	"slices"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/files"
	"vigil/internal/store"
	"vigil/policy"

	"vigil/internal/support/lists"
)

// homes gives secrets their homes. A home is a host that a secret may be sent to.
//
// Package detect proposes homes from a text, whoever wrote it: those of a secret's issuer, the host in its own value,
// and the other hosts in the file. Here alone it is settled which of them stand:
//
//	a person's secret in a file    those that a person gave it, in any version          assignInFile
//	all the secrets of a file      the hosts that a person named in it                  named, namesHomes
//	a plain copy of other sources  the hosts that a person named in those               hostsOfOriginals
//	an agent's secret in a file    its issuer's, by name only when the value is new     ofAgentsSecret
//	an agent's variable            those that no agent chose, and those of its file     assignInVariable
//	another process's variable     its issuer's                                         assignInOtherProcess
//	a file too large to be read    none                                                 removeHomes
//
// Package policy then rules on a destination from these lists, and from what a person has approved.
type homes struct {
	store  Store
	finder *detect.Finder
	claims claimer
}

// namesHomes is false of a file that names hosts for many reasons, so that none of them is a home.
func namesHomes(e *Entry) bool {
	return e.kind != files.KindSeen && !strings.HasSuffix(e.name, "_history")
}

// named returns those of a file's hosts that are homes for all its secrets.
func (h homes) named(e *Entry, hosts []string) []string {
	return slices.DeleteFunc(hosts, func(host string) bool { return !e.trusted[h.claims.host(host)] })
}

// hostsOfOriginals returns the claims of the hosts that come with a plain copy of other sources.
// A file with a person's secrets in it gains none that way.
func (h homes) hostsOfOriginals(e *Entry) set[string] {
	for claim := range e.trusted {
		if strings.HasPrefix(claim, valuePrefix) {
			return nil
		}
	}
	hosts := set[string]{}
	for _, source := range e.copiedFrom {
		for _, host := range h.store.Source(source).Named {
			hosts[h.claims.host(host)] = true
		}
	}
	return hosts
}

// assignInFile sets the homes of a file's own secrets, and returns the ids of those that an agent wrote. listed is
// what the source held until now. A person's secret keeps the homes it had, whatever an agent does to its name or its URL.
func (h homes) assignInFile(e *Entry, own []detect.Found, listed []policy.Secret) (byAgent set[string]) {
	given, before := map[string][]string{}, map[string]*policy.Secret{}
	for claim := range e.trusted {
		if id, host, ok := parseHomeClaim(claim); ok {
			given[id] = append(given[id], host)
		}
	}
	for i := range listed {
		before[listed[i].ID] = &listed[i]
	}
	byAgent = set[string]{}
	for i, secret := range own {
		id := h.claims.valueID(secret)
		hosts := given[id]
		if !e.trusted[valueClaim(id)] {
			byAgent[id], hosts = true, h.ofAgentsSecret(e, secret, before[id])
		}
		own[i].Homes = lists.SortedSet(hosts)
	}
	return byAgent
}

// ofAgentsSecret returns where a secret that an agent wrote belongs. Its name counts
// only the first time that the value is seen: an agent can call any key OPENAI_API_KEY.
func (h homes) ofAgentsSecret(e *Entry, secret detect.Found, listed *policy.Secret) []string {
	id := h.claims.valueID(secret)
	// While a file holds a pasted value, the prompt is not among the sources that govern it.
	sources := []policy.Source{h.store.Source(policy.SourceOutput.ID(id))}
	if listed != nil {
		kept := slices.DeleteFunc(slices.Clone(listed.Homes), func(home string) bool {
			claim := h.claims.host(home)
			return e.tainted[claim] && !e.trusted[claim] && !slices.Contains(secret.IssuerHomes, home)
		})
		return append(kept, h.established(secret, sources)...)
	}
	if others := h.store.SourcesOf(id); len(others) > 0 {
		return h.established(secret, append(sources, others...))
	}
	return slices.DeleteFunc(slices.Clone(secret.Homes), func(home string) bool {
		return !slices.Contains(secret.IssuerHomes, home) && !e.trusted[h.claims.host(home)]
	})
}

// established returns the homes that a secret has whatever it is called: those of
// the issuer whose format it has, and those that it has in these sources.
func (h homes) established(secret detect.Found, sources []policy.Source) (hosts []string) {
	id := h.claims.valueID(secret)
	for _, issued := range h.finder.Issued(secret.Value) {
		if issued.Value == secret.Value {
			hosts = append(hosts, issued.IssuerHomes...)
		}
	}
	for _, source := range sources {
		source, holds := source.Narrow(func(s policy.Secret) bool { return s.ID == id })
		if !holds {
			continue
		}
		hosts = append(hosts, source.Secrets[0].Homes...)
		if source.Kind() == policy.SourceOutput { // the hosts that the person named as they pasted it
			hosts = append(hosts, slices.DeleteFunc(slices.Clone(source.Named), h.finder.Public)...)
		}
	}
	return hosts
}

// assignInVariable sets the homes of the secrets in one of an agent's variables, and returns the source that they make.
func (h homes) assignInVariable(name string, secrets []detect.Found, agents agentsClaims) store.Origin {
	origin := store.Origin{SourceID: policy.SourceVariable.ID(name), Label: "$" + name, ByAgent: set[string]{}}
	setByAgent := agents.has(h.claims.variable(name))
	for i, secret := range secrets {
		id := h.claims.valueID(secret)
		hosts := slices.DeleteFunc(slices.Clone(secret.Homes), func(home string) bool {
			agentsChoice := agents.has(h.claims.taintOf(homeClaim(id, home)))
			agentsHost := !slices.Contains(secret.IssuerHomes, home) && agents.has(h.claims.host(home))
			return setByAgent || agentsChoice || agentsHost
		})
		// A secret that was exported from a file belongs where it did there.
		var sources []policy.Source
		if from := OriginOf(h.store, id, origin.SourceID); from != "" && kindOf(from) == policy.SourceFile {
			sources = append(sources, h.store.Source(from))
			origin.Named = append(origin.Named, sources[0].Named...)
		}
		if len(hosts) < len(secret.Homes) {
			sources = append(sources, h.store.SourcesOf(id)...)
		}
		secrets[i].Homes, origin.ByAgent[id] = lists.SortedSet(append(hosts, h.established(secret, sources)...)), setByAgent
	}
	return origin
}

// assignInOtherProcess sets the homes of the secrets in a process's environment. A call can start a
// process with any environment, so no host in it becomes a home.
func assignInOtherProcess(secrets []detect.Found) {
	for i := range secrets {
		secrets[i].Homes = secrets[i].IssuerHomes
	}
}

// removeHomes leaves a source at home nowhere.
func removeHomes(origin *store.Origin, own []detect.Found) {
	origin.Named = nil
	for i := range own {
		own[i].Homes = nil
	}
	for i := range origin.Former {
		origin.Former[i].Homes = nil
	}
}
