package ledger

import (
	"fmt"
	"slices"
	"strings"

	"vigil/internal/secrets/sources"
	"vigil/internal/secrets/toolconfig"
	"vigil/internal/support/lazy"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
)

// bundleSetting matches the keys by which git, pip, cargo, aws and gcloud are given a file of authorities.
var bundleSetting = lazy.Regexp(`cainfo$|^(global|install)\.cert$|ca_bundle$|custom_ca_certs_file$`)

// Exports is what the environment of one user's calls depends on.
type Exports struct{ account *account }

// Exports returns that of a user.
func (l *Ledger) Exports(uid uint32) Exports { return Exports{l.account(uid)} }

// Vouch notes that the daemon itself gives calls these assignments, which then count as the person's.
func (x Exports) Vouch(assignments []string) {
	x.account.variables.AddExported(assignments)
}

// VariablesInSettings returns those that the person's settings have a keeper expand in a work tree, as ${NPM_TOKEN} in .npmrc.
func (x Exports) VariablesInSettings(workTree string) (names []string) {
	a := x.account
	own := slices.DeleteFunc(a.configs(), func(e *sources.Entry) bool { return !userfs.Within(workTree, e.Path()) })
	for _, setting := range a.personsSettings(append(own, a.generalConfigs()...)) {
		names = append(names, toolconfig.Expanded(setting.Value)...)
	}
	return names
}

// BundlesInSettings returns the files of authorities that the person has given a keeper for all their projects.
// A project's own settings do not count, since they may be a stranger's.
func (x Exports) BundlesInSettings() (paths []string) {
	a := x.account
	for _, setting := range a.personsSettings(a.generalConfigs()) {
		if bundleSetting().MatchString(setting.Key) {
			paths = append(paths, shell.Resolve(setting.Value, "/", a.profile.HomeDir()))
		}
	}
	return paths
}

// SettingsVersion changes whenever BundlesInSettings may have. It does no I/O.
func (x Exports) SettingsVersion() string {
	var versions []string
	for _, e := range x.account.generalConfigs() {
		versions = append(versions, fmt.Sprint(e.Path(), "@", e.Ctime()))
	}
	slices.Sort(versions)
	return fmt.Sprint(x.account.uid, versions)
}

func (a *account) configs() []*sources.Entry {
	return slices.DeleteFunc(a.sources.Placed(), func(e *sources.Entry) bool { return !e.IsConfig() })
}

func (a *account) generalConfigs() []*sources.Entry {
	hidden := a.profile.HomeDir() + "/."
	return slices.DeleteFunc(a.configs(), func(e *sources.Entry) bool {
		return !strings.HasPrefix(e.Path(), hidden) && !strings.HasPrefix(e.Path(), "/etc/") || strings.Contains(e.Path(), "/.git/")
	})
}

func (a *account) personsSettings(configs []*sources.Entry) (all []toolconfig.Setting) {
	for _, e := range configs {
		all = append(all, a.sources.Settings(e.Path(), e.Format())...)
	}
	return slices.DeleteFunc(all, func(s toolconfig.Setting) bool { return s.Agent })
}
