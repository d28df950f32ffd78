package keepers

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/secrets/toolconfig"
)

// Familiar reports whether host is a registry or a remote of the user's, and
// the process its keeper. The first miss may take seconds: the tool's files are searched for
// its default registry, and the registries are asked where their downloads are.
func (role Role) Familiar(host string) bool {
	if !role.Keeper {
		return false
	}
	host = hosts.Normal(host)
	if slices.Contains(role.hosts, host) || role.master != nil && role.master.Familiar(host) {
		return true
	}
	if role.run == nil {
		return false
	}
	registries := role.registries()
	return slices.ContainsFunc(registries, func(u string) bool { return hostOf(u) == host }) ||
		slices.ContainsFunc(registries, func(u string) bool { return slices.Contains(role.downloads(u), host) })
}

// configured returns the hosts that a person set the tool up for.
func (role Role) configured(ctx context.Context) []string {
	r := role.run
	var hosts []string
	for _, host := range r.tool.Familiar {
		hosts = append(hosts, strings.ToLower(host))
	}
	for _, s := range role.settings {
		if !s.Agent && r.tool.Registries.Has(s.Key) {
			hosts = append(hosts, hostsIn(s.Value)...)
		}
	}
	if r.tool.family() == "git" {
		hosts = append(hosts, role.table.familiarRemotes(ctx, r, role.settings)...)
	}
	return hosts
}

// registries returns the URLs of the configured registries and the default one.
func (role Role) registries() (urls []string) {
	replaced := false
	for _, s := range role.settings {
		if !s.Agent && role.run.tool.Registries.Has(s.Key) {
			urls = append(urls, urlPattern.FindAllString(s.Value, -1)...)
		}
		replaced = replaced || !s.Agent && role.run.tool.Replaces.Has(s.Key)
	}
	if !replaced {
		urls = append(urls, role.table.defaults(role.run)...)
	}
	return urls
}

// familiarRemotes returns the hosts of the remotes that a person gave to this
// repository or to a project in use. A remote that an agent added, as a clone
// does, counts only if a person gave its host to some other repository.
func (t *Table) familiarRemotes(ctx context.Context, r *run, settings []Setting) []string {
	trusted := slices.DeleteFunc(slices.Clone(settings), byAgent)
	hosts := remoteHosts(trusted)
	personal := func(file string) []string {
		return remoteHosts(append(slices.DeleteFunc(r.user.Authors.Settings(ctx, file, toolconfig.Lines), byAgent), rewrites(trusted)...))
	}
	for _, project := range r.user.Projects {
		for _, dir := range gitDirs(r.user.FS, project) {
			hosts = append(hosts, personal(dir+"/config")...)
		}
	}
	added := slices.DeleteFunc(remoteHosts(settings), func(host string) bool { return slices.Contains(hosts, host) })
	if len(added) > 0 {
		for _, file := range r.user.Authors.Configs() {
			if strings.HasSuffix(file, "/.git/config") {
				hosts = append(hosts, slices.DeleteFunc(personal(file), func(h string) bool { return !slices.Contains(added, h) })...)
			}
		}
	}
	return append(hosts, aliased(slices.DeleteFunc(t.sshSettings(ctx, r.UID), byAgent), hosts)...)
}

func byAgent(s Setting) bool { return s.Agent }

// Remote reports whether host is a remote of the repository around cwd,
// whoever added it.
func (t *Table) Remote(uid uint32, cwd, host string) bool {
	ctx := context.Background()
	remotes := remoteHosts(t.idle(uid, "git", cwd, nil).gather(ctx))
	remotes = append(remotes, aliased(t.sshSettings(ctx, uid), remotes)...)
	return slices.Contains(remotes, hosts.Normal(host))
}

// Survey reads every tool's configuration, so that the ledger has on record
// what the person put there before an agent changes it.
func (t *Table) Survey(ctx context.Context, uid uint32, cwd string, env []string) {
	for _, tool := range t.rules.Load().Tools {
		t.idle(uid, tool.Name, cwd, env).gather(ctx)
	}
}

// idle is a run of a tool with no arguments.
func (t *Table) idle(uid uint32, name, cwd string, env []string) *run {
	rules := t.rules.Load()
	return &run{Process: &Process{UID: uid, Cwd: cwd, Env: env}, rules: rules, user: t.user(uid), tool: rules.tool(name)}
}

func (t *Table) sshSettings(ctx context.Context, uid uint32) []Setting {
	return t.idle(uid, "ssh", "/", nil).gather(ctx)
}

func rewrites(settings []Setting) []Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return !wildcard("url.*insteadof", s.Key) })
}

func remoteHosts(settings []Setting) (hosts []string) {
	rules := rewrites(settings)
	for _, s := range settings {
		if !(Keys{"remote.*.url", "remote.*.pushurl", "submodule.*.url", "lfs.url"}).Has(s.Key) {
			continue
		}
		urls := []string{s.Value}
		for _, rule := range rules {
			if rest, ok := strings.CutPrefix(s.Value, rule.Value); ok {
				urls = append(urls, strings.TrimPrefix(rule.Section, "url.")+rest)
			}
		}
		for _, u := range urls {
			// Without a colon it is a local path.
			if host := hostOf(u); host != "" && strings.Contains(u, ":") {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// aliased returns the hosts that ssh really connects to for these names.
func aliased(settings []Setting, names []string) (hosts []string) {
	for _, s := range settings {
		if !(Keys{"*hostname", "*proxyjump"}).Has(s.Key) {
			continue
		}
		for _, name := range names {
			if s.Section == "" || slices.ContainsFunc(strings.Fields(strings.ToLower(s.Section)), func(pattern string) bool {
				ok, _ := path.Match(pattern, name) // a malformed pattern matches nothing
				return ok
			}) {
				hosts = append(hosts, hostsIn(strings.ReplaceAll(s.Value, "%h", name))...)
			}
		}
	}
	return hosts
}

// hostsIn returns the hosts in a list of URLs or names.
func hostsIn(value string) (hosts []string) {
	for part := range strings.FieldsFuncSeq(value, func(c rune) bool { return strings.ContainsRune(", \t|\"'", c) }) {
		if host := hostOf(part); host != "" && part != "direct" && part != "off" {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// hostOf reads a URL, "user@host:path" or "host:port", in which a variable may stand for any part.
func hostOf(text string) string {
	if !strings.Contains(text, "://") && !strings.Contains(text, "[") {
		text, _, _ = strings.Cut(text, ":") // for git and scp, an "@" after the colon is part of the path
	}
	return hosts.Normal(hosts.Of(placeholder.ReplaceAllString(text, "x")))
}

var (
	urlPattern  = regexp.MustCompile(`https?://[^\s,|"'<>)]+`)
	placeholder = regexp.MustCompile(`\$\{\w+\}`)
)
