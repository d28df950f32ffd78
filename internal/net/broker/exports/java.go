package exports

import (
	"cmp"
	"path/filepath"
	"strings"

	"vigil/internal/support/procs"
)

const (
	javaVariable = "JAVA_TOOL_OPTIONS"
	storeOption  = "-Djavax.net.ssl.trustStore"
	// usualPassword is that of the store that comes with Java.
	usualPassword = "changeit"
	maxJavaStore  = 4 << 20
)

// javaStore is the file of authorities that the person's Java trusts.
type javaStore struct {
	path, password string
	// isChosen is set if their options name it.
	isChosen bool
}

// javaStoreFor returns the store that these options name, or else that of the Java which the agent would start.
func (p *Plan) javaStoreFor(options string) javaStore {
	s := javaStore{password: usualPassword}
	for option := range strings.FieldsSeq(options) {
		switch name, value, _ := strings.Cut(option, "="); name {
		case storeOption:
			s.path, s.isChosen = strings.Trim(value, `"'`), true
		case storeOption + "Password":
			s.password = strings.Trim(value, `"'`)
		}
	}
	if home := p.javaHome(); !s.isChosen && home != "" {
		s.path = filepath.Join(home, "lib/security/cacerts")
	}
	return s
}

func (p *Plan) javaHome() string {
	home, search := procs.Getenv(p.agent.Env, "JAVA_HOME"), procs.Getenv(p.agent.Env, "PATH")
	key := p.files.Home + "\x00" + search
	found, isKnown := p.planner.javas.Get(key)
	if home != "" || isKnown {
		return cmp.Or(home, found)
	}
	for _, dir := range filepath.SplitList(search) {
		if program, _, err := p.files.Stat(filepath.Join(dir, "java")); err == nil {
			found = filepath.Dir(filepath.Dir(program))
			break
		}
	}
	p.planner.javas.Add(key, found)
	return found
}

// authoritiesIn returns a store's certificates, and false if it cannot be read.
func (p *Plan) authoritiesIn(s javaStore) ([]string, bool) {
	data, err := p.files.ReadFile(s.path, maxJavaStore)
	if err != nil || p.planner.parts.Ledger.AgentWrote(p.agent.UID, s.path) {
		return nil, false
	}
	certificates, err := p.planner.parts.JavaAuthorities(p.agent.UID, data, s.password)
	return certificates, err == nil
}
