package effects

import (
	"slices"
	"strings"

	"vigil/correlate/hook"
	"vigil/correlate/hook/toolcall"
	"vigil/internal/net/hosts"
	"vigil/internal/support/shell"
	"vigil/policy"
)

// Of returns the effects of a proposed call, sorted, and each once.
func (t *Table) Of(call *hook.Proposal) (effects []policy.Effect) {
	switch call.Entry.Kind {
	case toolcall.Shell:
		effects = t.ofScript(call)
	case toolcall.Write:
		effects = t.ofWrite(call.ToolFile())
	case toolcall.Fetch:
		effects = ofFetch(call)
	case toolcall.Send:
		var code, values []string
		for _, leaf := range call.Input.Leaves {
			if leaf.Kind == toolcall.String && call.Table.IsCode(call.Entry, leaf.Field) {
				code = append(code, leaf.Text)
			} else if leaf.IsOneWord() {
				values = append(values, leaf.Text)
			}
		}
		effects = t.ofTool(call.Tool, code, values)
	case toolcall.Read, toolcall.Local:
	}
	slices.Sort(effects)
	return slices.Compact(effects)
}

func (t *Table) ofScript(call *hook.Proposal) (effects []policy.Effect) {
	for _, argv := range call.Analysis.Commands {
		effects = append(effects, t.ofCommand(argv)...)
	}
	for _, file := range call.Analysis.Writes {
		effects = append(effects, t.ofWrite(call.Abs(file))...)
	}
	givesData := func(s shell.Send) bool {
		return slices.ContainsFunc(s.Targets, func(target string) bool {
			return !hosts.IsLoopback(hosts.Of(target)) && (s.Uploads || !s.Implied && call.AddsData(target))
		})
	}
	if len(effects) == 0 && slices.ContainsFunc(call.Analysis.Sends, givesData) {
		effects = append(effects, policy.Send)
	}
	return effects
}

func ofFetch(call *hook.Proposal) (effects []policy.Effect) {
	for _, leaf := range call.Input.Leaves {
		switch {
		case leaf.Kind != toolcall.String || call.Keeps(leaf):
		case call.Table.IsOption(leaf):
			if strings.EqualFold(leaf.Text, "DELETE") {
				effects = append(effects, policy.Delete)
			}
		case !call.Picks(leaf) || call.AddsData(leaf.Text):
			effects = append(effects, policy.Send)
		}
	}
	return effects
}

// AskedFor reports whether some words may ask for an effect. Any effect that they ask for covers a mere change.
func (t *Table) AskedFor(said func(word string) bool, wanted policy.Effect) bool {
	return slices.ContainsFunc(t.table.Effect, func(e effect) bool {
		return (e.Name == wanted || wanted == policy.Change) && (slices.ContainsFunc(e.Verbs, said) || slices.ContainsFunc(e.Asks, said))
	})
}
