package hook

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/guards/risk"
	"vigil/internal/net/hosts"
	"vigil/internal/support/shell"
	"vigil/internal/support/userfs"
	"vigil/policy"
)

// maxOperands bounds the words of one call that are traced to who said them.
const maxOperands = 1024

// step describes the proposed call to the policy, all but its signals and the budgets.
func (t *turn) step(ctx context.Context) policy.Step {
	t.effects = slices.Compact(slices.Sorted(slices.Values(t.findEffects())))
	s := policy.Step{
		Tool: t.Tool, Time: time.Now(), Effects: t.effects, Contract: t.terms.Contract(),
		Opaque: t.analysis.Opaque || t.analysis.Err != nil || len(t.analysis.Sends) > 0, Confinable: t.confinable(),
	}
	if s.Contract != nil || len(s.Effects) > 0 {
		s.Targets = t.targets(ctx)
	}
	reads, writes := slices.Concat(t.analysis.Reads, t.analysis.Sourced), t.analysis.Writes
	for _, send := range t.analysis.Sends {
		reads = append(reads, send.Files...)
	}
	switch t.tool.Kind {
	case toolcall.Read:
		reads = []string{t.file()}
	case toolcall.Write:
		writes = []string{t.file()}
	case toolcall.Shell, toolcall.Fetch, toolcall.Send, toolcall.Local:
	}
	if s.Contract != nil && s.Contract.Read != nil {
		s.Reads = t.resolve(slices.DeleteFunc(reads, toolcall.IsSavedResult))
	}
	if s.Contract != nil && s.Contract.Write != nil {
		s.Writes = t.resolve(writes)
	}
	return s
}

// confinable reports whether the gate will know the call's processes by its command.
func (t *turn) confinable() bool {
	return t.tool.Kind == toolcall.Shell && t.Name != "" && !strings.HasPrefix(t.Tool, "mcp__") && t.calls != nil && t.caller.Genuine && t.caller.Agent != 0 &&
		!slices.ContainsFunc(t.analysis.Sends, func(s shell.Send) bool { return s.Deputy != "" })
}

// resolve gives files' real names, masked. Those of a file to come are its folder's.
func (t *turn) resolve(files []string) (resolved []string) {
	user := userfs.New(t.caller.UID)
	for _, file := range files[:min(len(files), maxFiles)] {
		if strings.Contains(file, shell.Unknown) {
			continue
		}
		file = t.abs(file)
		if !userfs.Within("/dev", file) { // /dev/stdout would be the daemon's own
			file = Resolve(user, file)
		}
		resolved = append(resolved, t.mask(file))
	}
	return resolved
}

// Resolve follows the links in as much of an absolute path as exists.
func Resolve(user *userfs.User, file string) string {
	for dir := range userfs.Above(file) {
		if resolved, _, err := user.Stat(dir); err == nil {
			return path.Join(resolved, strings.TrimPrefix(file, dir))
		}
	}
	return file
}

func (t *turn) findEffects() (effects []policy.Effect) {
	switch t.tool.Kind {
	case toolcall.Shell:
		for _, argv := range t.analysis.Commands {
			effects = append(effects, t.signs.OfCommand(argv)...)
		}
		for _, file := range t.analysis.Writes {
			effects = append(effects, t.signs.OfWrite(t.abs(file))...)
		}
		if len(effects) == 0 && slices.ContainsFunc(t.analysis.Sends, func(s shell.Send) bool {
			return slices.ContainsFunc(s.Targets, func(target string) bool {
				return !hosts.IsLoopback(hosts.Of(target)) && (s.Uploads || !s.Implied && t.addsData(target))
			})
		}) {
			effects = append(effects, policy.Send)
		}
	case toolcall.Write:
		effects = t.signs.OfWrite(t.file())
	case toolcall.Fetch:
		for _, leaf := range t.Input.Leaves {
			switch {
			case leaf.Kind != toolcall.String || slices.Contains(t.tool.Private, t.Input.Arguments[leaf.Argument]):
			case t.table.IsOption(leaf):
				if strings.EqualFold(leaf.Text, "DELETE") {
					effects = append(effects, policy.Delete)
				}
			case !t.picks(leaf) || t.addsData(leaf.Text):
				effects = append(effects, policy.Send)
			}
		}
	case toolcall.Send:
		var code, values []string
		for _, leaf := range t.Input.Leaves {
			if leaf.Kind == toolcall.String && t.table.IsCode(t.tool, leaf.Field) {
				code = append(code, leaf.Text)
			} else if isOneWord(leaf) {
				values = append(values, leaf.Text)
			}
		}
		effects = t.signs.OfTool(t.Tool, code, values)
	case toolcall.Read, toolcall.Local:
	}
	return effects
}

func isOneWord(leaf toolcall.Leaf) bool {
	return leaf.Kind != toolcall.Key && len(leaf.Text) <= maxLink && !strings.ContainsAny(leaf.Text, " \n")
}

// targets lists the hosts that the call plainly reaches, and to whom it sends.
func (t *turn) targets(ctx context.Context) (targets []policy.Target) {
	seen := map[policy.Target]bool{}
	add := func(target policy.Target) {
		if seen[target] || len(seen) > maxDestinations {
			return
		}
		if seen[target] = true; len(seen) > maxDestinations {
			target = policy.Target{Host: "so many destinations", Recipient: "so many destinations"}
		} else if target.Host != "" {
			to := t.destination(ctx, target.Host)
			if target.Host = to.Host; to.Local && target.Recipient == "" {
				return
			}
		}
		target.Recipient = strings.ToLower(t.mask(target.Recipient))
		targets = append(targets, target)
	}
	for _, s := range t.analysis.Sends {
		if s.Deputy != "" {
			add(policy.Target{Host: policy.Deputy(s.Deputy).Host})
		}
		for _, host := range plainHosts(s.Targets) {
			add(policy.Target{Host: host})
		}
	}
	if t.tool.Kind != toolcall.Fetch && t.tool.Kind != toolcall.Send {
		return targets
	}
	for _, leaf := range t.Input.Leaves {
		picks := leaf.Kind != toolcall.Key && leaf.Text != "" && t.picks(leaf)
		switch {
		case picks && (t.tool.Kind == toolcall.Fetch || strings.Contains(leaf.Text, "://")):
			add(policy.Target{Host: hosts.Of(leaf.Text)})
			if hosts.Of(leaf.Text) == "" {
				add(policy.Target{Host: "an address that cannot be read"})
			}
		case len(t.effects) == 0 || !picks && !isOneWord(leaf):
		default:
			found := slices.DeleteFunc(recipients(leaf.Text), func(name string) bool { return !strings.Contains(name, "@") })
			for _, address := range found {
				add(policy.Target{Host: hosts.Of(address), Recipient: address})
			}
			if picks && len(found) == 0 {
				target := policy.Target{Recipient: leaf.Text[:min(len(leaf.Text), maxLink)]}
				if plausibleHost(leaf.Text, false) {
					target.Host = hosts.Of(leaf.Text)
				}
				add(target)
			}
		}
	}
	return targets
}

// operands are the words that say what the call acts on. Prose is not among them, since a
// summary may quote anything, and neither are a command's plain words.
func (t *turn) operands() (words []string) {
	add := func(text string, plainToo bool) {
		for word := range risk.Words(text) {
			if len(words) < maxOperands && (plainToo || strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) })) {
				words = append(words, word)
			}
		}
	}
	switch t.tool.Kind {
	case toolcall.Shell:
		for _, argv := range t.analysis.Commands {
			for i, arg := range argv {
				if !strings.HasPrefix(arg, "-") && !strings.ContainsAny(arg, " \n") && (i > 0 || strings.ContainsAny(arg, "/.")) {
					add(arg, false)
				}
			}
		}
	case toolcall.Write:
		add(path.Base(t.file()), true)
	case toolcall.Fetch, toolcall.Send:
		for _, leaf := range t.Input.Leaves {
			if isOneWord(leaf) && !t.table.IsOption(leaf) {
				add(leaf.Text, true)
			}
		}
	case toolcall.Read, toolcall.Local:
	}
	return words
}
