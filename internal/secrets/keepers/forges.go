package keepers

import (
	"context"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"vigil/internal/support/lazy"

	"github.com/spf13/pflag"
)

// forgeCommand is what a forge's client, such as gh, has been asked to do.
type forgeCommand struct {
	// words are the command and its subcommand. For a request to the API they are "api", and then "get" or the
	// part of a repository that it changes.
	words string
	// repos are the repositories that it names, as [HOST/]OWNER/NAME or by a URL.
	repos []string
}

// clientMayReach is Familiar for a forge's client.
func (role Role) clientMayReach(ctx context.Context, host string) bool {
	r := role.run
	command := r.forgeCommand()
	if Keys(r.tool.Reads).Has(command.words) {
		return slices.ContainsFunc(role.hosts, func(remote string) bool { return servesAPI(host, remote) })
	}
	own := role.ownRepositories(ctx)
	isStrangers := func(repo repository) bool { return servesAPI(host, repo.host) && !slices.Contains(own, repo) }
	if !Keys(r.tool.Writes).Has(command.words) || slices.ContainsFunc(role.remotes(ctx), isStrangers) || !role.asksTheRealGit() {
		return false
	}
	named := command.repos
	for _, name := range r.tool.RepoVariables {
		if value := r.getenv(name); value != "" {
			named = append(named, value)
		}
	}
	for _, s := range role.settings {
		if wildcard("remote.*-resolved*", s.Key) && s.Agent && s.Value != "base" && s.Value != "head" {
			named = append(named, strings.TrimPrefix(strings.TrimPrefix(s.Value, "base:"), "head:"))
		}
	}
	own = slices.DeleteFunc(own, func(repo repository) bool { return !servesAPI(host, repo.host) })
	return len(own) > 0 && !slices.ContainsFunc(named, func(name string) bool {
		return !slices.ContainsFunc(own, func(repo repository) bool { return repo.goesBy(name) })
	})
}

// servesAPI reports whether host has the API of the forge at remote: GitHub's is under "api.", and others' are beside git.
func servesAPI(host, remote string) bool {
	site := strings.TrimPrefix(strings.TrimPrefix(remote, "ssh."), "altssh.")
	return host == remote || host == site || host == "api."+site
}

// pageOfRepository is what follows a repository's path in the URL of one of its issues or requests.
var pageOfRepository = lazy.Regexp(`(?:/-)?/(?:issues|pull|merge_requests)/\d+[\w/#-]*$`)

func (repo repository) goesBy(name string) bool {
	if named, ok := parseRepository(pageOfRepository().ReplaceAllString(name, "")); ok {
		return named.path == repo.path
	}
	path := repositoryAt("", name).path
	return path == repo.path || path == repo.host+"/"+repo.path
}

// asksTheRealGit reports whether the git on the run's PATH, from which a client learns the remotes, is the person's.
func (role Role) asksTheRealGit() bool {
	r := role.run
	for _, dir := range filepath.SplitList(r.getenv("PATH")) {
		if exe, _, err := r.user.FS.Stat(r.abs(filepath.Join(dir, "git"))); err == nil {
			git := role.table.recognise(&Process{UID: r.UID, Exe: exe, Cwd: r.Cwd, Argv: []string{"git"}})
			return git != nil && git.tool.Name == "git" && forged(git) == ""
		}
	}
	return true
}

// repoFlag is a flag that names a repository, also behind other short flags. Its group is the value, if that is attached.
var repoFlag = lazy.Regexp(`^(?:--repo|--target-project|-[a-zA-Z]*?R)=?(.*)$`)

// forgeCommand reads a client's arguments. The command must come first, since another flag's value could pass for it.
func (r *run) forgeCommand() (command forgeCommand) {
	if len(r.args) > 0 && r.args[0] == "api" {
		return apiCommand(r.args[1:])
	}
	var words []string
	for i := 0; i < len(r.args); i++ {
		switch flag := repoFlag().FindStringSubmatch(r.args[i]); {
		case flag == nil:
			if words = append(words, r.args[i]); webAddress().MatchString(r.args[i]) {
				command.repos = append(command.repos, r.args[i])
			}
		case flag[1] == "" && i+1 < len(r.args):
			i++
			command.repos = append(command.repos, r.args[i])
		default:
			command.repos = append(command.repos, flag[1])
		}
	}
	command.words = strings.Join(words[:min(len(words), 2)], " ")
	return command
}

var (
	webAddress = lazy.Regexp(`(?i)^https?://\S+$`)
	// repositoryEndpoint has the groups: GitHub's or GitLab's name for a repository, and a part of it.
	repositoryEndpoint = lazy.Regexp(`^/?(?:repos/([^/]+/[^/]+)|projects/([^/]+))/(\w[\w-]*)(?:/[\w:{}-][\w:{}.-]*)*(?:\?.*)?$`)
	// currentRepository are the placeholders that a client fills in.
	currentRepository = []string{"{owner}/{repo}", ":owner/:repo", ":id", ":fullpath"}
)

// apiCommand reads the arguments of "gh api" and "glab api". What it cannot read is no command of any list.
func apiCommand(args []string) (command forgeCommand) {
	flags := pflag.NewFlagSet("api", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	method, input, headers := flags.StringP("method", "X", "", ""), flags.String("input", "", ""), flags.StringArrayP("header", "H", nil, "")
	typed, raw := flags.StringArrayP("field", "F", nil, ""), flags.StringArrayP("raw-field", "f", nil, "")
	for name, short := range map[string]string{"jq": "q", "template": "t", "preview": "p", "hostname": "", "cache": "", "output": ""} {
		flags.StringP(name, short, "", "")
	}
	for name, short := range map[string]string{"include": "i", "paginate": "", "slurp": "", "silent": "", "verbose": ""} {
		flags.BoolP(name, short, false, "")
	}
	overrides := func(header string) bool { return strings.Contains(strings.ToLower(header), "method") }
	if flags.Parse(args) != nil || flags.NArg() != 1 || slices.ContainsFunc(*headers, overrides) {
		return command
	}
	endpoint, fields := flags.Arg(0), slices.Concat(*typed, *raw)
	mayMutate := func(field string) bool {
		return strings.HasPrefix(field, "query=@") || strings.Contains(field, "mutation")
	}
	isQuery := endpoint == "graphql" && *input == "" && !slices.ContainsFunc(fields, mayMutate)
	isGet := strings.EqualFold(*method, http.MethodGet) || *method == "" && *input == "" && len(fields) == 0
	if isQuery || isGet && !strings.Contains(endpoint, "graphql") {
		return forgeCommand{words: "api get"}
	}
	if parts := repositoryEndpoint().FindStringSubmatch(endpoint); parts != nil {
		command.words = "api " + parts[3]
		if name := parts[1] + parts[2]; !slices.Contains(currentRepository, name) {
			command.repos = []string{strings.NewReplacer("%2F", "/", "%2f", "/").Replace(name)}
		}
	}
	return command
}
