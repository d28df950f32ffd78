package keepers

import (
	"context"
	"slices"
	"strings"

	"vigil/internal/support/lazy"
	"vigil/internal/support/userfs"
)

// proxyTool stands for any program that a person has made a ProxyCommand. It keeps nothing.
var proxyTool = Tool{Name: "ssh's proxy", Role: roleKeeper}

// proxyRole is the role of a program that is no tool. It has one only as the person's ProxyCommand, word for word, of
// the ssh that started it.
func (t *Table) proxyRole(ctx context.Context, p *Process) Role {
	rules := t.rules.Load()
	if p.Parent == nil || len(p.Argv) == 0 || !startedBySSH(p) || userfs.Matches(slices.Concat(rules.Shells, t.Interpreters()), p.Exe) {
		return Role{}
	}
	r := &run{Process: p, table: t, rules: rules, user: t.user(p.UID), tool: &proxyTool, args: p.Argv[1:]}
	r.originals = &originals{run: r}
	ssh := t.identify(ctx, t.starter(r), maxAncestors)
	if !ssh.is("ssh") || !slices.ContainsFunc(ssh.settings, r.isProxyCommand) {
		return Role{}
	}
	role := t.identify(ctx, r, maxAncestors)
	if role.Keeper {
		role.master = &ssh
	}
	return role
}

// startedBySSH is the quick test, with no I/O. ssh runs its proxy through one shell.
func startedBySSH(p *Process) bool {
	shell := p.Parent
	return shell.Parent != nil && strings.HasSuffix(shell.Parent.Exe, "/ssh")
}

var sshToken = lazy.Regexp(`%[hnpr]`)

// isProxyCommand reports whether a setting is a ProxyCommand of the person's that spells out the run's arguments.
func (r *run) isProxyCommand(s Setting) bool {
	words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(strings.TrimPrefix(s.Value, "exec ")))
	return !s.Agent && wildcard("*proxycommand", s.Key) && slices.EqualFunc(words, r.Argv, func(word, arg string) bool {
		return wildcard(sshToken().ReplaceAllString(word, "*"), arg)
	})
}

// is reports whether the process is a running keeper, and one of these tools.
func (role *Role) is(names ...string) bool {
	return role != nil && role.Keeper && role.run != nil && slices.Contains(names, role.run.tool.Name)
}
