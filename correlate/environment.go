package correlate

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"vigil/internal/ledger"
	"vigil/internal/shell"
	"vigil/internal/userfs"
	"vigil/policy"
)

const maxScript = 256 << 10

// exports reports whether all these paths come straight from start-up files whose secrets the agent's shells inherit.
func (c *Correlator) exports(a *agent, paths []policy.Path) bool {
	return !slices.ContainsFunc(paths, func(p policy.Path) bool {
		return !slices.ContainsFunc(a.exported, func(v ledger.Variable) bool { return v.SourceID == p.Source.ID })
	})
}

// variablesOf returns the exported secrets that are in a process's own environment, under any name.
func (c *Correlator) variablesOf(p *process) []ledger.Variable {
	return variablesIn(p.call.agent, p.image)
}

func variablesIn(a *agent, img *image) []ledger.Variable {
	return slices.DeleteFunc(slices.Clone(a.exported), func(v ledger.Variable) bool {
		value := lookupEnv(a.env, v.Name)
		return !img.cut && !img.sourced && img.Exe != "" && !slices.ContainsFunc(img.Env, func(entry string) bool {
			name, has, _ := strings.Cut(entry, "=")
			return name == v.Name && value == "" && has != "" || value != "" && strings.Contains(has, value)
		})
	})
}

func lookupEnv(env []string, name string) string {
	for _, entry := range env {
		if found, value, _ := strings.Cut(entry, "="); found == name {
			return value
		}
	}
	return ""
}

func (c *Correlator) pathsOfVariables(k *call, variables []ledger.Variable, carries bool) (paths []policy.Path) {
	for _, v := range variables {
		source, _ := k.user.Source(v.SourceID).Narrow(func(s policy.Secret) bool { return s.Name == v.Name })
		paths = append(paths, policy.Path{Source: source, Carries: carries})
	}
	return paths
}

func (c *Correlator) exposeVariables(p *process, variables []ledger.Variable) {
	c.expose(p.call, p, c.pathsOfVariables(p.call, variables, true))
}

// inherited returns the exported secrets that a process may carry. Keepers and plain fetchers do nothing
// with their environment, unless a program that can do anything started them or pipes to them.
func (c *Correlator) inherited(p *process, upstream []*process) []policy.Path {
	k := p.call
	if !k.ambient {
		return nil
	}
	k.leaning = true
	var variables []ledger.Variable
	if !c.roleOf(p.image).IgnoresEnvironment() {
		variables = c.variablesOf(p)
	}
	for _, source := range upstream {
		for img := source.image; img != nil; img = img.parent {
			if img != p.image && c.runsAnything(k.agent, img) {
				variables = append(variables, variablesIn(k.agent, img)...)
			}
		}
	}
	return c.pathsOfVariables(k, variables, false)
}

// runsAnything reports whether a program could be passing its environment on in a form that cannot be seen.
func (c *Correlator) runsAnything(a *agent, img *image) bool {
	own := img.Written || userfs.Within(a.cwd, img.Exe) && a.cwd != "/"
	if !own && !among(c.programs.Interpreters, img.Exe) {
		return false
	}
	role := c.roleOf(img)
	return !role.Keeper && !role.Fetcher
}

// scanEnvironmentUse exposes a call in full when one of its commands reads exported secrets.
func (c *Correlator) scanEnvironmentUse(p *process) {
	k, img := p.call, p.image
	if !k.ambient {
		return
	}
	var use shell.Analysis
	switch {
	case img.command != "":
		use = shell.Analyze(img.command)
	case among(c.programs.Printers, img.Exe) || among(c.programs.Printers, img.Script):
		use = shell.Analyze(quoted(img.Argv))
	case among(c.programs.Shells, img.Exe):
		// Installed scripts list variables for reasons of their own, so in a script only what is sent counts.
		use = shell.Analyze(scriptOf(k.agent, img))
		use.ReadsEnviron = slices.ContainsFunc(use.Sends, func(send shell.Send) bool { return send.Environ })
	default:
		return
	}
	variables := c.variablesOf(p)
	if img.wrapper { // it loads the start-up files' variables before it runs the command
		variables = k.agent.exported
	}
	c.exposeVariables(p, slices.DeleteFunc(slices.Clone(variables), func(v ledger.Variable) bool {
		return !use.ReadsEnviron && !slices.Contains(use.Variables, v.Name)
	}))
}

func quoted(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i], _ = syntax.Quote(arg, syntax.LangBash) // an argument has no NUL, which is all that it refuses
	}
	return strings.Join(words, " ")
}

// scriptOf returns the file that a shell was started on.
func scriptOf(a *agent, img *image) string {
	for _, arg := range img.Argv[min(1, len(img.Argv)):] {
		if strings.HasPrefix(arg, "-") {
			continue
		}
		if !path.IsAbs(arg) {
			arg = path.Join(img.Cwd, arg)
		}
		script, _ := a.files.ReadFile(arg, maxScript) // as much of it as there is
		return string(script)
	}
	return ""
}
