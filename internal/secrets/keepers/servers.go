package keepers

import (
	"context"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"vigil/internal/net/hosts"
	"vigil/internal/support/lazy"
)

var (
	// gitService is a command that git or git-lfs has ssh run, with the repository's path.
	gitService = lazy.Regexp(`^git-(upload-pack|upload-archive|receive-pack|lfs-authenticate|lfs-transfer) '?([^'\s]+)'?(?: (upload|download))?$`)
	// gitWrite finds any other spelling of one that writes.
	gitWrite = lazy.Regexp(`receive-pack|git-lfs`)
	// tunnels are the settings that make ssh pass data on to a further host. -W is judged apart.
	tunnels = Keys{"-L", "-R", "-D", "-w", "*localforward", "*remoteforward", "*dynamicforward", "*tunnel", "*remotecommand"}
	// loopbackTunnel is a value for those that goes no further than the server, or that turns it off.
	loopbackTunnel = lazy.Regexp(`^(?:no|none|[\w.:]+[: ](?:localhost|127\.0\.0\.1):\d+)$`)
)

// sshMayReach is Familiar for ssh. host is where it connects, or is connected by a jump host.
func (role Role) sshMayReach(ctx context.Context, host string) bool {
	for _, s := range role.settings {
		switch {
		case s.Key == "-W":
			target, _, err := net.SplitHostPort(s.Value)
			return err == nil && role.isServer(host) && role.mayJumpTo(ctx, hosts.Normal(target))
		case s.Agent && tunnels.Has(s.Key) && !loopbackTunnel().MatchString(s.Value):
			return false
		}
	}
	_, command := role.run.sshOperands()
	service := gitService().FindStringSubmatch(command)
	if service == nil || !role.master.is("git", "git-lfs") {
		return !gitWrite().MatchString(command) && role.isServer(host)
	}
	if reads := strings.HasPrefix(service[1], "upload-") || service[3] == "download"; reads {
		return slices.Contains(role.master.hosts, host) || role.isServer(host)
	}
	return slices.Contains(role.master.ownRepositories(ctx), repositoryAt(host, service[2]))
}

// mayJumpTo reports whether the ssh that this process carries may reach its target.
func (role Role) mayJumpTo(ctx context.Context, target string) bool {
	if !role.master.is("ssh") {
		return role.isServer(target)
	}
	// With an agent's ProxyCommand, anything could be speaking in the place of that ssh.
	chosen := slices.ContainsFunc(role.master.settings, func(s Setting) bool { return s.Agent && wildcard("*proxycommand", s.Key) })
	return !chosen && slices.Contains(sshTargets(*role.master), target) && role.master.sshMayReach(ctx, target)
}

// proxiesTo is Familiar for a ProxyCommand: the target of its ssh, and the hosts that the person wrote into it.
func proxiesTo(ctx context.Context, proxy Role, host string) bool {
	ssh := proxy.master
	if ssh == nil {
		return false
	}
	targets := sshTargets(*ssh)
	named := slices.ContainsFunc(ssh.settings, func(s Setting) bool {
		written := strings.NewReplacer("=", " ", ":", " ").Replace(s.Value)
		return proxy.run.isProxyCommand(s) && slices.Contains(hostsIn(written), host)
	})
	if !named {
		return slices.Contains(targets, host) && ssh.sshMayReach(ctx, host)
	}
	return !slices.ContainsFunc(targets, func(target string) bool { return !ssh.sshMayReach(ctx, target) })
}

// sshTargets returns the hosts that an ssh may be bound for.
func sshTargets(ssh Role) []string {
	destination, _ := ssh.run.sshOperands()
	name := hostOf(destination)
	if names := hostNames(ssh.settings, name); names != nil {
		return names
	}
	return []string{name}
}

// sshOperands returns an ssh's destination and its remote command. Options may stand on both sides of the destination.
func (r *run) sshOperands() (destination, command string) {
	args, options := r.args, true
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case options && arg == "--":
			options = false
		case options && len(arg) > 1 && arg[0] == '-':
			if valueFollows := strings.IndexAny(arg, r.tool.ShortValues) == len(arg)-1; valueFollows && len(args) > 1 {
				args = args[1:]
			}
		case destination == "":
			destination = arg
		default:
			return destination, strings.Join(args, " ")
		}
	}
	return destination, ""
}

// hostNames returns the values of HostName that may apply to a name.
func hostNames(ssh []Setting, name string) (names []string) {
	for _, s := range ssh {
		applies := s.Section == "" || slices.ContainsFunc(blockPatterns(s.Section), func(p string) bool { return matchesHost(p, name) })
		if applies && isHostName(s) {
			names = append(names, hostsIn(strings.ReplaceAll(s.Value, "%h", name))...)
		}
	}
	return names
}

func isHostName(s Setting) bool { return s.Key == "hostname" || strings.HasSuffix(s.Key, ".hostname") }

// blockPatterns returns the host patterns in the heading of a Host or Match block.
func blockPatterns(heading string) []string {
	heading, _, _ = strings.Cut(strings.ToLower(heading), `exec "`) // a command follows
	patterns := strings.FieldsFunc(heading, func(c rune) bool { return strings.ContainsRune(", \t\"", c) })
	return slices.DeleteFunc(patterns, func(pattern string) bool { return pattern[0] == '!' })
}

func matchesHost(pattern, host string) bool {
	ok, _ := path.Match(pattern, host) // a malformed pattern matches nothing
	return ok
}

// isServer reports whether the person's ssh configuration names a host, which is no service that anyone can join.
func (role Role) isServer(host string) bool {
	if class := role.run.user.Class; class != nil && class(host) == hosts.Public {
		return false
	}
	return slices.ContainsFunc(serverPatterns(persons(role.settings)), func(pattern string) bool {
		return matchesHost(pattern, host) && !fitsStrangers(pattern, host)
	})
}

// serverPatterns returns patterns for all the hosts that a configuration leads to.
func serverPatterns(ssh []Setting) (patterns []string) {
	aliases := map[string]bool{}
	for _, s := range ssh {
		aliases[s.Section] = aliases[s.Section] || isHostName(s)
	}
	for _, s := range ssh {
		switch value := strings.ToLower(s.Value); {
		case isHostName(s) && strings.Contains(value, "%h"):
			for _, pattern := range blockPatterns(s.Section) {
				patterns = append(patterns, strings.ReplaceAll(value, "%h", pattern))
			}
		case isHostName(s):
			patterns = append(patterns, hosts.Normal(value))
		case wildcard("*proxyjump", s.Key), wildcard("*proxycommand", s.Key) && strings.HasPrefix(value, "ssh "):
			patterns = append(patterns, hostsIn(value)...)
		}
		if !aliases[s.Section] {
			patterns = append(patterns, blockPatterns(s.Section)...)
		}
	}
	return patterns
}

// fitsStrangers reports whether a pattern that matches a host would match a stranger's just as well, as "*" and "web-*" do.
func fitsStrangers(pattern, host string) bool {
	wild := strings.LastIndexAny(pattern, "*?")
	if wild < 0 {
		return false
	}
	if strings.Trim(pattern, "*?.") == "" {
		return true
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return !addr.IsPrivate()
	}
	return strings.Contains(host, ".") && !strings.HasSuffix(pattern[wild:], "."+hosts.Registered(host)) && !isPrivateName(host)
}

// isPrivateName reports whether a name lies in a domain that nobody can register.
func isPrivateName(host string) bool {
	return slices.Contains([]string{".internal", ".local", ".lan", ".home"}, path.Ext(host))
}
