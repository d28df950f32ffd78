package keepers

import (
	"context"
	"path"
	"slices"
	"strings"

	"vigil/internal/secrets/toolconfig"
)

// repository is a remote repository, whatever the protocol and the user that it is reached with.
type repository struct{ host, path string }

var (
	// pushKeys are the keys of git's configuration that say where it sends.
	pushKeys = Keys{"remote.*.url", "remote.*.pushurl", "remote.*.lfsurl", "remote.*.lfspushurl", "lfs.url", "lfs.pushurl"}
	// urlKeys are all that name a repository.
	urlKeys = append(Keys{"submodule.*.url"}, pushKeys...)
)

// parseRepository reads a URL or "user@host:path". It fails for a local path.
func parseRepository(address string) (repository, bool) {
	host := hostOf(address)
	if host == "" || !strings.Contains(address, ":") {
		return repository{}, false
	}
	var rest string
	if _, afterScheme, isURL := strings.Cut(address, "://"); isURL {
		_, rest, _ = strings.Cut(afterScheme, "/")
	} else {
		_, rest, _ = strings.Cut(address[strings.Index(address, "]")+1:], ":")
	}
	return repositoryAt(host, rest), true
}

// repositoryAt drops what forges ignore in a path. It resolves no dots and no escapes, so a path with those equals no other.
func repositoryAt(host, path string) repository {
	path = strings.Trim(strings.ToLower(path), "/")
	return repository{host, strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(path, "~/"), "/info/lfs"), ".git")}
}

// repositoriesIn returns the repositories that the settings with these keys name.
func repositoriesIn(settings []Setting, keys Keys) (found []repository) {
	rules := rewrites(settings)
	for _, s := range settings {
		if keys.Has(s.Key) {
			found = append(found, rewritten(s.Value, rules)...)
		}
	}
	return found
}

func rewrites(settings []Setting) []Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return !wildcard("url.*insteadof", s.Key) })
}

// rewritten returns the repository at an address, and each that a rule of insteadOf makes of it.
func rewritten(address string, rules []Setting) (found []repository) {
	addresses := []string{address}
	for _, rule := range rules {
		if rest, ok := strings.CutPrefix(address, rule.Value); ok {
			addresses = append(addresses, strings.TrimPrefix(rule.Section, "url.")+rest)
		}
	}
	for _, address := range addresses {
		if repo, ok := parseRepository(address); ok {
			found = append(found, repo)
		}
	}
	return found
}

// withAliases adds each repository under the host that ssh really connects to.
func withAliases(ssh []Setting, repos []repository) []repository {
	all := slices.Clone(repos)
	for _, repo := range repos {
		for _, host := range hostNames(ssh, repo.host) {
			all = append(all, repository{host, repo.path})
		}
	}
	return all
}

func hostsOf(repos []repository) (hosts []string) {
	for _, repo := range repos {
		hosts = append(hosts, repo.host)
	}
	return hosts
}

// personsRepositories returns those that a person gave to the run's repository, or to a project in use, under these keys.
func (role Role) personsRepositories(ctx context.Context, keys Keys) []repository {
	user := role.run.user
	// A repository's .lfsconfig is whatever its authors committed.
	repos := repositoriesIn(slices.DeleteFunc(persons(role.settings), func(s Setting) bool { return path.Base(s.Where) == ".lfsconfig" }), keys)
	for _, project := range user.Projects {
		for _, dir := range gitDirs(user.FS, project) {
			repos = append(repos, role.personsIn(ctx, dir+"/config", keys)...)
		}
	}
	return repos
}

// personsIn returns the repositories that a person named in another repository's configuration.
func (role Role) personsIn(ctx context.Context, config string, keys Keys) []repository {
	settings := role.run.user.Authors.Settings(ctx, config, toolconfig.Lines)
	return repositoriesIn(persons(slices.Concat(settings, rewrites(role.settings))), keys)
}

func (role Role) withPersonsAliases(ctx context.Context, repos []repository) []repository {
	return withAliases(persons(role.table.sshSettings(ctx, role.run.UID)), repos)
}

// ownRepositories returns those that the run may write to.
func (role Role) ownRepositories(ctx context.Context) []repository {
	return role.withPersonsAliases(ctx, role.personsRepositories(ctx, pushKeys))
}

// remoteHosts returns the hosts that the run may read from. A remote that an agent added, as a clone
// does, counts only if a person gave its host to some other repository.
func (role Role) remoteHosts(ctx context.Context) []string {
	repos := role.personsRepositories(ctx, urlKeys)
	given := hostsOf(repos)
	added := slices.DeleteFunc(hostsOf(repositoriesIn(role.settings, urlKeys)), func(host string) bool { return slices.Contains(given, host) })
	if len(added) > 0 {
		for _, file := range role.run.user.Authors.Configs() {
			if strings.HasSuffix(file, "/.git/config") {
				others := role.personsIn(ctx, file, urlKeys)
				repos = append(repos, slices.DeleteFunc(others, func(repo repository) bool { return !slices.Contains(added, repo.host) })...)
			}
		}
	}
	return hostsOf(role.withPersonsAliases(ctx, repos))
}

// gitMayReach is Familiar for git and the tools that are like it. They may read anything on a familiar host, where no
// stranger sees what is asked for, and write only to the user's own repositories.
func (role Role) gitMayReach(ctx context.Context, host string) bool {
	r := role.run
	switch {
	case slices.ContainsFunc(r.tool.Familiar, func(named string) bool { return strings.EqualFold(named, host) }):
		return true
	case len(r.tool.Writes) > 0:
		return role.clientMayReach(ctx, host)
	case !slices.Contains(role.hosts, host):
		return false
	case onlyFetches(role):
		return true
	case r.tool.Name == "git-remote-http": // it is given the remote's name, and the URL that git has settled on
		repo, ok := parseRepository(r.Argv[len(r.Argv)-1])
		return ok && len(r.args) <= 2 && repo.host == host && slices.Contains(role.ownRepositories(ctx), repo)
	}
	own, named := role.ownRepositories(ctx), role.remotes(ctx)
	for _, arg := range r.args {
		named = append(named, rewritten(arg, rewrites(role.settings))...)
	}
	isHere := func(repo repository) bool { return repo.host == host }
	return slices.ContainsFunc(own, isHere) &&
		!slices.ContainsFunc(named, func(repo repository) bool { return isHere(repo) && !slices.Contains(own, repo) })
}

// onlyFetches reports whether the run, or the git that it is the transport of, has a command that sends no object.
func onlyFetches(git Role) bool {
	r := git.run
	for range maxAncestors {
		command := r.command()
		if r.tool.Name == "git" {
			command = parseGit(r.Argv).name
		}
		if isTransport := r.tool.Name == "git-remote-http" || strings.HasPrefix(command, "remote-"); !isTransport {
			return slices.Contains(r.tool.Reads, command)
		}
		if r.Parent == nil {
			break
		}
		if r = git.table.recognise(r.Parent); r == nil || r.tool.Name != "git" || forged(r) != "" {
			break
		}
	}
	return false
}

// remotes returns all that the run has, whoever made them. A tool that picks one out of sight may write to any.
func (role Role) remotes(ctx context.Context) []repository {
	return withAliases(role.table.sshSettings(ctx, role.run.UID), repositoriesIn(role.settings, pushKeys))
}
