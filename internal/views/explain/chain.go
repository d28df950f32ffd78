// Package explain puts a decision in words: what led to it, in the terms of MITRE ATT&CK, and what its cut means.
package explain

import (
	"path"
	"slices"
	"strings"

	"vigil/graph"
	"vigil/internal/support/attack"
	"vigil/policy"
)

// The techniques that a chain reads off a network, rather than off its rule.
const (
	credentials  = "T1552"
	inFiles      = "T1552.001"
	privateKeys  = "T1552.004"
	staging      = "T1074.001"
	overDNS      = "T1048.003"
	toWebService = "T1567"
	toDeputy     = "T1559"
)

// Short is said of a network that lacks some of its earlier steps.
const Short = "This path is short: the graph is down or has been pruned, so steps after the source are missing. The verdict does not depend on them."

// Step is one link of a chain.
type Step struct {
	attack.Technique
	// What names the sources, the files or the destination concerned. It may be empty.
	What string `json:"what,omitempty"`
	// Stopped is set on the last step, unless the verdict was only observed.
	Stopped bool `json:"stopped,omitempty"`
}

// Chain returns what led to a stop, in order: how the secrets were come by, where they were
// staged, and last what the rule caught. A decision without its network gives only that last
// step, and an allowed one gives none.
func Chain(d graph.Decision) (steps []Step) {
	if d.Verdict == policy.Allow {
		return nil
	}
	if d.Flow > 0 { // otherwise the network shows secrets that were at home
		steps = slices.Concat(
			stepsOf(d.Network, policy.KindSource, access),
			stepsOf(d.Network, policy.KindFile, func(policy.Node) string { return staging }))
	}
	if caught, ok := Of(d); ok {
		steps = append(steps, Step{Technique: caught, What: d.To.Name(), Stopped: !d.Observed && !d.Asked.Answer.IsYes()})
	}
	return steps
}

// Of returns the technique that a decision's rule caught, as exactly as its destination tells.
func Of(d graph.Decision) (attack.Technique, bool) {
	switch {
	case d.Rule != policy.RuleForeign:
	case d.To.IsDeputy():
		return attack.ByID(toDeputy), true
	case d.To.Public:
		return attack.ByID(toWebService), true
	case d.Layer == policy.LayerDNS:
		return attack.ByID(overDNS), true
	}
	return attack.OfRule(d.Rule)
}

func access(source policy.Node) string {
	name := path.Base(source.ID)
	switch {
	case policy.ParseSourceID(source.ID).Kind != policy.SourceFile:
		return credentials
	case strings.HasPrefix(name, "id_") || slices.Contains([]string{".pem", ".key", ".p12", ".pfx"}, path.Ext(name)):
		return privateKeys
	}
	return inFiles
}

// stepsOf makes one step of all the nodes of a kind that show the same technique.
func stepsOf(network policy.Network, kind policy.Kind, classify func(policy.Node) string) (steps []Step) {
	labels := map[string][]string{}
	for _, node := range inOrder(network) {
		if node.Kind != kind {
			continue
		}
		id := classify(node)
		if labels[id] == nil {
			steps = append(steps, Step{Technique: attack.ByID(id)})
		}
		labels[id] = append(labels[id], node.Label)
	}
	for i, step := range steps {
		steps[i].What = strings.Join(labels[step.ID], ", ")
	}
	return steps
}

// inOrder returns a network's nodes, the nearest to the origin first.
func inOrder(network policy.Network) (nodes []policy.Node) {
	if len(network.Nodes) == 0 {
		return nil
	}
	next, seen := map[int][]int{}, map[int]bool{}
	for _, edge := range network.Edges {
		next[edge.From] = append(next[edge.From], edge.To)
	}
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		if at := queue[0]; !seen[at] {
			seen[at], nodes, queue = true, append(nodes, network.Nodes[at]), append(queue, next[at]...)
		}
	}
	return nodes
}

// Cut says what cutting an edge of a decision's network means.
func Cut(d graph.Decision, edge policy.Edge) string {
	switch from := d.Network.Nodes[edge.From]; {
	case from.Kind == policy.KindArgument:
		return "redact the secret in " + from.Label
	case from.Kind == policy.KindCall:
		return "deny the call"
	case d.Layer == policy.LayerBroker:
		return "refuse the request"
	case d.Layer == policy.LayerDNS:
		return "refuse the lookup"
	default:
		return "abort the socket"
	}
}
