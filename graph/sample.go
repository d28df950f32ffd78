package graph

import (
	"net/netip"
	"time"

	"vigil/policy"
)

// sample is the story that CheckQueries seeds: one call reads a secret, and
// another is stopped from sending it. Every field is set, so that a query which
// leaves one out is noticed.
type sample struct {
	uid            uint32
	session        Session
	reader         Call
	process        Process
	source         Source
	value          Value
	file, replaced File
	approval       Approval
	decision       Decision
}

func newSample() sample {
	const awkward = "\"}) DELETE n // \\ ' $rows \x00\x01\x1b\xff\n é "
	at, list := time.UnixMicro(1_700_000_000_123_456), []string{awkward, ""}
	s := sample{uid: 1000}
	s.session = Session{"session", "claude-code", "/shop", at}
	s.reader = Call{"reader", s.session.ID, "use-1", "Read", "helper", awkward, at, 21}
	s.process = Process{"curl", "sender", "shell", 42, "/usr/bin/curl", awkward, MatchAmbiguous, list, 3, 7, at, "pad@1.0.0", "postinstall"}
	s.source = Source{"/shop/.env", ".env", []policy.Secret{{ID: "c0ffee", Name: "PAY_KEY", Homes: list}}, list}
	s.value = Value{"c0ffee", "c0ffee", []string{s.source.ID}, s.reader.ID}
	s.file = File{awkward, "/shop/out", "1:2", at.UnixNano() + 1, true, true, list, list, []Derivation{
		{s.source.ID, []policy.Node{{Kind: policy.KindCall, ID: s.reader.ID}}, true, "hop"},
	}, awkward, "source", "lines", true, "boot", 8 << 20, 1<<63 + 7, 1<<32 - 1}
	s.replaced = File{ID: "replaced", Authored: true}
	s.approval = Approval{"kept", s.uid, "ci.example", s.value.Sources, "k7f3q2ab", at, at.Add(time.Hour), true}
	to := policy.Destination{
		Host: "drop.example", Addr: netip.MustParseAddr("2001:db8::1"), Port: 443, Local: true, Public: true, Familiar: true,
	}
	s.decision = Decision{
		"k7f3q2ab", s.uid, 1, at, policy.LayerSocket, s.session.ID, s.process.Call, "use-2", "Bash", awkward, to, "approve it", true,
		policy.Ruling{
			Verdict: policy.Deny, Rule: "rule", Reason: awkward, Sources: list, Redact: list, Flow: 2, Network: s.influence(to),
			Score: 21, Signals: []policy.Signal{{Sign: policy.OutsideGoal, Detail: awkward}}, Astray: policy.Turn{Call: s.reader.ID, Label: awkward}, RuleSet: "v1",
		},
	}
	return s
}

func (s sample) influence(to policy.Destination) policy.Network {
	n := policy.Network{Nodes: []policy.Node{
		{Kind: policy.KindOrigin},
		{Kind: policy.KindSink, ID: to.Host},
		{Kind: policy.KindSource, ID: s.source.ID, Label: s.source.Label},
		{Kind: policy.KindCall, ID: s.reader.ID, Label: s.reader.Summary},
		{Kind: policy.KindValue, ID: s.value.ID},
		{Kind: policy.KindFile, ID: s.file.ID},
		{Kind: policy.KindProcess, ID: s.process.ID},
	}}
	n.Edges = []policy.Edge{
		{From: len(n.Nodes) - 1, To: 1, Kind: "sent to", Cap: 2, Cut: true},
		{From: 0, To: 2, Kind: "holds", Cap: policy.Infinite, Hop: "hop"},
	}
	for i := 3; i < len(n.Nodes); i++ {
		n.Edges = append(n.Edges, policy.Edge{From: i - 1, To: i, Kind: "led to", Cap: policy.Infinite})
	}
	return n
}

// entries tells the story, in which some things are later replaced or withdrawn.
func (s sample) entries() (entries []Entry) {
	values := []string{s.value.ID}
	for _, record := range []Record{
		s.session, Session{ID: s.session.ID}, s.reader, s.source, s.value, Read{s.reader.ID, values}, s.file,
		File{ID: s.replaced.ID, Path: "stale", Name: "stale", Ino: 7, Trusted: values, Derived: s.file.Derived}, s.replaced,
		File{ID: "gone", Derived: s.file.Derived}, DroppedFile{"gone"},
		s.approval, Approval{ID: "revoked", UID: s.uid}, DroppedApproval{"revoked"},
		Contains{s.process.Call, "command", values}, s.process,
		Access{s.process.ID, s.file.ID, true}, Connect{s.process.ID, s.decision.To}, s.decision,
	} {
		entries = append(entries, Entry{s.uid, record})
	}
	return entries
}
