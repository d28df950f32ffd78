package exposure

import (
	"slices"
	"strings"

	"vigil/correlate/tree"
	"vigil/internal/secrets/fingerprint"
	"vigil/policy"
	"vigil/sensor"
)

// Executed judges a program's start: its arguments, and what it takes from the environment.
// announced are the secrets that the hook found in its command.
func (x *Call) Executed(p *tree.Process, exec sensor.Exec, announced []policy.Path) {
	x.flows.of(p).stdin = exec.Stdin
	defer keeperStarted(x, p)
	x.steps.divide(p, exec)
	if len(x.entrusted) > 0 && x.tracker.runsAgentsProgram(x.call, p, exec) {
		x.exposeEntrusted(p)
	}
	values := valuesInArguments(x.call, p.Image)
	var variables []policy.Path
	if x.call.Inherits {
		variables = pathsOfVariables(x.call, variablesUsedBy(x.call, x.tracker.tree.Programs, p.Image), true)
	}
	// What stands in a shell's command reaches only the steps that are given it. The hook also finds secrets
	// in pieces, which no step's arguments would show.
	given := x.steps.stepOf(p)
	if given != nil && given.script != nil {
		given = &given.script.text
	}
	for _, path := range announced {
		if isAmong(path, values, variables) {
			x.exposeStep(given, p, []policy.Path{path})
		} else {
			x.Expose(p, []policy.Path{path})
		}
	}
	for _, id := range values {
		x.exposeStep(given, p, x.pathsOfValue(id))
	}
	x.exposeStep(given, p, variables)
	judgeHidden(x, p)
}

// isAmong reports whether a path is that of one of these values or variables.
func isAmong(path policy.Path, values []string, variables []policy.Path) bool {
	secrets := path.Source.Secrets
	return len(secrets) == 1 && slices.Contains(values, secrets[0].ID) ||
		slices.ContainsFunc(variables, func(v policy.Path) bool { return keyOf(v.Source) == keyOf(path.Source) })
}

// valuesInArguments returns the ids of the secrets that a program is started with.
func valuesInArguments(k *tree.Call, img *tree.Image) (ids []string) {
	index, root := k.User.Index(), k.Root()
	text := img.Command
	if !img.Wrapper {
		text = strings.Join(img.Argv, "\n")
	}
	// Most programs have a few short arguments, which take less time to search than the lock takes to come back.
	const short = 512
	if len(text) <= short && valuesIn(index, text) == nil {
		return nil
	}
	k.Queue.Unlocked(func() {
		if ids = valuesIn(index, text); ids == nil || root == nil || !root.Image.Wrapper {
			return
		}
		// What the client itself put around the command, such as its sandbox proxy's password, is not the call's.
		around, inside := valuesIn(index, strings.Join(root.Image.Argv, "\n")), valuesIn(index, root.Image.Command)
		ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(around, id) && !slices.Contains(inside, id) })
	})
	return ids
}

func valuesIn(index *fingerprint.Index, text string) (ids []string) {
	for _, match := range index.Find(text) {
		ids = append(ids, match.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// pathsOfValue returns the ways to a secret that is spelled out in a call: the hook's, if it announced one.
func (x *Call) pathsOfValue(id string) []policy.Path {
	for _, e := range x.sources {
		if e.Carries && len(e.Source.Secrets) == 1 && e.Source.Secrets[0].ID == id {
			return []policy.Path{e.Path}
		}
	}
	return x.call.User.PathsOf(id)
}
