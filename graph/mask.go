package graph

import (
	"slices"

	"vigil/policy"
)

// textProperties names the properties of history that hold an agent's or a user's words.
func textProperties() []string {
	return []string{
		"id", "client", "cwd", "tool", "subagent", "summary", "exe", "argv", "package", "event",
		"host", "advice", "reason", "sources", "redact", "signals", "astray", "subject", "label",
	}
}

// A Masker returns a text without its secrets.
type Masker func(string) string

// Record returns a copy of a record with each of its texts masked. What identifies a fact stays as it is, since
// later verdicts and approvals look the fact up by that.
func (mask Masker) Record(record Record) Record {
	switch r := record.(type) {
	case Session:
		mask.each(&r.Client, &r.Cwd)
		return r
	case Call:
		mask.each(&r.Tool, &r.Subagent, &r.Summary)
		return r
	case Process:
		mask.each(&r.Exe, &r.Argv, &r.Package, &r.Event)
		return r
	case Access:
		mask.each(&r.Path)
		return r
	case Connect:
		mask.each(&r.To.Host)
		return r
	case Contains:
		mask.each(&r.Argument)
		return r
	case Hop:
		mask.each(&r.Subject, &r.Label)
		return r
	case Source:
		mask.each(&r.Label)
		return r
	case File:
		return mask.File(r)
	case Habits:
		r.Seen = mask.list(r.Seen)
		return r
	}
	return record
}

// Decision is [Masker.Record] for a decision.
func (mask Masker) Decision(d Decision) Decision {
	mask.each(&d.Tool, &d.Summary, &d.To.Host, &d.Advice, &d.Reason, &d.Astray.Label, &d.Astray.Why)
	d.Redact, d.Network.Nodes, d.Signals = mask.list(d.Redact), mask.nodes(d.Network.Nodes), slices.Clone(d.Signals)
	for i := range d.Signals {
		mask.each(&d.Signals[i].Detail)
	}
	return d
}

// File is [Masker.Record] for a file, which is then found again by its handle.
func (mask Masker) File(f File) File {
	mask.each(&f.Path, &f.Name)
	f.Derived = slices.Clone(f.Derived)
	for i := range f.Derived {
		f.Derived[i].Via = mask.nodes(f.Derived[i].Via)
	}
	return f
}

func (mask Masker) each(texts ...*string) {
	for _, text := range texts {
		*text = mask(*text)
	}
}

func (mask Masker) list(texts []string) []string {
	texts = slices.Clone(texts)
	for i := range texts {
		texts[i] = mask(texts[i])
	}
	return texts
}

func (mask Masker) nodes(nodes []policy.Node) []policy.Node {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		if mask.each(&nodes[i].Label); nodes[i].Kind != policy.KindSource {
			mask.each(&nodes[i].ID)
		}
	}
	return nodes
}

// property masks a stored property, which is a text or any nesting of lists, and reports whether that changed it.
func (mask Masker) property(value any) (_ any, changed bool) {
	switch v := value.(type) {
	case string:
		masked := mask(v)
		return masked, masked != v
	case []any:
		for i := range v {
			if masked, differs := mask.property(v[i]); differs {
				v[i], changed = masked, true
			}
		}
	}
	return value, changed
}
