package ledger

import (
	"regexp"
	"slices"

	"vigil/internal/secrets/sources"
)

// Vouch notes that the daemon itself gives calls these assignments, which then count as the person's.
func (l *Ledger) Vouch(uid uint32, assignments []string) {
	l.account(uid).variables.AddExported(assignments)
}

var expansion = regexp.MustCompile(`\$\{?(?:env\.)?([A-Za-z_]\w*)`)

// VariablesInSettings returns those that the person's own settings have a keeper expand, as ${NPM_TOKEN} in .npmrc.
func (l *Ledger) VariablesInSettings(uid uint32) (names []string) {
	set := l.account(uid).sources
	for _, e := range slices.DeleteFunc(set.Placed(), func(e *sources.Entry) bool { return !e.IsConfig() }) {
		for _, setting := range set.Settings(e.Path(), e.Format()) {
			for _, match := range expansion.FindAllStringSubmatch(setting.Value, -1) {
				if !setting.Agent {
					names = append(names, match[1])
				}
			}
		}
	}
	return names
}
