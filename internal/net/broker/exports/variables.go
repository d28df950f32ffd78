package exports

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"vigil/graph"
	"vigil/internal/net/broker"
	"vigil/internal/net/hosts"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/ledger"
	"vigil/internal/secrets/standin"
	"vigil/internal/support/lazy"
	"vigil/internal/support/procs"
	"vigil/policy"
)

// codeWait is how long an agent's first call waits for the project's code to be read. After that nothing is withheld.
const codeWait = 10 * time.Second

// toolSetting matches the settings of proxies, runtimes and package managers. Without one, a tool would quietly use the public registry.
var toolSetting = lazy.Regexp(`(?i)_(proxy|opts|options)$|^go(proxy|auth|sumdb)$|` +
	`^(npm_config|yarn|pip|pipenv|uv|poetry|pdm|conda|cargo|bundle|composer|org_gradle_project|maven|nuget)_`)

// Fate is what calls get of an exported secret, unless their command expands it.
type Fate string

// The fates.
const (
	StoodIn  Fate = "stand-in"
	Withheld Fate = "withheld"
	// Passed is the real value, which their programs may carry.
	Passed Fate = "passed"
	// Exposing is the real value of a name that only an agent has set in the project's sources. A program that has it carries it.
	Exposing Fate = "exposing"
)

// variable is one value of an exported secret. A start-up file may give a name another than the agent has.
type variable struct {
	ledger.Variable
	// secret has the whole value, which is empty if a start-up file only holds a part of it.
	secret broker.Secret
	// standIn is set if the broker can swap it.
	standIn string
}

// addVariable plans for an exported secret. homes are set if all of the value is one.
func (p *Plan) addVariable(exported ledger.Variable, value string, homes []string) {
	if !syntax.ValidName(exported.Name) || toolSetting().MatchString(exported.Name) {
		return
	}
	v := variable{Variable: exported, secret: broker.Secret{Value: value}}
	homes = p.planner.parts.Broker.HomesOf(detect.Found{Name: v.Name, Value: value, Homes: homes})
	if ports, isSecure := portsOf(homes, p.agent.Env); len(homes) > 0 && isSecure {
		v.secret.Homes, v.secret.Ports, v.standIn = homes, ports, standin.Of(p.user.Index(), value)
	}
	p.variables = append(p.variables, v)
}

// valueOf returns a variable's value. Of one that only a start-up file has, that is known if it is one secret with nothing around it.
func (p *Plan) valueOf(v ledger.Variable) string {
	if policy.ParseSourceID(v.SourceID).Kind != policy.SourceFile {
		return procs.Getenv(p.agent.Env, v.Name)
	}
	text, found := p.read(v.SourceID)
	found = slices.DeleteFunc(slices.Clone(found), func(secret detect.Found) bool { return secret.Name != v.Name })
	isWhole := func(quote string) bool {
		_, rest, ok := strings.Cut(text, v.Name+"="+quote+found[0].Value+quote)
		return ok && (rest == "" || strings.ContainsAny(rest[:1], " \t\r\n;"))
	}
	if len(found) == 1 && slices.ContainsFunc([]string{"", `"`, "'"}, isWhole) {
		return found[0].Value
	}
	return ""
}

// homesOf returns those that a value has as one of a source's secrets. No agent has chosen them.
func (p *Plan) homesOf(value string, secrets []policy.Secret) []string {
	id := p.user.Index().ID(value)
	if i := slices.IndexFunc(secrets, func(s policy.Secret) bool { return s.ID == id }); i >= 0 {
		return secrets[i].Homes
	}
	return nil
}

// portsOf returns the ports that the URLs of an environment give to these hosts, and whether all of them are for HTTPS.
func portsOf(homes, env []string) (ports []uint16, isSecure bool) {
	for _, entry := range env {
		_, value, _ := strings.Cut(entry, "=")
		if len(homes) == 0 || !strings.Contains(value, "://") {
			continue
		}
		u, err := url.Parse(value)
		if err != nil || !slices.ContainsFunc(homes, func(home string) bool { return hosts.Match(home, hosts.Normal(u.Hostname())) }) {
			continue
		}
		if u.Scheme != "https" && u.Scheme != "wss" {
			return nil, false
		}
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err == nil {
			ports = append(ports, uint16(port))
		}
	}
	return ports, true
}

// needs are the names that a project has a use for.
type needs struct {
	// named are those in the person's own code, sources and tools' settings.
	named map[string]bool
	// set are those that one of the project's sources sets, and mentioned those in its code, whoever wrote either.
	set, mentioned map[string]bool
	// unknown is set if the code could not be read.
	unknown bool
}

func (p *Plan) readNeeds(ctx context.Context) needs {
	n := needs{named: map[string]bool{}, set: map[string]bool{}, mentioned: map[string]bool{}}
	parts, a := p.planner.parts, p.agent
	_, workTree := parts.Ledger.Project(a.UID, a.Cwd)
	for _, name := range p.ledger.VariablesInSettings(workTree) {
		n.named[name] = true
	}
	if !p.project.Exists() {
		return n
	}
	for _, source := range p.user.Sources() {
		if source.Kind() == policy.SourceFile && source.Project.Is(p.project) {
			for _, secret := range source.Secrets {
				n.set[secret.Name] = true
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, codeWait)
	defer cancel()
	listing, err := parts.Code.List(ctx, a.UID, a.Cwd)
	n.unknown = err != nil
	for _, v := range listing.Variables {
		n.mentioned[v.Name] = true
		n.named[v.Name] = n.named[v.Name] || v.ByPerson
		n.set[v.Name] = n.set[v.Name] || v.InEnvFile
	}
	return n
}

// fateOf follows the person's approvals as they change.
func (p *Plan) fateOf(v variable) Fate {
	isProjects := p.project.Exists() && p.user.Projects().Includes(p.project, v.SourceID)
	if v.standIn != "" && (!isProjects || !p.isJoined(v)) {
		return StoodIn
	} else if isProjects {
		return Passed
	}
	switch n := p.needs(); {
	case n.named[v.Name] || n.unknown:
		return Passed
	case n.set[v.Name]: // a program would fall back on the source's value, which may be for another database
		return Exposing
	}
	return Withheld
}

// isJoined reports whether the person has joined a secret to the project, and so asked that its programs have it.
func (p *Plan) isJoined(v variable) bool {
	return slices.ContainsFunc(p.planner.parts.Store.Approvals(p.agent.UID), func(a graph.Approval) bool {
		return a.UID == p.agent.UID && a.Joins && a.Project.Is(p.project) && slices.Contains(a.Sources, v.SourceID)
	})
}

// fates returns what becomes of each exported secret, by its name.
func (p *Plan) fates() map[string]Fate {
	fates := map[string]Fate{}
	for _, exported := range p.agent.Exported {
		fates[exported.Name] = Passed
	}
	for _, v := range slices.Backward(p.variables) { // the agent's own value counts
		fates[v.Name] = p.fateOf(v)
	}
	return fates
}

// Withheld returns the names that calls lack, in order.
func (p *Plan) Withheld() (names []string) {
	for name, fate := range p.fates() {
		if fate == Withheld {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
