package notify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"vigil/graph"
	"vigil/policy"
)

// UserRuntimeDir holds a folder for each user who is logged in.
const UserRuntimeDir = "/run/user"

// Decisions gives each new decision that a user may see.
type Decisions interface {
	Follow(ctx context.Context, viewer uint32) <-chan graph.Decision
}

// Mute turns the desktop's notices off, or on again.
func (n *Notifier) Mute(off bool) { n.muted.Store(off) }

// Report tells the log about decisions, and the desktop about stops, until ctx ends. It follows them after they
// are made, so that neither can hold up a verdict.
func (n *Notifier) Report(ctx context.Context, decisions Decisions) {
	var showing sync.WaitGroup
	defer showing.Wait()
	showing.Go(func() { n.Run(ctx) })

	const everyUser = 0
	for ctx.Err() == nil { // a follower that falls behind is dropped, and starts again
		for d := range decisions.Follow(ctx, everyUser) {
			level := slog.LevelInfo
			if d.Verdict == policy.Allow {
				level = slog.LevelDebug
			}
			// Commands and hosts stay out: others than their owner may read a system's log.
			n.log.Log(ctx, level, "decision", "id", d.ID, "uid", d.UID, "verdict", d.Verdict,
				"layer", d.Layer, "rule", d.Rule, "enforced", !d.Observed)
			stopped := !d.Observed && (d.Verdict == policy.Deny || d.Rule == policy.RuleDestruction)
			// Whoever has answered, now or for good, needs no telling.
			if answered := d.Asked.Place != "" || d.Asked.Earlier != ""; stopped && !answered && !n.muted.Load() {
				n.Send(noticeOf(d))
			}
		}
	}
}

// noticeOf words a denial. Retries, ports and layers all count as one cause.
func noticeOf(d graph.Decision) Notice {
	return Notice{
		UID:   d.UID,
		Cause: fmt.Sprintf("%s %q %q", d.Rule, d.Sources, cmp.Or(d.To.Name(), d.Call)),
		Title: "VIGIL stopped an agent's call",
		Body:  fmt.Sprintf("%s\nvigil why %s", d.Reason, d.ID),
	}
}
