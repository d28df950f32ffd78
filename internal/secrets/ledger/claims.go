package ledger

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/keepers"
	"vigil/policy"
)

// A claim is one of these, then keyed hashes. Only a home that a person gave is
// in plain text.
const (
	hostPrefix    = "host:"
	valueClaim    = "value:"
	homeClaim     = "home:" // then a value's id, "@" and the host
	settingPrefix = "set:"
	variableClaim = "var:" // then the hashes of the name and of its line
)

// outputSource starts the id of a source that is only a value from a prompt or a tool's output.
const outputSource = "value:"

var assigned = regexp.MustCompile(`([A-Za-z_]\w*)(?:=|"\s*:)|set\s+(?:-\w+\s+)+(\w+)`)

func (a *account) hostClaim(host string) string { return hostPrefix + a.hash(host) }

func (a *account) settingClaim(s keepers.Setting) string {
	return settingPrefix + a.hash(s.Key+"="+s.Value)
}

func (a *account) valueID(secret detect.Found) string { return a.mem.Index().Print(secret.Value).ID }

// taintOf returns the form in which a claim is held against an agent, whose host
// may spell a secret.
func (a *account) taintOf(claim string) string {
	if pair, ok := strings.CutPrefix(claim, homeClaim); ok {
		return homeClaim + a.hash(pair)
	}
	return claim
}

// setsVariables reports whether a later agent inherits what the file assigns.
func (r *record) setsVariables() bool {
	return r.kind == kindStartup || filepath.Base(r.name) == ".envrc"
}

// variableClaims returns the names that a line assigns, and a claim for each.
func (a *account) variableClaims(line string) (names, claims []string) {
	var whole string
	for _, match := range assigned.FindAllStringSubmatch(line, -1) {
		if whole == "" {
			whole = a.hash(strings.Trim(line, " \t\r\n,"))
		}
		name := match[1] + match[2]
		names, claims = append(names, name), append(claims, variableClaim+a.hash(name)+":"+whole)
	}
	return names, claims
}

// claims returns what a file says.
func (a *account) claims(r *record, hosts []string, own []detect.Found, data []byte) set[string] {
	claims := set[string]{}
	for _, host := range hosts {
		claims[a.hostClaim(host)] = true
	}
	for _, secret := range own {
		id := a.valueID(secret)
		claims[valueClaim+id] = true
		for _, home := range secret.Homes {
			claims[homeClaim+id+"@"+home] = true
			if !slices.Contains(secret.IssuerHomes, home) {
				claims[a.hostClaim(home)] = true
			}
		}
	}
	if r.format != "" {
		for _, s := range keepers.Parse(r.format, data) {
			claims[a.settingClaim(s)] = true
		}
	}
	if r.setsVariables() {
		for line := range strings.Lines(string(data)) {
			_, variables := a.variableClaims(line)
			for _, claim := range variables {
				claims[claim] = true
			}
		}
	}
	return claims
}

// credit books a file's claims. An agent's writing takes nothing away from what
// a person put there, and a person's never redeems what an agent did.
func (a *account) credit(r *record, claims set[string], agent, again bool) {
	trusted, tainted := set[string]{}, set[string]{}
	for claim := range r.tainted {
		if claims[claim] || !strings.HasPrefix(claim, variableClaim) {
			tainted[claim] = true
		}
	}
	for claim := range r.trusted {
		// An issuer's home goes when the tables no longer give it.
		_, home, isHome := strings.Cut(claim, "@")
		// An empty file is often half of a save.
		if agent || len(claims) == 0 || again && (!isHome || r.trusted[a.hostClaim(home)]) {
			trusted[claim] = true
		}
	}
	inherited := a.inheritedHosts(r)
	siblings := sync.OnceValue(func() set[string] {
		tainted := a.taintedHosts(filepath.Dir(r.path))
		maps.Copy(tainted, a.agentsValues(filepath.Dir(r.path)))
		return tainted
	})
	personal := func(claim string) bool {
		copyable := strings.HasPrefix(claim, hostPrefix) || strings.HasPrefix(claim, valueClaim)
		return r.trusted[claim] || inherited[claim] ||
			!agent && !r.tainted[claim] && len(r.tainted) < maxTainted && (!copyable || !siblings()[claim])
	}
	for claim := range claims {
		credited, against := personal(claim), a.taintOf(claim)
		if pair, ok := strings.CutPrefix(claim, homeClaim); ok {
			id, home, _ := strings.Cut(pair, "@")
			credited = r.trusted[claim] || !agent && !r.tainted[against] && personal(valueClaim+id) && personal(a.hostClaim(home))
		}
		if credited {
			trusted[claim] = true
		} else if len(tainted) < maxTainted {
			tainted[against] = true
		}
	}
	r.trusted, r.tainted = trusted, tainted
}

// inheritedHosts returns the hosts that come with a plain copy of other sources.
// A file with a person's secrets in it gains none that way.
func (a *account) inheritedHosts(r *record) set[string] {
	for claim := range r.trusted {
		if strings.HasPrefix(claim, valueClaim) {
			return nil
		}
	}
	hosts := set[string]{}
	for _, source := range r.borrowed {
		for _, host := range a.mem.Source(source).Named {
			hosts[a.hostClaim(host)] = true
		}
	}
	return hosts
}

// taintedHosts returns the claims of the hosts that only agents have named in
// the files of dir, or in any file if dir is "". People copy templates.
func (a *account) taintedHosts(dir string) set[string] {
	a.state.Lock()
	defer a.state.Unlock()
	hosts := set[string]{}
	for _, r := range a.records {
		if len(r.tainted) == 0 || dir != "" && filepath.Dir(r.path) != dir {
			continue
		}
		for claim := range r.tainted {
			if strings.HasPrefix(claim, hostPrefix) {
				hosts[claim] = true
			}
		}
	}
	for _, r := range a.records {
		if len(hosts) > 0 {
			maps.DeleteFunc(hosts, func(claim string, _ bool) bool { return r.trusted[claim] })
		}
	}
	return hosts
}

// agentsValues returns the claims of the secrets that agents have written in the
// sources of dir.
func (a *account) agentsValues(dir string) set[string] {
	var keys []string
	a.state.Lock()
	for key, r := range a.records {
		if r.source && len(r.tainted) > 0 && filepath.Dir(r.path) == dir {
			keys = append(keys, key)
		}
	}
	a.state.Unlock()
	values := set[string]{}
	for _, key := range keys {
		for _, secret := range a.mem.Source(key).Secrets {
			if secret.ByAgent {
				values[valueClaim+secret.ID] = true
			}
		}
	}
	return values
}

// house settles where each of a file's own secrets belongs, and returns the ids of
// those that an agent wrote. listed is what the source held until now. A person's
// secret keeps the homes it had, whatever an agent does to its name or its URL.
func (a *account) house(r *record, own []detect.Found, listed []policy.Secret) (byAgent set[string]) {
	given, before := map[string][]string{}, map[string]*policy.Secret{}
	for claim := range r.trusted {
		if pair, ok := strings.CutPrefix(claim, homeClaim); ok {
			id, home, _ := strings.Cut(pair, "@")
			given[id] = append(given[id], home)
		}
	}
	for i := range listed {
		before[listed[i].ID] = &listed[i]
	}
	byAgent = set[string]{}
	for i, secret := range own {
		id := a.valueID(secret)
		homes := given[id]
		if !r.trusted[valueClaim+id] {
			byAgent[id], homes = true, a.agentsHomes(r, secret, before[id])
		}
		own[i].Homes = sortedSet(homes)
	}
	return byAgent
}

// agentsHomes returns where a secret that an agent wrote belongs. Its name counts
// only the first time that the value is seen: an agent can call any key OPENAI_API_KEY.
func (a *account) agentsHomes(r *record, secret detect.Found, listed *policy.Secret) []string {
	id := a.valueID(secret)
	// While a file holds a pasted value, the prompt is not among the sources that govern it.
	sources := []policy.Source{a.mem.Source(outputSource + id)}
	if listed != nil {
		kept := slices.DeleteFunc(slices.Clone(listed.Homes), func(home string) bool {
			claim := a.hostClaim(home)
			return r.tainted[claim] && !r.trusted[claim] && !slices.Contains(secret.IssuerHomes, home)
		})
		return append(kept, a.knownHomes(secret, sources)...)
	}
	if others := a.mem.SourcesOf(id); len(others) > 0 {
		return a.knownHomes(secret, append(sources, others...))
	}
	return slices.DeleteFunc(slices.Clone(secret.Homes), func(home string) bool {
		return !slices.Contains(secret.IssuerHomes, home) && !r.trusted[a.hostClaim(home)]
	})
}

// knownHomes returns the homes that a secret has whatever it is called: those of
// the issuer whose format it has, and those that it has in these sources.
func (a *account) knownHomes(secret detect.Found, sources []policy.Source) (homes []string) {
	id := a.valueID(secret)
	for _, issued := range a.finder.Issued(secret.Value) {
		if issued.Value == secret.Value {
			homes = append(homes, issued.IssuerHomes...)
		}
	}
	for _, source := range sources {
		source, holds := source.Narrow(func(s policy.Secret) bool { return s.ID == id })
		if !holds {
			continue
		}
		homes = append(homes, source.Secrets[0].Homes...)
		if strings.HasPrefix(source.ID, outputSource) { // the hosts that the person named as they pasted it
			homes = append(homes, slices.DeleteFunc(slices.Clone(source.Named), a.finder.Public)...)
		}
	}
	return homes
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// disown takes back the trust that a file was given on arrival.
func (r *record) disown() {
	r.trusted = maps.Clone(r.trusted)
	for _, claim := range r.onArrival {
		delete(r.trusted, claim)
	}
	r.onArrival = nil
}
