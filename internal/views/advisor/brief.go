package advisor

import (
	"fmt"
	"strings"

	"vigil/graph"
	"vigil/internal/views/explain"
	"vigil/policy"
)

// Context is how many of the calls before a decision's are in its brief.
const Context = 10

// Brief is all that the advisor is told of a decision and of the calls up to its own. It has no
// ids, fingerprints, file contents or tool output. Each text goes through mask once more, since
// a value may have become known as a secret after it was stored.
func Brief(d graph.Decision, calls []graph.Activity, mask func(string) string) string {
	const maxLines, maxLine = 100, 400
	var lines []string
	add := func(format string, texts ...string) {
		quoted := make([]any, len(texts))
		for i, text := range texts {
			quoted[i] = fmt.Sprintf("%.*q", maxLine, mask(text))
		}
		lines = append(lines, fmt.Sprintf(format, quoted...))
	}
	add("Verdict %s at the %s layer, by the rule %s: %s", string(d.Verdict), string(d.Layer), d.Rule, d.Reason)
	add("The call: %s %s", d.Tool, d.Summary)
	if to := d.To.Name(); to != "" {
		add("Its destination: %s", to)
	}
	for _, step := range explain.Chain(d) {
		add("ATT&CK step: %s %s", step.String(), step.What)
	}
	for _, past := range calls {
		if past.Call.ID != d.Call {
			add("Earlier call: %s %s", past.Call.Tool, past.Call.Summary)
		}
	}
	for _, edge := range d.Network.Edges {
		if from, to := d.Network.Nodes[edge.From], d.Network.Nodes[edge.To]; from.Kind != policy.KindOrigin {
			add("Flow: %s %s, %s %s %s", string(from.Kind), from.Label, edge.Kind, string(to.Kind), to.Label)
		}
	}
	return strings.Join(lines[:min(len(lines), maxLines)], "\n")
}
