package exports

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/net/broker"
	"vigil/internal/support/procs"
	"vigil/internal/support/userfs"
)

const folderVariable = "SSL_CERT_DIR"

// trust is how the calls that a client starts with one choice of authorities come to trust the broker too.
type trust struct {
	// chosen are the client's assignments to the variables that name authorities, and set those that replace them.
	chosen, set []string
	bundle      string
	terms       *broker.Terms
}

// authorities are all that a person's programs trust, and the files that add the broker to them.
type authorities struct {
	own   broker.Authorities
	files broker.Files
	// leavesJava is set if their own store cannot be read, and so must not be replaced.
	leavesJava bool
}

func choiceIn(env []string) (chosen []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if value != "" && (name == folderVariable || name == javaVariable || slices.Contains(broker.BundleVariables, name)) {
			chosen = append(chosen, entry)
		}
	}
	slices.Sort(chosen)
	return chosen
}

// trustFor goes by a call's own environment, since a client's settings can add the person's authorities to it.
func (p *Plan) trustFor(env []string) (*trust, error) {
	chosen := choiceIn(env)
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.trust; t != nil && slices.Equal(t.chosen, chosen) && exists(t.bundle) {
		return t, nil
	}
	parts, a := p.planner.parts, p.agent
	trusted, err := p.authoritiesFor(chosen)
	if err != nil {
		return nil, fmt.Errorf("write the authorities that calls trust: %w", err)
	}
	t := &trust{chosen: chosen, bundle: trusted.files.Bundle, terms: parts.Broker.Terms(a.UID, a.Env, p.swaps()).Trusting(trusted.own)}
	for _, registry := range p.registries() {
		t.terms.AddRegistry(registry.Host, registry.Lookups)
	}
	for _, name := range broker.BundleVariables {
		t.set = append(t.set, name+"="+t.bundle)
	}
	// A keeper loses its role to authorities that an agent chose, and to Java's options if those are not the person's.
	p.ledger.Vouch(t.set)
	if options := procs.Getenv(chosen, javaVariable); !trusted.leavesJava {
		java := javaVariable + "=" + strings.TrimSpace(options+" "+storeOption+"="+trusted.files.JavaStore)
		if t.set = append(t.set, java); options == procs.Getenv(a.Env, javaVariable) {
			p.ledger.Vouch([]string{java})
		}
	}
	p.trust = t
	return t, nil
}

// authoritiesFor reads the person's, unless none of their files has changed since an earlier agent's start.
func (p *Plan) authoritiesFor(chosen []string) (trusted authorities, err error) {
	parts, uid := p.planner.parts, p.agent.UID
	java, bundles := p.javaStoreFor(procs.Getenv(chosen, javaVariable)), p.bundlesInSettings()
	paths := slices.Concat([]string{"/etc/ssl/certs", java.path}, bundles)
	// What is in a folder is not looked at, so only the person's own environment can name one.
	chosen = slices.DeleteFunc(slices.Clone(chosen), func(entry string) bool {
		name, path, _ := strings.Cut(entry, "=")
		if name != javaVariable {
			paths = append(paths, path)
		}
		return name == folderVariable && !slices.Contains(p.agent.Env, entry)
	})
	version := fmt.Sprint(uid, chosen)
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		version += stamp(p.files, path)
	}
	if known, ok := p.planner.authorities.Get(version); ok && exists(known.files.Bundle) {
		return known, nil
	}

	// By the word of a file that an agent wrote, the broker would hand real keys to anyone.
	isUnfit := func(path string) bool { return !filepath.IsAbs(path) || parts.Ledger.AgentWrote(uid, path) }
	trusted.own.Bundles = slices.DeleteFunc(bundles, isUnfit)
	for _, entry := range chosen {
		if name, path, _ := strings.Cut(entry, "="); name == folderVariable || name != javaVariable && !isUnfit(path) {
			trusted.own.Env = append(trusted.own.Env, entry)
		}
	}
	var isRead bool
	trusted.own.Certificates, isRead = p.authoritiesIn(java)
	trusted.leavesJava = java.isChosen && !isRead
	if trusted.files, err = parts.Broker.Terms(uid, nil, nil).Trusting(trusted.own).Files(); err == nil {
		p.planner.authorities.Add(version, trusted)
	}
	return trusted, err
}

// bundlesInSettings returns those that the person has given single tools, which the variables would override.
func (p *Plan) bundlesInSettings() []string {
	version := p.ledger.SettingsVersion()
	paths, isKnown := p.planner.inSettings.Get(version)
	if !isKnown {
		paths = p.ledger.BundlesInSettings()
		p.planner.inSettings.Add(version, paths)
	}
	return slices.Clone(paths)
}

// stamp tells the versions of a file apart.
func stamp(files *userfs.User, path string) string {
	_, info, _ := files.Stat(path) // one that is not there has a version too
	return fmt.Sprint(path, "@", info.Ctime, "\x00")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
