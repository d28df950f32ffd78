// Package exports decides what an agent's calls get in place of the person's environment: stand-ins for the keys that the
// broker can swap, nothing for other secrets that they do not need, and the variables that make programs trust the broker.
//
//	plan.go       what is settled once for an agent
//	variables.go  what becomes of each exported secret
//	trust.go      the variables that name authorities
//	java.go       the person's own store of those for Java
//	files.go      the copies of files that libraries read unasked
//	call.go       one call's environment
//	advice.go     what the agent is told
//	forecast.go   the same ahead of time, for `vigil check`
//
// Nothing here is trusted by the gate, which goes by the environment that each program really has.
package exports

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"vigil/internal/net/broker"
	"vigil/internal/secrets/codehosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/files"
	"vigil/internal/secrets/keepers"
	"vigil/internal/secrets/ledger"
	"vigil/internal/store"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// Parts are what a Planner works with. The caller owns them.
type Parts struct {
	Broker *broker.Broker
	Store  *store.Store
	Ledger *ledger.Ledger
	Code   *codehosts.Index
	// SecretsIn finds the secrets in a file's content.
	SecretsIn func(uid uint32, path string, data []byte) []detect.Found
	// JavaAuthorities returns the certificates in one of Java's stores.
	JavaAuthorities func(uid uint32, store []byte, password string) ([]string, error)
	// Dir is a folder of its own for the copies, which hold only stand-ins.
	Dir string
}

// Planner makes plans. It is safe for concurrent use.
type Planner struct {
	parts Parts
	// These spare an agent's start the work that an earlier one has done.
	authorities *lru.Cache[string, authorities]
	inSettings  *lru.Cache[string, []string]
	javas       *lru.Cache[string, string]
	parsed      *lru.Cache[string, []detect.Found]
	copies      *lru.Cache[[sha256.Size]byte, fileCopy]
}

// NewPlanner returns a planner.
func NewPlanner(parts Parts) *Planner {
	return &Planner{
		parts: parts, authorities: files.NewCache[string, authorities](), inSettings: files.NewCache[string, []string](),
		javas: files.NewCache[string, string](), parsed: files.NewCache[string, []detect.Found](),
		copies: files.NewCache[[sha256.Size]byte, fileCopy](),
	}
}

// Agent is the surroundings that a plan is made for.
type Agent struct {
	UID   uint32
	Files *userfs.User
	Cwd   string
	// Env is the agent's own, and Exported are the secrets in it and in the user's start-up files.
	Env      []string
	Exported []ledger.Variable
}

// Plan is what one agent's calls get. It holds real values, so do not store or log it. It is safe for concurrent use.
type Plan struct {
	planner *Planner
	agent   Agent
	project policy.Project
	user    *store.User
	files   *userfs.User
	ledger  ledger.Exports

	variables []variable
	// needs are known once the project's code has been read.
	needs func() needs
	// registries are the public ones of the person's package managers.
	registries func() []keepers.PublicRegistry

	mu     sync.Mutex
	copies []fileCopy
	trust  *trust // the latest call's
	told   told
}

// Plan reads what it needs of the user's files. The project's code is read when a call first depends on it, under ctx.
func (pl *Planner) Plan(ctx context.Context, a Agent) *Plan {
	p := pl.newPlan(ctx, a, pl.parts.Store.User(a.UID).Projects().Workplace(a.Cwd).Project)
	go p.registries() // the agent waits for both that and the copies
	for _, v := range a.Exported {
		value := p.valueOf(v)
		p.addVariable(v, value, p.homesOf(value, p.user.Source(v.SourceID).Secrets))
	}
	p.copies = p.makeCopies()
	return p
}

func (pl *Planner) newPlan(ctx context.Context, a Agent, project policy.Project) *Plan {
	p := &Plan{planner: pl, agent: a, project: project, user: pl.parts.Store.User(a.UID), files: a.Files, ledger: pl.parts.Ledger.Exports(a.UID)}
	p.needs = sync.OnceValue(func() needs { return p.readNeeds(ctx) })
	p.registries = sync.OnceValue(func() []keepers.PublicRegistry {
		return pl.parts.Ledger.Keepers().PublicRegistries(a.UID, a.Cwd, a.Env)
	})
	return p
}

// Terms returns what the broker must know of calls that get the agent's own environment.
func (p *Plan) Terms() (*broker.Terms, error) {
	t, err := p.trustFor(p.agent.Env)
	if err != nil {
		return nil, err
	}
	return t.terms, nil
}

// IsStandIn reports whether a variable's value is the stand-in that calls get for it. A nil plan has none.
func (p *Plan) IsStandIn(name, value string) bool {
	return p != nil && slices.ContainsFunc(p.variables, func(v variable) bool { return v.Name == name && v.standIn == value })
}

// swaps lists every secret that a call may get a stand-in for. The caller holds p.mu.
func (p *Plan) swaps() (secrets []broker.Secret) {
	for _, v := range p.variables {
		if v.standIn != "" {
			secrets = append(secrets, v.secret)
		}
	}
	for _, c := range p.copies {
		secrets = slices.Concat(secrets, c.secrets)
	}
	return secrets
}
