package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"vigil/queries"
)

// Format is the version of stored state that this release reads and writes.
const Format = 2

// teamFormat is the version of the graph that a team's boxes share. It is apart from Format, so that they can be
// upgraded one at a time.
const teamFormat = 1

// ErrNewer is wrapped by the refusal of state that a later release wrote.
var ErrNewer = errors.New("a newer VIGIL wrote this state")

// CheckFormat refuses state that a later release wrote.
func CheckFormat(stored int) error {
	if stored > Format {
		return fmt.Errorf("%w: it has format %d, and this one knows only up to %d: "+
			"install the newer VIGIL again, or move the state folder away to start afresh", ErrNewer, stored, Format)
	}
	return nil
}

// checkFormat stamps a new or an older graph with the format, and refuses a newer one.
func checkFormat(ctx context.Context, client *redis.Client, key string) error {
	stamp := struct{ Format int }{Format}
	if key == teamName {
		stamp.Format = teamFormat
	}
	reply, err := send(ctx, client, key, "GRAPH.QUERY", queries.Get("format"), stamp)
	if err != nil {
		return err
	}
	rows, err := decodeRows[struct{ Format int }](reply)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := CheckFormat(row.Format); err != nil {
			return err
		}
	}
	return nil
}

// prepare checks the stored format, then makes any index that is missing.
func prepare(ctx context.Context, client *redis.Client, key string) error {
	if err := checkFormat(ctx, client, key); err != nil {
		return err
	}
	for _, name := range indexQueries() {
		_, err := send(ctx, client, key, "GRAPH.QUERY", queries.Get(name), nil)
		if err != nil && !strings.Contains(err.Error(), "already indexed") {
			return err
		}
	}
	return nil
}

func indexQueries() (names []string) {
	for _, q := range queries.All() {
		if strings.HasPrefix(q.Name, "index_") {
			names = append(names, q.Name)
		}
	}
	return names
}

// awaitIndexes waits out the time after a start in which the server is still
// building its indexes, and would answer every lookup with a scan.
func awaitIndexes(ctx context.Context, client *redis.Client, key string) error {
	type index struct{ Status string }
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		reply, err := send(ctx, client, key, "GRAPH.RO_QUERY", queries.Get("indexes"), nil)
		if err != nil {
			return err
		}
		indexes, err := decodeRows[index](reply)
		if err != nil || !slices.ContainsFunc(indexes, func(i index) bool { return i.Status != "OPERATIONAL" }) {
			return err
		}
		time.Sleep(pause)
	}
}
