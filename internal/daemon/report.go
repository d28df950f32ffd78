package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"vigil/graph"
	"vigil/internal/guards/damage"
	"vigil/internal/views/notify"
	"vigil/policy"
)

// userRuntimeDir holds a folder for each user who is logged in.
const userRuntimeDir = "/run/user"

// report tells the log about decisions, and the desktop about denials. It follows
// the memory, so that neither can hold up a verdict.
func (d *daemon) report(ctx context.Context) error {
	desktop := notify.New(userRuntimeDir, []string{d.program("vigil"), "notify"}, d.Log)
	var notifying sync.WaitGroup
	defer notifying.Wait()
	notifying.Go(func() { desktop.Run(ctx) })

	const everyUser = 0
	for ctx.Err() == nil { // a follower that falls behind is dropped, and starts again
		for decision := range d.memory.Follow(ctx, everyUser) {
			level := slog.LevelInfo
			if decision.Verdict == policy.Allow {
				level = slog.LevelDebug
			}
			// Commands and hosts stay out: others than their owner may read a system's log.
			d.Log.Log(ctx, level, "decision", "id", decision.ID, "uid", decision.UID, "verdict", decision.Verdict,
				"layer", decision.Layer, "rule", decision.Rule, "enforced", !decision.Observed)
			if (decision.Verdict == policy.Deny || decision.Rule == damage.RuleDestruction) && !decision.Observed && !d.mute.Load() {
				desktop.Send(notice(decision))
			}
		}
	}
	return nil
}

// notice words a denial. Retries, ports and layers all count as one cause.
func notice(d graph.Decision) notify.Notice {
	return notify.Notice{
		UID:   d.UID,
		Cause: fmt.Sprintf("%s %q %q", d.Rule, d.Sources, cmp.Or(d.To.Name(), d.Call)),
		Title: "VIGIL stopped an agent's call",
		Body:  fmt.Sprintf("%s\nvigil why %s", d.Reason, d.ID),
	}
}
