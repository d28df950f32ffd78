package querycheck

import (
	"cmp"
	"context"
	"errors"

	"vigil/graph"
	"vigil/policy"
)

func checkAsking(ctx context.Context, c *checker) {
	const uid = 2017
	entry := func(r graph.Record) graph.Entry { return graph.Entry{UID: uid, Record: r} }

	d := c.decision
	d.ID, d.UID, d.Network = "asked", uid, policy.Network{}
	asked := d
	asked.Verdict, asked.Reason, asked.Advice, asked.Asked = policy.Ask, "", "", policy.Asked{Answer: policy.AnswerPending}
	err := c.graph.Write(ctx, entry(asked),
		entry(graph.Conclusion{Decision: d.ID, Verdict: d.Verdict, Reason: d.Reason, Advice: d.Advice, Asked: d.Asked}))
	stored, readErr := c.graph.Decisions(ctx, uid, d.Seq, d.Seq)
	c.expect(stored, []graph.Decision{d}, cmp.Or(err, readErr), "set_conclusion")

	want := entry(graph.Block{ID: "kept", Host: d.To.Host, Project: c.source.Project, Decision: d.ID, Time: d.Time})
	err = errors.Join(
		c.graph.Write(ctx, entry(graph.Block{ID: "kept", Host: "old"}), entry(graph.Block{ID: "revoked", Host: "old"})),
		c.graph.Write(ctx, want, entry(graph.Block{ID: "revoked"})))
	facts, readErr := c.graph.Facts(ctx)
	c.expect(entriesOf(uid, facts), []graph.Entry{want}, cmp.Or(err, readErr), "put_block", "drop_block", "all_blocks")
}
