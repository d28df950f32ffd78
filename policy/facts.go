// Package policy is VIGIL's one engine. It turns facts into an influence
// network, finds the network's minimum cut, and reads the verdict off the cut.
// It does no I/O.
package policy

import "net/netip"

// Verdict is what happens to a call, a socket or a lookup.
type Verdict string

// The verdicts, from the mildest to the strictest.
const (
	Allow   Verdict = "allow"
	Rewrite Verdict = "rewrite"
	// Restrict runs a call with no network, and masks the secrets in its output.
	Restrict Verdict = "restrict"
	Ask      Verdict = "ask"
	Deny     Verdict = "deny"
)

// Layer is the place where a verdict is enforced.
type Layer string

// The layers.
const (
	LayerHook   Layer = "hook"
	LayerSocket Layer = "socket"
	LayerDNS    Layer = "dns"
	LayerFile   Layer = "file"
)

// Kind says what a node of the influence network stands for.
type Kind string

// The kinds of node.
const (
	KindOrigin   Kind = "origin" // where all flow starts
	KindSource   Kind = "source"
	KindValue    Kind = "value"
	KindFile     Kind = "file"
	KindProcess  Kind = "process"
	KindCall     Kind = "call"
	KindArgument Kind = "argument"
	KindSocket   Kind = "socket"
	KindSink     Kind = "sink"
)

// Node is one thing that a secret passed, or would pass, through. Nodes with
// the same Kind and ID are the same node.
type Node struct {
	Kind Kind `json:"kind"`
	// ID is the id of the source, value, file, process or call in the graph.
	ID string `json:"id"`
	// Label is for people, and is already masked.
	Label string `json:"label"`
}

// Secret is one secret of a source. It never holds the value.
type Secret struct {
	ID   string `json:"id"`   // keyed hash of the whole value, in hex
	Name string `json:"name"` // the key it is stored under, or the rule that found it
	// Homes are the hosts that this very secret belongs to: its issuer's, and the
	// one in its own URL or netrc entry. "*.example.com" covers subdomains.
	Homes []string `json:"homes,omitempty"`
	// ByAgent is set if an agent put it in the source. Its homes are then its own
	// alone: it may be the key to a stranger's account there.
	ByAgent bool `json:"by_agent,omitempty"`
}

// Source is where secrets come from: a file, an environment variable or a
// tool's output. One with no secrets listed could not be judged, and is at home
// only where a person approved it.
type Source struct {
	ID       string   `json:"id"`    // a file's absolute path, "env:NAME", "value:HASH" or "unknown:CAUSE"
	Label    string   `json:"label"` // for people
	Secrets  []Secret `json:"secrets,omitempty"`
	Named    []string `json:"named,omitempty"`    // hosts that a person named in the same file
	Approved []string `json:"approved,omitempty"` // hosts that a person approved
}

// Narrow keeps only the chosen secrets of a source, since the others neither help nor hinder their
// going home. A source with none of them stays whole, and Narrow reports false.
func (s Source) Narrow(chosen func(Secret) bool) (Source, bool) {
	var kept []Secret
	for _, secret := range s.Secrets {
		if chosen(secret) {
			kept = append(kept, secret)
		}
	}
	if kept != nil {
		s.Secrets = kept
	}
	return s, kept != nil
}

// Path is one way that has already led from a source toward the thing judged.
type Path struct {
	Source Source `json:"source"`
	// Via lists the calls, values, files and processes after the source, in order.
	Via []Node `json:"via,omitempty"`
	// Carries is false when the end of the path only may carry the secret.
	Carries bool `json:"carries"`
}

// Destination is where data would go.
type Destination struct {
	Host string     `json:"host,omitempty"` // lower case, no final dot; empty if only the address is known
	Addr netip.Addr `json:"addr,omitzero"`
	Port uint16     `json:"port,omitempty"`
	// Local is set for the machine's own addresses.
	Local bool `json:"local,omitempty"`
	// Public is set where anyone can publish: a forge, a paste site, a chat webhook.
	Public bool `json:"public,omitempty"`
	// Familiar is set when the host is a registry or remote of the user's, and the
	// sender is its keeper.
	Familiar bool `json:"familiar,omitempty"`
}

// Connection is a socket or a name lookup that an exposed call has attempted.
type Connection struct {
	Layer Layer
	// Paths end at the process that connects.
	Paths []Path
	To    Destination
}

// Edge joins two nodes of a network, given by their indexes.
type Edge struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Kind string `json:"kind"` // what the edge means, as a verb for people: "read by", "sent to"
	Cap  int64  `json:"cap"`
	Cut  bool   `json:"cut,omitempty"`
}

// Infinite is the capacity of an edge that cannot be cut.
const Infinite int64 = 1 << 40

// Network is an influence network. Node 0 is the origin, node 1 is the sink,
// and no two edges join the same pair of nodes.
type Network struct {
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
}

// Ruling is a verdict with everything that explains it.
type Ruling struct {
	Verdict Verdict `json:"verdict"`
	Rule    string  `json:"rule,omitempty"`   // a stable name, such as "secret-to-foreign-host"
	Reason  string  `json:"reason,omitempty"` // one sentence
	// Sources are the ids of the sources that are not at home at the destination.
	Sources []string `json:"sources,omitempty"`
	// Redact names the arguments whose edges the cut holds.
	Redact  []string `json:"redact,omitempty"`
	Flow    int64    `json:"flow"`
	Network Network  `json:"network,omitzero"`

	// Score is the risk of a proposed call, and Signals are what it is made of.
	Score   int      `json:"score,omitempty"`
	Signals []Signal `json:"signals,omitempty" graph:"tuples"`
	// Astray is where the trajectory first went wrong, if that was before this call.
	Astray Turn `json:"astray,omitzero" graph:"tuples"`
	// RuleSet is the version of the user's own rules that was in force.
	RuleSet string `json:"rule_set,omitempty"`
}
