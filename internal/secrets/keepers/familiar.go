package keepers

import (
	"context"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/support/lazy"
)

// Familiar reports whether host is a registry, a remote or a server of the user's, the process its keeper, and what
// it was asked to do there the user's own business. The first miss may take seconds: the tool's files are searched for
// its default registry, and the registries are asked where their downloads are.
func (role Role) Familiar(host string) bool {
	r := role.run
	if !role.HasFamiliarHosts() || r == nil || r.says(r.tool.Publishes) {
		return false
	}
	ctx, host := context.Background(), hosts.Normal(host)
	switch {
	case role.Runner && isOpenToStrangers(r, host):
		return false
	case r.tool == &proxyTool:
		return proxiesTo(ctx, role, host)
	case r.tool.Name == "ssh":
		return role.sshMayReach(ctx, host)
	case role.master != nil && role.master.Familiar(host):
		return true
	case r.tool.family() == "git":
		return role.gitMayReach(ctx, host)
	case slices.Contains(role.hosts, host):
		return true
	}
	registries := role.registries()
	return slices.ContainsFunc(registries, func(u string) bool { return hostOf(u) == host }) ||
		slices.ContainsFunc(registries, func(u string) bool { return slices.Contains(registryClient(role).downloads(u), host) })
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
		hosts = append(hosts, role.remoteHosts(ctx)...)
	}
	return hosts
}

// registries returns the URLs of the configured registries and the default one.
func (role Role) registries() (urls []string) {
	replaced := false
	for _, s := range role.settings {
		if !s.Agent && role.run.tool.Registries.Has(s.Key) {
			urls = append(urls, urlPattern().FindAllString(s.Value, -1)...)
		}
		replaced = replaced || !s.Agent && role.run.tool.Replaces.Has(s.Key)
	}
	if !replaced {
		urls = append(urls, urlsIn(role.run, role.run.tool.Default, role.run.program(), role.run.tool.DefaultIn)...)
	}
	return append(urls, urlsIn(role.run, role.run.tool.FetchedFrom, "", role.run.tool.FetchedFromIn)...)
}

func byAgent(s Setting) bool { return s.Agent }

// persons returns the settings that no agent made.
func persons(settings []Setting) []Setting { return slices.DeleteFunc(slices.Clone(settings), byAgent) }

// Remote reports whether host is a remote of the repository around cwd,
// whoever added it.
func (t *Table) Remote(uid uint32, cwd, host string) bool {
	ctx := context.Background()
	remotes := repositoriesIn(t.idle(uid, "git", cwd, nil).gather(ctx), urlKeys)
	return slices.Contains(hostsOf(withAliases(t.sshSettings(ctx, uid), remotes)), hosts.Normal(host))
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
	return &run{Process: &Process{UID: uid, Cwd: cwd, Env: env}, table: t, rules: rules, user: t.user(uid), tool: rules.tool(name)}
}

func (t *Table) sshSettings(ctx context.Context, uid uint32) []Setting {
	return t.idle(uid, "ssh", "/", nil).gather(ctx)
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
	return hosts.Normal(hosts.Of(placeholder().ReplaceAllString(text, "x")))
}

var (
	urlPattern  = lazy.Regexp(`https?://[^\s,|"'<>)]+`)
	placeholder = lazy.Regexp(`\$\{\w+\}`)
)
