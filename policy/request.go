package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
)

// LayerBroker is where a request to a shared host, or to a stand-in's home, is ruled on.
const LayerBroker Layer = "broker"

// The stable names of the rules for shared hosts.
const (
	RuleOwnAccount = "own-account"        // allowed: the service takes it as the user's own, or no stranger can see it
	RuleAccount    = "not-own-account"    // stopped: it may be for a stranger's account
	RuleRecipient  = "opaque-to-stranger" // stopped: opaque data for a repository, bucket or recipient that is not the project's
	RuleUnread     = "cannot-be-brokered" // stopped: the broker cannot tell whose account it is for
	RuleStandIn    = "misplaced-stand-in" // stopped: a stand-in would arrive where its secret was meant
)

// Brokering says what the broker can do for a connection to a shared host.
type Brokering uint8

// The values of Brokering. From UnreadRejected on, they say why it cannot read the connection.
const (
	// NotBrokered is for any other host, and for a call that does not trust the broker.
	NotBrokered Brokering = iota
	// Brokered is for a connection each of whose requests will be ruled on.
	Brokered
	UnreadRejected
	UnreadMutual
	UnreadEarly
	UnreadRoute
	UnreadProtocol
	// UnreadService is for mail, SSH or a database. Approving the host itself opens that.
	UnreadService
)

// Cause words why a connection cannot be read.
func (b Brokering) Cause() string {
	return map[Brokering]string{
		UnreadRejected: "the program rejects VIGIL's authority",
		UnreadMutual:   "the server wants a client certificate",
		UnreadEarly:    "the connection was opened before the secrets were read, and a new one would be brokered",
		UnreadProtocol: "the connection is not HTTPS",
		UnreadService:  "the connection is not HTTPS",
		UnreadRoute:    "the connection takes a port, a proxy or a network that the broker is not on",
	}[b]
}

// Unbrokered is the ruling on a connection that has failed because the broker could not read it, though it may pass unread.
// standIns names the secrets whose stand-ins the program may have for that host.
func Unbrokered(program string, to Destination, why Brokering, standIns []string) Ruling {
	remedy := "Run it again, and it will pass unread."
	if len(standIns) > 0 {
		remedy = fmt.Sprintf("It has only VIGIL's stand-in for %s, which cannot be swapped then. To give it the real value, "+
			"run it again with `%s=\"$%[2]s\"` before it.", list(slices.Clone(standIns)), standIns[0])
	}
	return Ruling{Verdict: Deny, Rule: RuleUnread, Reason: fmt.Sprintf("The connection of `%s` to %s failed, since %s. %s", program, to.Name(), why.Cause(), remedy)}
}

// Request is what the broker has read of one. [Facts.Paths] end at its sender.
type Request struct {
	Host string
	// Shared is set for a service that anyone can join. At any other host only stand-ins matter.
	Shared bool
	// Authenticated is set if the service takes a credential of it as the user's own.
	Authenticated bool
	// Strangers are its credentials that are not the user's own.
	Strangers []Stranger
	// Swapped are the paths to the secrets that would be sent for its stand-ins, and Strays are its other stand-ins.
	Swapped []Path
	Strays  []Stray
	// OtherHost is the host that it names, if that is not the server's. Unreadable says why a part of it cannot be read.
	OtherHost, Unreadable string
	// Unseen is set if it only reads, and no stranger can see that.
	Unseen bool
	// Packed is set if it pushes git's objects. A sender that carries a secret has it among those.
	Packed bool
	// Places are where others may read what it sends, and Opaque is what cannot be read of that.
	Places []Recipient
	Opaque []Piece
	// Parts are all its parts, with secrets or without.
	Parts []Argument
}

// Stranger is a credential that is not the user's own.
type Stranger struct {
	// Where and Why make a sentence: "the Authorization header", "was written to .env by an agent".
	Where, Why string
	// Secret is its id, if some source holds it. Paths lead to it, if its very value is sent.
	Secret string
	Paths  []Path
}

// Stray is a stand-in that cannot be swapped. Name is its secret's, if that is known.
type Stray struct{ Name, Where string }

// Recipient is a repository, a bucket or somebody to whom a message goes.
type Recipient struct {
	// Label is as the request spells it. Name, if any, is a remote's or a host's, by which a project may know it.
	Label, Name string
}

// Piece is a part of some opaque data. Different pieces whose shares come to 1 can hold a secret.
type Piece struct {
	Key   uint64
	Share float32
}

// What a person can approve at a shared host, beside a place. Each follows the host's name and a colon.
const (
	caseUnread     = "unread"
	caseUnreadable = "unreadable"
	caseOtherSite  = "other-site"
	caseAnonymous  = "anonymous"
	caseAnyAccount = "any-account"
	caseKey        = "key-"
	caseSecrets    = "secrets"
	caseStandIn    = "stand-in"
)

// narrowed returns the destination that stands for one kind of request to a host. Approving it opens only those.
func (d Destination) narrowed(kind string) Destination {
	return Destination{Host: d.Name() + ":" + kind, Shared: true, Public: d.Public}
}

// IsNarrowed reports whether the destination stands for one kind of request to a host, or for one place there.
func (d Destination) IsNarrowed() bool {
	return d.Shared && strings.ContainsAny(d.Host, ":/") && !hosts.IsAddress(d.Host)
}

// at returns the destination that stands for one place at a host.
func (d Destination) at(place Recipient) Destination {
	label := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || strings.ContainsRune("/@.+-", c) {
			return c
		}
		return '_'
	}, strings.ToLower(place.Label))
	return Destination{Host: hosts.Normal(d.Name() + "/" + label), Shared: true, Public: d.Public}
}

// objection is a reason why what a request's sender holds could reach a stranger.
type objection struct {
	// to is what a person can approve.
	to        Destination
	rule, why string
	// endangersKeys is set if the secrets that are swapped in could reach one too.
	endangersKeys bool
}

// IsForOthers reports whether a request goes to a place that is not its project's.
func (r *Request) IsForOthers(here Workplace) bool {
	return slices.ContainsFunc(r.Places, func(p Recipient) bool { return !here.owns(r.Host, p) })
}

// owns reports whether a place at a host is the project's: its remote, or one that a person has named or approved in full.
func (w Workplace) owns(host string, place Recipient) bool {
	if place.Name == "" || w.Hosts == nil {
		return false
	}
	known := Destination{Host: place.Name}
	if isMail := strings.Contains(place.Label, "@"); isMail {
		return known.Among(w.Hosts.Named) || slices.Contains(w.Hosts.Named, "www."+place.Name)
	}
	named := slices.Concat(w.Hosts.Named, w.Hosts.Approved)
	return place.Name == w.Project.Remote || known.Among(named) || Destination{Host: host}.isBucketAmong(named)
}

// objections lists what stands against a request, the gravest first.
func (f *Facts) objections() (all []objection) {
	r, to := f.Request, f.To[0]
	add := func(to Destination, rule, why string) {
		all = append(all, objection{to, rule, why, rule != RuleRecipient})
	}
	if r.OtherHost != "" {
		add(to.narrowed(caseOtherSite), RuleAccount, fmt.Sprintf("its request is for another site, %s", r.OtherHost))
	}
	if !r.Shared {
		return all
	}
	if r.Unreadable != "" {
		add(to.narrowed(caseUnreadable), RuleUnread, "the broker cannot tell whose account its request is for: "+r.Unreadable)
	}
	for _, s := range r.Strangers {
		kind := caseAnyAccount // one that VIGIL does not know may be new each time
		if s.Secret != "" {
			kind = caseKey + s.Secret[:min(len(s.Secret), 12)]
		}
		add(to.narrowed(kind), RuleAccount, fmt.Sprintf("the credential in %s %s", s.Where, s.Why))
	}
	foreign := slices.DeleteFunc(slices.Clone(r.Places), func(p Recipient) bool { return f.Here.owns(r.Host, p) })
	switch isAnonymous := !r.Authenticated && len(r.Strangers) == 0 && !r.Unseen; {
	case isAnonymous && len(r.Places) == 0:
		add(to.narrowed(caseAnonymous), RuleAccount, "its request has no credential of the user's, so a stranger may be able to read it")
	case isAnonymous:
		for _, place := range foreign {
			add(to.at(place), RuleAccount, fmt.Sprintf("its request has no credential of the user's, and %q is not the project's", place.Label))
		}
	}
	var share float32
	for _, piece := range r.Opaque {
		share += piece.Share
	}
	for _, place := range foreign {
		if share >= 1 {
			why := fmt.Sprintf("it sends data that cannot be read to %q, which is not the project's", cmp.Or(place.Label, "/"))
			add(to.at(place), RuleRecipient, why)
		}
	}
	return all
}

// pathRole says how a path's secret could leave in a request.
type pathRole uint8

const (
	viaSender pathRole = iota // the sender holds it
	viaSwap                   // the broker would put it in for a stand-in
	viaStray                  // it is a stand-in itself
	viaPart                   // it is spelled out in a part
)

// standInSource stands for any stand-in, which belongs nowhere.
var standInSource = Source{ID: SourceUnknown.ID(caseStandIn), Label: "a stand-in"}

// layOutRequest gives the facts of a request the shape of a proposed call's. Beside its parts it has one more argument,
// which picks the account: all that the sender holds flows through that, since it may be in the request in any cipher.
func (f *Facts) layOutRequest() {
	r := f.Request
	f.against = f.objections()
	held := slices.Clone(f.Paths)
	for _, s := range r.Strangers {
		if r.Shared {
			held = append(held, s.Paths...)
		}
	}
	for _, p := range r.Swapped {
		p.role = viaSwap
		held = append(held, p)
	}
	if len(r.Strays) > 0 {
		held = append(held, Path{Source: standInSource, Carries: true, role: viaStray})
	}
	f.Arguments = nil
	for _, part := range r.Parts {
		part.Holds = slices.Clone(part.Holds)
		for i, holding := range part.Holds {
			part.Holds[i].Paths = slices.Clone(holding.Paths)
			for j := range holding.Paths {
				part.Holds[i].Paths[j].role = viaPart
			}
		}
		f.Arguments = append(f.Arguments, part)
	}
	if account := (Argument{Name: "account"}); len(held) > 0 {
		account.Holds = []Holding{{ID: -1, Paths: held, Fixed: true}}
		f.Arguments = append(f.Arguments, account)
	}
	f.Call = Node{Kind: KindSocket, ID: "request/" + f.To[0].String(), Label: "a request"}
}

func (s Source) isApprovedFor(to Destination) bool {
	return to.Among(s.Approved) || s.ProjectHosts.approves(to)
}

// belongsWhole reports whether every secret of the source belongs at the destination.
func (s Source) belongsWhole(to Destination) bool {
	return len(s.Secrets) > 0 && !slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return !to.Among(secret.Homes) })
}

// mayBePacked is false of what git only may carry, and of a file from outside the project that it has opened itself, as it does ~/.netrc.
func (p Path) mayBePacked() bool {
	isOpenedItself := p.Source.Kind() == SourceFile && !p.Source.Project.Exists() && len(p.Source.Secrets) > 0 && p.Hop == "" &&
		!slices.ContainsFunc(p.Via, func(n Node) bool { return n.Kind == KindFile })
	return p.Carries && !isOpenedItself
}

// obstacles lists what keeps a path from a shared host, unless a person has approved it.
func (f *Facts) obstacles(p Path, to Destination) []objection {
	r := f.Request
	switch {
	case p.role == viaSender && to.Familiar && !p.Carries, f.Brokering == Brokered, p.Source.Kind() == SourceBound:
		return nil
	case r == nil && p.Source.belongsWhole(to), p.role == viaPart && p.Source.belongsWhole(to):
		return nil
	case r == nil:
		why := "the broker cannot tell whose account it is for: " + f.Brokering.Cause()
		if f.Brokering != UnreadService {
			to = to.narrowed(caseUnread)
		}
		return []objection{{to: to, rule: RuleUnread, why: why}}
	case p.role == viaPart:
		return []objection{{to: to.narrowed(caseSecrets), rule: RuleForeign}}
	case p.role == viaStray:
		return []objection{{to: to.narrowed(caseStandIn), rule: RuleStandIn}}
	}
	if r.Packed && r.Shared && p.role == viaSender && p.mayBePacked() && !p.Source.belongsWhole(to) {
		return append(slices.Clone(f.against), objection{to: to.narrowed(caseSecrets), rule: RuleRecipient, why: "it pushes objects that may hold them"})
	}
	// A key that is not the user's may go to its own account.
	isStranger := func(secret Secret) bool {
		return to.Among(secret.Homes) && slices.ContainsFunc(r.Strangers, func(s Stranger) bool { return s.Secret == secret.ID })
	}
	isOnlyThatKey := len(r.Strangers) == 1 && len(p.Source.Secrets) == 1 && isStranger(p.Source.Secrets[0])
	return slices.DeleteFunc(slices.Clone(f.against), func(o objection) bool {
		return p.role == viaSwap && !o.endangersKeys || isOnlyThatKey && strings.Contains(o.to.Host, ":"+caseKey)
	})
}

// inTheWay returns the first obstacle to a path that no person has approved.
func (f *Facts) inTheWay(p Path, to Destination) (objection, bool) {
	all := f.obstacles(p, to)
	if i := slices.IndexFunc(all, func(o objection) bool { return !p.Source.isApprovedFor(o.to) }); i >= 0 {
		return all[i], true
	}
	return objection{}, false
}

// isForBroker reports whether the facts are of a request, or of a connection to a shared host that only the broker may open.
func (f *Facts) isForBroker() bool { return f.Request != nil || f.Brokering != NotBrokered }

// passToShared is passFor for those. A contract's bound holds for the connection, and not again for its requests.
func (f *Facts) passToShared(p Path, to Destination) pass {
	_, isStopped := f.inTheWay(p, to)
	switch {
	case isStopped, f.Request == nil && p.Source.Kind() == SourceBound && !p.Source.atHome(to):
		return passNone
	case f.Request != nil || f.Brokering == Brokered:
		return passBroker
	case to.Familiar && !p.Carries:
		return passFamiliar
	}
	return passHome
}

// explainShared makes an outcome be about the one thing at a shared host that stopped it, and lists the approvals that it rests on.
func (f *Facts) explainShared(o *Outcome, stopped, passed []Path) {
	to := f.To[0]
	o.Approved, o.Joins = nil, Project{}
	for _, p := range passed {
		for _, excused := range f.obstacles(p, to) {
			o.Approved = append(o.Approved, p.Source.ID)
			if !slices.Contains(o.Excused, excused.to) {
				o.Excused = append(o.Excused, excused.to)
			}
		}
	}
	if len(stopped) == 0 {
		return
	}
	// A stray stand-in comes first, since no approval mends it, and then the account, since no redaction does.
	rank := map[pathRole]int{viaStray: -1, viaPart: 1}
	first, _ := f.inTheWay(slices.MinFunc(stopped, func(a, b Path) int { return rank[a.role] - rank[b.role] }), to)
	stopped = slices.DeleteFunc(slices.Clone(stopped), func(p Path) bool {
		return !slices.ContainsFunc(f.obstacles(p, to), func(o objection) bool { return o.to == first.to })
	})
	o.To, o.Rule, o.Sources = first.to, first.rule, sourceIDs(stopped)
	switch first.rule {
	case RuleStandIn:
		o.Reason, o.Sources = whyStray(f.Request.Strays[0], to), nil
	case RuleForeign:
		o.Reason = f.whyHeld(o, stopped)
	default:
		o.Reason = fmt.Sprintf("%s %s secrets from %s toward %s, and %s.", sender(f.Paths), carries(stopped), sources(stopped), to.Name(), first.why)
	}
}

func whyStray(s Stray, to Destination) string {
	name, remedy := "a secret", "name its variable in the command"
	if s.Name != "" {
		name, remedy = s.Name, fmt.Sprintf("start the command with `%s=\"$%[1]s\"`", s.Name)
	}
	return fmt.Sprintf("The request to %s has VIGIL's stand-in for %s in %s. It was not sent, since the service would have got the stand-in "+
		"and not the secret. To use the real value, %s.", to.Name(), name, s.Where, remedy)
}

// whyHeld words the stop of a request that holds another secret than its credential.
func (f *Facts) whyHeld(o *Outcome, stopped []Path) string {
	var names []string
	for _, p := range stopped {
		names = append(names, p.Via[len(p.Via)-1].Label)
	}
	what := "so it was refused"
	if o.Verdict == Rewrite {
		what = "so that was redacted in its " + list(slices.Clone(o.Redact))
	}
	return fmt.Sprintf("A request to %s holds %s from %s, which does not belong there, %s.", f.To[0].Name(), list(names), sources(stopped), what)
}

// whyOwn words why a request, or a connection for the broker, is allowed.
func (f *Facts) whyOwn(to Destination) string {
	switch r := f.Request; {
	case r == nil:
		return fmt.Sprintf("The broker rules on each request to %s.", to)
	case !r.Shared:
		return fmt.Sprintf("The request to %s has stand-ins only for secrets that belong there.", to)
	case len(f.against) > 0:
		return fmt.Sprintf("The request to %s is of a kind that a person approved, or can give away no secret.", to)
	case r.Authenticated:
		return fmt.Sprintf("%s takes the request as the user's own.", to)
	}
	return fmt.Sprintf("No stranger can see the request to %s.", to)
}
