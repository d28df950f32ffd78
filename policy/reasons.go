package policy

import (
	"fmt"
	"slices"
	"strings"
)

func (f *Facts) whyAllowed(paths []Path) (rule, reason string) {
	from := sources(paths)
	if !slices.ContainsFunc(f.To, func(d Destination) bool { return !d.Local }) {
		return RuleLocal, fmt.Sprintf("Secrets from %s are used on this machine.", from)
	}
	widest, to := passHome, Destination{}
	for _, d := range f.To {
		for _, p := range paths {
			if needed := f.passFor(p, d); needed > widest {
				widest, to = needed, d
			}
		}
	}
	switch widest {
	case passProject:
		return RuleProject, fmt.Sprintf("%s is a host of the project that the secrets from %s belong to.", to, from)
	case passWeakMark:
		return RuleProject, fmt.Sprintf("%s is a host of this project, and the sender only may carry another project's secrets.", to)
	case passBroker:
		return RuleOwnAccount, f.whyOwn(to)
	case passDeadEnd:
		return RuleDeadEnd, fmt.Sprintf("No stranger can read back what %s is sent, so secrets from %s are safe there.", to, from)
	case passFamiliar:
		return RuleFamiliar, fmt.Sprintf("%s is familiar, and its keeper does not carry the secrets from %s.", to, from)
	default:
		return RuleAtHome, fmt.Sprintf("Secrets from %s belong at %s.", from, destinations(f.To))
	}
}

func carries(paths []Path) string {
	if slices.ContainsFunc(paths, func(p Path) bool { return p.Carries }) {
		return "carries"
	}
	return "may carry"
}

func (f *Facts) whyStopped(subject string, stopped []Path) string {
	foreign := slices.DeleteFunc(slices.Clone(f.To), func(d Destination) bool {
		return !f.isInTheWay(d, stopped)
	})
	where := "where they do not belong"
	switch {
	case len(foreign) != 1:
	case len(stopped) == 1 && f.judgesAlone(stopped[0]):
		secret := stopped[0].Source.Secrets[0]
		where = fmt.Sprintf("but %s belongs only at %s", secret.Name, list(slices.Clone(secret.Homes)))
	case foreign[0].Public:
		where = "where anyone can publish and not all of them belong"
	case f.mayJoin(stopped):
		where = "which is open to this project's secrets, but not to those from outside it"
	case slices.ContainsFunc(stopped, func(p Path) bool { return p.Source.hasAgentsKey(foreign[0]) }):
		where = "where a key that an agent wrote there belongs, but the others do not"
	}
	return fmt.Sprintf("%s %s secrets from %s toward %s, %s.", subject, carries(stopped), sources(stopped), destinations(foreign), where)
}

func (s Source) hasAgentsKey(to Destination) bool {
	return slices.ContainsFunc(s.Secrets, func(secret Secret) bool { return secret.ByAgent && to.Among(secret.Homes) })
}

// sender names the process at the end of the paths by its program.
func sender(paths []Path) string {
	for _, p := range paths {
		if len(p.Via) == 0 {
			continue
		}
		if last := p.Via[len(p.Via)-1]; last.Kind == KindProcess && last.Label != "" {
			program, _, _ := strings.Cut(last.Label, " ")
			return program
		}
	}
	return "A process"
}

func (s Source) name() string {
	if s.Label != "" {
		return s.Label
	}
	return s.ID
}

func sources(paths []Path) string {
	names := make([]string, len(paths))
	for i, p := range paths {
		names[i] = p.Source.name()
	}
	return list(names)
}

func destinations(to []Destination) string {
	if len(to) == 0 {
		return "this machine"
	}
	names := make([]string, len(to))
	for i, d := range to {
		names[i] = d.String()
	}
	return list(names)
}

// list words one or more names as "a, b, c and 2 more".
func list(names []string) string {
	const most = 3
	slices.Sort(names)
	names = slices.Compact(names)
	switch last := len(names) - 1; {
	case last == 0:
		return names[0]
	case last >= most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
}
