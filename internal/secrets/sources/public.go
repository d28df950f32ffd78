package sources

import (
	"maps"
	"slices"
	"strings"

	"vigil/internal/secrets/detect"
	"vigil/policy"
)

// A value that a person marked for browsers is no secret, wherever it shows. These claims say who marked it.
const (
	publicPrefix  = "public:"  // then a value's id
	renamedPrefix = "renamed:" // then the hash of a name for browsers that an agent gave to a person's secret
)

// settlePublic decides which of a version's marks count, tells the store, and returns their claims. It holds those
// that an agent made against it.
func (a *analyzer) settlePublic(e *Entry, said statements, c content, by writer) (claims set[string]) {
	claims = set[string]{}
	if by.isAgent || by.wasAgent || len(c.data) == 0 { // as with all claims, none of these takes away what a person said
		for _, id := range e.publicValues() {
			claims[publicPrefix+id] = true
		}
	}
	if len(said.public) > 0 {
		tainted, looksSecret := set[string]{}, a.claims.valueIDs(said.secrets)
		maps.Copy(tainted, e.tainted)
		e.tainted = tainted
		others := a.index.all()
		for _, marked := range said.public {
			switch id := a.claims.valueID(marked); {
			case e.trusted[publicPrefix+id]:
				claims[publicPrefix+id] = true
			case marked.Name == "": // public by its form, but an earlier release may have learned it
				if len(a.store.SourcesOf(id)) > 0 {
					claims[publicPrefix+id] = true
				}
			case by.isAgent:
				a.taintMark(e, marked.Name, id, looksSecret[id])
			case a.isPersonsMark(e, marked.Name, id, by) && !anyTainted(others, publicPrefix+id):
				claims[publicPrefix+id] = true
			}
		}
	}
	a.store.SetPublic(e.key, publicValues(claims))
	var values []string
	for _, marked := range said.public {
		if claims[publicPrefix+a.claims.valueID(marked)] {
			values = append(values, marked.Value)
		}
	}
	if values != nil {
		a.derived.AddPublic(c.file, values)
	}
	return claims
}

// taintMark notes that an agent marked a value. For a key that the agent brought itself, it is enough that the value is
// the agent's: a person who adopts that key is shown its name, and so adopts the mark.
func (a *analyzer) taintMark(e *Entry, name, id string, looksSecret bool) {
	if len(e.tainted) >= maxTainted || a.store.IsPublic(id) {
		return
	}
	origin := OriginOf(a.store, id, e.key)
	if e.trusted[valueClaim(id)] {
		e.tainted[renamedPrefix+a.claims.hash(name)] = true
	}
	if e.trusted[valueClaim(id)] || !looksSecret || origin != "" && kindOf(origin) != policy.SourceOutput {
		e.tainted[publicPrefix+id] = true
	}
}

// isPersonsMark reports whether a new mark, in a version that no agent is known to have written, makes its value public.
// It does not if the value is a secret elsewhere: an agent can have a person check out a file with it.
func (a *analyzer) isPersonsMark(e *Entry, name, id string, by writer) bool {
	byAgent := e.tainted[publicPrefix+id] || e.tainted[valueClaim(id)] || e.tainted[hiddenPrefix+id] ||
		e.tainted[renamedPrefix+a.claims.hash(name)]
	if byAgent || by.wasAgent || len(e.tainted) >= maxTainted {
		return false
	}
	return !slices.ContainsFunc(a.store.SourcesOf(id), func(s policy.Source) bool { return s.ID != e.key && !marksToo(s, id) })
}

// marksToo reports whether a source holds the value under a name for browsers, as a variable exported from the file does.
func marksToo(source policy.Source, id string) bool {
	return slices.ContainsFunc(source.Secrets, func(s policy.Secret) bool { return s.ID == id && detect.IsForBrowsers(s.Name) })
}

// anyTainted reports whether an agent made the claim in one of the files. People copy templates.
func anyTainted(entries []*Entry, claim string) bool {
	return slices.ContainsFunc(entries, func(e *Entry) bool { return e.tainted[claim] })
}

// publicValues returns the ids of the values that a person marked in the file.
func (e *Entry) publicValues() []string { return publicValues(e.trusted) }

func publicValues(claims set[string]) (ids []string) {
	for claim := range claims {
		if id, ok := strings.CutPrefix(claim, publicPrefix); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// withoutPublic takes the public values out of a list of secrets.
func (a *analyzer) withoutPublic(secrets []detect.Found) []detect.Found {
	return slices.DeleteFunc(secrets, func(s detect.Found) bool { return a.store.IsPublic(a.claims.valueID(s)) })
}

// exportedSecrets returns the secrets in variables that a person exported. One for browsers is none, unless it is known
// as a secret. That makes it public nowhere else, since a call can start an agent with any environment.
func (a *analyzer) exportedSecrets(content detect.Content) []detect.Found {
	marked := a.claims.valueIDs(content.Public)
	return slices.DeleteFunc(content.Secrets, func(s detect.Found) bool {
		id := a.claims.valueID(s)
		return marked[id] && !slices.ContainsFunc(a.store.SourcesOf(id), func(source policy.Source) bool { return !marksToo(source, id) })
	})
}
