package broker

import (
	"cmp"
	"slices"

	"vigil/graph"
	"vigil/internal/net/broker/relay"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/opaque"
	"vigil/policy"
)

// review works out whose a request's credentials are, and has the engine rule on it.
type review struct {
	*worker
	conn    connection
	request *relay.Request
	site    detect.Site
	service detect.Service

	facts  policy.Request
	ruling relay.Ruling
	// held lists the ids of the secrets in its parts, by the IDs of their holdings.
	held []string
	// presented are the ids of its credentials.
	presented []string
}

func (w *worker) review(c connection, request *relay.Request) *review {
	r := &review{worker: w, conn: c, request: request, site: c.Terms.site(c.name)}
	if request.Service >= 0 && request.Service < len(r.site.Services) {
		r.service = r.site.Services[request.Service]
	}
	r.facts = policy.Request{
		Host: c.name, Shared: isShared(r.site), OtherHost: request.OtherHost, Unreadable: request.Unreadable, Unseen: request.Unseen,
		Packed: request.Packed,
	}
	return r
}

func (r *review) rule() relay.Ruling {
	for _, c := range r.request.Credentials {
		if c.Signature != nil {
			r.signature(c)
		} else {
			r.credential(c)
		}
	}
	for _, stray := range r.request.Strays {
		r.misplaced(stray.StandIn, "the "+stray.Where+", where the service does not authenticate")
	}
	for _, place := range r.request.Places {
		r.facts.Places = append(r.facts.Places, policy.Recipient(place))
	}
	for _, piece := range r.request.Opaque {
		r.facts.Opaque = append(r.facts.Opaque, policy.Piece{Key: piece.Key, Share: piece.Weight / opaque.Enough})
	}
	for i, part := range r.request.Parts {
		r.part(relay.PartNames[i], part)
	}
	verdict := r.gate.Rule(r.conn.life, r.conn.Steered, r.facts)
	if verdict.Refusal != "" {
		return relay.Ruling{Refusal: verdict.Refusal}
	}
	for _, holding := range verdict.Redactions {
		r.ruling.Redact = append(r.ruling.Redact, r.held[holding])
	}
	r.ruling.Authenticated = r.facts.Authenticated || len(r.facts.Strangers) > 0
	r.ruling.Own = len(r.facts.Strangers) == 0 && r.facts.Authenticated || verdict.Approved
	return r.ruling
}

// pathsOf returns the paths to a value, of which there is always one.
func (w *worker) pathsOf(value string) []policy.Path {
	if paths := w.user.PathsOf(w.user.Index().ID(value)); len(paths) > 0 {
		return paths
	}
	return []policy.Path{{Source: policy.Source{ID: policy.SourceUnknown.ID("exported"), Label: "an exported key"}, Carries: true}}
}

// credential notes whose one credential is.
func (r *review) credential(c relay.Credential) {
	if secret, isStandIn := r.conn.Terms.secrets[c.Value]; isStandIn || lex.HasStandIn(c.Value) {
		switch {
		case !isStandIn:
			r.misplaced("", c.Where+", and not one that this call was given whole")
		case !isHome(secret.Homes, r.conn.name, r.site):
			r.misplaced(c.Value, c.Where+", and this host is not its secret's home")
		case !c.Swappable:
			r.misplaced(c.Value, c.Where+", where the broker swaps none")
		default:
			r.swap(c, secret)
		}
		return
	}
	id := r.user.Index().ID(c.Value)
	r.presented = append(r.presented, id)
	if r.broker.proofs.wasIssued(r.uid, issuerAt(r.conn.name, r.site), id) {
		r.facts.Authenticated = r.facts.Authenticated || c.Counts
	} else if key, isSigned := r.signerOfJWT(c.Value); isSigned {
		// Elsewhere a stranger can register the public half of any key of the user's.
		r.known(c, key, r.service.MakesKeys)
	} else {
		r.known(c, id, false)
	}
}

func (r *review) swap(c relay.Credential, secret Secret) {
	if r.ruling.Swaps == nil {
		r.ruling.Swaps = map[string]string{}
	}
	r.ruling.Swaps[c.Value] = secret.Value
	r.swapped(c, secret.Value)
}

// swapped notes that a secret is sent for its stand-in. If an agent wrote it, it is no more the user's for that.
func (r *review) swapped(c relay.Credential, value string) {
	r.facts.Swapped = append(r.facts.Swapped, r.pathsOf(value)...)
	r.known(c, r.user.Index().ID(value), true)
}

// known notes whose a credential is by the sources that hold it. If it is proven, its homes do not matter.
func (r *review) known(c relay.Credential, id string, proven bool) {
	paths := r.user.PathsOf(id)
	doubt := r.doubtOf(id, paths, proven)
	switch {
	case doubt == "":
		r.facts.Authenticated = r.facts.Authenticated || c.Counts
	case len(paths) > 0:
		stranger := policy.Stranger{Where: c.Where, Why: doubt, Secret: id}
		if !proven {
			stranger.Paths = paths
		}
		r.facts.Strangers = append(r.facts.Strangers, stranger)
	case c.Suspect:
		r.facts.Strangers = append(r.facts.Strangers, policy.Stranger{Where: c.Where, Why: doubt})
	}
}

// doubtOf says why the secret with these paths is not the user's own credential here, or returns "".
func (r *review) doubtOf(id string, paths []policy.Path, proven bool) string {
	doubt := "is none of the user's"
	isOwn := false
	for _, path := range paths {
		for _, source := range append([]policy.Source{path.Source}, path.Also...) {
			i := slices.IndexFunc(source.Secrets, func(s policy.Secret) bool { return s.ID == id })
			switch tracking := r.user.Placement(source.ID).Tracking; {
			case i < 0:
			case source.Kind() == policy.SourceOutput:
				doubt = "is in no file or variable of the user's"
			case tracking == graph.Tracked || tracking == graph.MaybeTracked && source.Project.Exists():
				return "is in " + source.Label + ", which came with the repository and so may be a stranger's"
			case source.Secrets[i].ByAgent:
				doubt = "was written to " + source.Label + " by an agent"
			case !proven && !r.belongs(source.Secrets[i], source):
				doubt = "is " + source.Secrets[i].Name + " of " + source.Label + ", which is not for this service"
			default:
				isOwn = true
			}
		}
	}
	if isOwn {
		return ""
	}
	return doubt
}

// belongs reports whether a secret is a credential for this host. One with no homes may be, for a service that its project uses.
func (r *review) belongs(secret policy.Secret, source policy.Source) bool {
	if len(secret.Homes) > 0 {
		return isHome(secret.Homes, r.conn.name, r.site)
	}
	to := policy.Destination{Host: r.conn.name, Shared: true}
	return r.site.Issuer != "" && (to.Among(source.Named) || to.Among(source.Approved) || source.ProjectHosts.Admits(to))
}

// misplaced notes a stand-in that cannot be swapped.
func (r *review) misplaced(standIn, where string) {
	stray := policy.Stray{Where: where}
	if secret, ok := r.conn.Terms.secrets[standIn]; ok {
		if source := r.pathsOf(secret.Value)[0].Source; len(source.Secrets) > 0 {
			stray.Name = source.Secrets[0].Name
		}
	}
	r.facts.Strays = append(r.facts.Strays, stray)
}

// part notes the secrets in one part of the request.
func (r *review) part(name string, part relay.Part) {
	argument := policy.Argument{Name: name}
	for _, id := range part.Secrets {
		paths := r.user.PathsOf(id)
		if len(paths) == 0 || slices.Contains(r.presented, id) { // a credential is ruled on as that
			continue
		}
		// Where the tables do not say how a service authenticates, the user's key for it may be anywhere.
		if len(r.service.Auth) == 0 && r.doubtOf(id, paths, false) == "" && len(paths[0].Source.Secrets[0].Homes) > 0 {
			r.facts.Authenticated = true
		}
		for i, path := range paths {
			label := "a secret"
			if len(path.Source.Secrets) == 1 {
				label = cmp.Or(path.Source.Secrets[0].Name, label)
			}
			paths[i].Via = []policy.Node{{Kind: policy.KindValue, ID: id, Label: label}}
		}
		argument.Holds = append(argument.Holds, policy.Holding{ID: len(r.held), Paths: paths, Fixed: part.Fixed})
		r.held = append(r.held, id)
	}
	r.facts.Parts = append(r.facts.Parts, argument)
}
