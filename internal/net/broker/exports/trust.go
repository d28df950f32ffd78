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

const (
	folderVariable = "SSL_CERT_DIR"
	javaVariable   = "JAVA_TOOL_OPTIONS"
)

// trust is how the calls that a client starts with one choice of authorities come to trust the broker too.
type trust struct {
	// chosen are the client's assignments to the variables that name authorities, and set those that replace them.
	chosen, set []string
	bundle      string
	terms       *broker.Terms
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
	roots, version := p.personsRoots(chosen)
	t := &trust{chosen: chosen, terms: parts.Broker.Terms(a.UID, roots, p.swaps())}
	files, isKnown := p.planner.bundles.Get(version)
	if !isKnown || !exists(files.Bundle) {
		var err error
		if files, err = t.terms.Files(); err != nil {
			return nil, fmt.Errorf("write the authorities that calls trust: %w", err)
		}
		p.planner.bundles.Add(version, files)
	}
	for _, name := range broker.BundleVariables {
		t.set = append(t.set, name+"="+files.Bundle)
	}
	options := procs.Getenv(chosen, javaVariable)
	t.bundle, t.set = files.Bundle, append(t.set, javaVariable+"="+strings.TrimSpace(options+" -Djavax.net.ssl.trustStore="+files.JavaStore))
	// A keeper loses its role to authorities that an agent chose, and to Java's options if those are.
	if options == procs.Getenv(a.Env, javaVariable) {
		parts.Ledger.Vouch(a.UID, t.set)
	} else {
		parts.Ledger.Vouch(a.UID, t.set[:len(t.set)-1])
	}
	p.trust = t
	return t, nil
}

// personsRoots returns the choice without the files that an agent wrote, by whose word the broker would hand real keys to
// anyone. The version changes with any file in it.
func (p *Plan) personsRoots(chosen []string) (roots []string, version string) {
	uid, files := p.agent.UID, p.files
	version = fmt.Sprint(uid, stamp(files, "/etc/ssl/certs"))
	for _, entry := range chosen {
		name, path, _ := strings.Cut(entry, "=")
		if name == javaVariable || !filepath.IsAbs(path) {
			continue
		}
		// What is in a folder is not looked at, so only the person's own environment can name one.
		if name == folderVariable && slices.Contains(p.agent.Env, entry) || name != folderVariable && !p.planner.parts.Ledger.AgentWrote(uid, path) {
			roots, version = append(roots, entry), version+name+stamp(files, path)
		}
	}
	return roots, version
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
