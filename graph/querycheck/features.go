package querycheck

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"vigil/graph"
	"vigil/policy"
)

func checkHops(ctx context.Context, c *checker) {
	const uid = 2006
	call, file := policy.Node{Kind: policy.KindCall, ID: "c", Label: "cp"}, policy.Node{Kind: policy.KindFile, ID: "/copy", Label: "copy"}
	first := graph.NewHop("/.env", "", call)
	second, orphan := graph.NewHop("/.env", first.ID, file), graph.NewHop("/.env", "pruned", file)
	var err error
	for _, h := range []graph.Hop{second, first, first, orphan} {
		h.Time = c.decision.Time
		err = cmp.Or(err, c.graph.Write(ctx, graph.Entry{UID: uid, Record: h}))
	}
	ways, readErr := c.graph.Ways(ctx, uid, []string{second.ID, orphan.ID, "unknown"})
	want := map[string]policy.Earlier{second.ID: {Steps: []policy.Node{call, file}, Whole: true}, orphan.ID: {Steps: []policy.Node{file}}}
	c.expect(ways, want, cmp.Or(err, readErr), "put_hop", "link_first_hop", "link_hop", "ways")
}

func checkTimeline(ctx context.Context, c *checker) {
	const uid = 2001
	reader, sender, process, decision := c.reader, c.reader, c.process, c.decision
	sender.ID, sender.Time = process.Call, reader.Time.Add(1000)
	process.Parent, process.Time = "", sender.Time
	decision.ID, decision.UID, decision.Network = "timeline", uid, policy.Network{}
	var entries []graph.Entry
	for _, record := range []graph.Record{
		c.session, reader, sender, process, c.source, c.value, graph.Read{Call: reader.ID, Values: []string{c.value.ID}},
		graph.Access{Process: process.ID, Path: c.source.ID, Write: false}, graph.Connect{Process: process.ID, To: decision.To}, decision,
	} {
		entries = append(entries, graph.Entry{UID: uid, Record: record})
	}
	seeded := c.graph.Write(ctx, entries...)

	summary := graph.SessionSummary{Session: c.session, Calls: 2}
	sessions, err := c.graph.Sessions(ctx, uid, 0, 10)
	c.expect(sessions, []graph.SessionSummary{summary}, cmp.Or(seeded, err), "sessions")
	session, calls, err := c.graph.Timeline(ctx, uid, c.session.ID, 0, 10)
	c.expect(session, summary, err, "session")
	run := graph.Run{
		Process: process, Files: []graph.Access{{Path: c.source.ID}},
		Connections: []policy.Destination{{Host: decision.To.Host, Port: decision.To.Port}},
	}
	c.expect(calls,
		[]graph.Activity{{Call: reader, Showed: c.value.Sources}, {Call: sender, Runs: []graph.Run{run}, Decisions: []graph.Decision{decision}}},
		err, "session_calls", "call_activity", "call_processes", "call_decisions")
	later, err := c.graph.CallsAfter(ctx, uid, c.session.ID, reader.ID)
	c.expect(later, 1, err, "session_position")
	readers, err := c.graph.Readers(ctx, uid, c.source.ID, c.source.ID, 10)
	c.expect(readers, []graph.Reader{{Call: sender, Process: process}, {Call: reader}}, err, "source_shown", "source_opened")
}

func checkContracts(ctx context.Context, c *checker) {
	const uid = 2003
	want := []graph.Entry{
		{UID: uid, Record: graph.Contract{ID: "/kept", Terms: "{}", Usage: policy.Usage{Calls: 2, Tokens: 3}}},
		{UID: uid, Record: graph.Habits{ID: "/kept", Seen: []string{"docs.example"}}},
	}
	err := errors.Join(
		c.graph.Write(ctx, graph.Entry{UID: uid, Record: graph.Contract{ID: "/kept", Terms: "[]"}},
			graph.Entry{UID: uid, Record: graph.Contract{ID: "/dropped", Terms: "{}"}}),
		c.graph.Write(ctx, append(want, graph.Entry{UID: uid, Record: graph.Contract{ID: "/dropped"}})...))
	facts, readErr := c.graph.Facts(ctx)
	c.expect(entriesOf(uid, facts), want, cmp.Or(err, readErr), "put_contract", "drop_contract", "all_contracts", "put_habits", "all_habits")
}

func checkHarm(ctx context.Context, c *checker) {
	const uid = 2004
	var err error
	for _, record := range []graph.Record{
		graph.Canary{Path: "/kept"}, graph.Canary{Path: "/gone"}, graph.Canary{Path: "/gone", Dropped: true},
		graph.Process{ID: "p", Call: "c"}, graph.Access{Process: "p", Path: "/read"}, graph.Access{Process: "p", Path: "/written", Write: true},
		graph.Connect{Process: "p", To: policy.Destination{Host: "api.example", Port: 443}},
	} {
		err = cmp.Or(err, c.graph.Write(ctx, graph.Entry{UID: uid, Record: record}))
	}
	facts, factsErr := c.graph.Facts(ctx)
	c.expect(only[graph.Canary](facts), []graph.Canary{{Path: "/kept"}}, cmp.Or(err, factsErr), "put_canary", "drop_canary", "all_canaries")
	effects, err := c.graph.Effects(ctx, uid, "c")
	c.expect(effects, []graph.Effect{{Target: "/written"}, {Connected: true, Target: "api.example"}}, err, "effects")
}

func checkRules(ctx context.Context, c *checker) {
	const uid = 2005
	want := graph.Entry{
		UID:    uid,
		Record: graph.Rule{ID: "kept", Verdict: policy.Deny, Technique: "T1485", Reason: c.reader.Summary, Query: "RETURN 1", Time: c.reader.Time},
	}
	err := errors.Join(
		c.graph.Write(ctx, graph.Entry{UID: uid, Record: graph.Rule{ID: "kept", Query: "old"}},
			graph.Entry{UID: uid, Record: graph.Rule{ID: "removed", Query: "old"}}),
		c.graph.Write(ctx, want, graph.Entry{UID: uid, Record: graph.Rule{ID: "removed"}}))
	facts, readErr := c.graph.Facts(ctx)
	c.expect(entriesOf(uid, facts), []graph.Entry{want}, cmp.Or(err, readErr), "put_rule", "drop_rule", "all_rules")
	calls, err := c.graph.LatestCalls(ctx, c.uid, 10)
	c.expect(calls, []graph.SessionCall{{Session: c.session, Call: c.reader.ID}}, err, "latest_calls")
}

func checkPackages(ctx context.Context, c *checker) {
	ranks, err := c.graph.PageRank(ctx, 3, [][2]int{{0, 2}, {0, 1}, {2, 1}})
	c.expect(len(ranks) == 3 && ranks[1] > ranks[2] && ranks[2] > ranks[0], true, err, "put_packages", "link_depends", "rank_packages")
	runs, err := c.graph.ScriptRuns(ctx, c.uid)
	want := graph.ScriptRun{Package: c.process.Package, Event: c.process.Event, Time: c.process.Time, Hosts: []string{c.decision.To.Host}}
	c.expect(runs, []graph.ScriptRun{want}, err, "install_scripts")
}

func checkShares(ctx context.Context, c *checker) {
	first, firstErr := c.graph.ClaimTeam(ctx, "first")
	second, err := c.graph.ClaimTeam(ctx, "second")
	c.expect([]bool{first, second}, []bool{true, false}, cmp.Or(firstErr, err), "claim_team")

	kept := graph.Share{
		Box: "box", ID: "kept", Print: "print", Name: "PAY_KEY", Label: c.reader.Summary, Homes: c.source.Named,
		Named: c.source.Named,
	}
	replaced := graph.Share{Box: "box", ID: "replaced"}
	err = cmp.Or(c.graph.Share(ctx, "ann", []graph.Share{{Box: "box", ID: replaced.ID, Label: "stale"}, kept}),
		c.graph.Share(ctx, "bob", []graph.Share{kept}), c.graph.Share(ctx, "ann", []graph.Share{replaced}))
	members, membersErr := c.graph.Members(ctx)
	c.expect(members, []graph.Member{{Name: "ann", Seq: 3}, {Name: "bob", Seq: 1}}, cmp.Or(err, membersErr), "members", "put_share")
	for after, want := range [][]graph.Share{{kept, replaced}, {kept, replaced}, {replaced}, nil} {
		got, _, err := c.graph.Shares(ctx, "ann", int64(after))
		c.expect(got, want, err, "shares", "put_share")
	}
}

func checkScene(ctx context.Context, c *checker) {
	act := graph.Act{
		Tool: "Bash", Text: "text", Programs: []graph.Program{{Name: "rm", Args: []string{"-r"}}}, Hosts: []string{"h"},
		Reads: []string{"r"}, Writes: []string{"w"}, Ago: 1, Stopped: true, Showed: []string{"s"},
	}
	const query = `MATCH (s:Session {client: "c", cwd: "/"})-[:MADE]->(c {tool: "Bash", text: "text"}),
		(c)-[:RUNS]->(:Program {name: "rm", args: ["-r"]}), (c)-[:CONTACTS]->(:Host {name: "h"}),
		(c)-[:READS]->(:File {path: "r"}), (c)-[:WRITES]->(:File {path: "w"})
		WITH count(c) AS calls
		MATCH (:Earlier {ago: 1, stopped: true})-[:SHOWED]->(:Source {id: "s"})
		WHERE calls = 2 RETURN 1`
	sandbox, scene := c.raw.Sandbox(64<<20), graph.Scene{Client: "c", Cwd: "/", Call: act, Earlier: []graph.Act{act}}
	err := errors.Join(sandbox.Show(ctx, scene), sandbox.Show(ctx, scene))
	found, failure := sandbox.Finds(ctx, query, time.Minute)
	c.expect(found, true, errors.Join(err, failure), "clear_scratch", "put_scene")
}

func entriesOf(uid uint32, facts graph.Facts) []graph.Entry {
	return slices.DeleteFunc(facts.Entries, func(e graph.Entry) bool { return e.UID != uid })
}
