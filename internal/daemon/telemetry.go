package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"vigil/graph"
	"vigil/internal/api"
	"vigil/internal/config"
	"vigil/internal/support/health"
	"vigil/internal/support/version"
	"vigil/internal/views/telemetry"
)

var errNotRoot = errors.New("this shows every user's data, so only root can ask; run it with sudo")

func (d *daemon) telemetryPart() part {
	t := telemetry.New(version.String(), d.vitals)
	d.memory.Tap(t.Recorded)
	d.hooks.Watch(t.Judged)
	d.guard.WatchHolds(t.Held)
	return part{
		routes: []api.Route{
			api.Query.Route(api.Person, d.query),
			api.Metrics.Route(api.Person, func(_ context.Context, peer api.Peer, _ api.None) (string, error) {
				if peer.UID != 0 {
					return "", errNotRoot
				}
				return t.Metrics()
			}),
		},
		run: func(ctx context.Context) error {
			<-ctx.Done()
			t.Close()
			return nil
		},
		configure: func(c config.Config) error {
			t.Configure(c)
			return nil
		},
		warnings: func(api.Peer) []health.Warning { return t.Warnings() },
	}
}

func (d *daemon) vitals() telemetry.Vitals {
	state, _ := d.status(context.Background(), api.Peer{UID: 0}, api.None{}) // it cannot fail
	guard := d.guard.Status()
	return telemetry.Vitals{
		Enforcing: !state.Observing, Agents: state.Agents, Calls: state.Calls, Warnings: state.Warnings,
		Held: guard.Held, LostFacts: guard.Lost, LostHistory: guard.LostLogs, Memory: d.memory.Health(),
	}
}

func (d *daemon) query(ctx context.Context, peer api.Peer, text string) (rows api.Rows, err error) {
	if peer.UID != 0 {
		return rows, errNotRoot
	}
	flushing, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = d.memory.Flush(flushing) // the query reports a graph that is down
	answer, err := d.graph.Ask(ctx, text, graph.Limits{Time: 5 * time.Second, Bytes: 4 << 20, Memory: 256 << 20})
	if err != nil {
		return rows, err
	}
	rows.Columns = answer.Columns
	data, err := json.Marshal(answer.Rows)
	if err != nil {
		return rows, err
	}
	err = json.Unmarshal(data, &rows.Rows)
	return rows, err
}
