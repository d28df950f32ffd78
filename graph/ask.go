package graph

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	falkordb "github.com/FalkorDB/falkordb-go/v2"
	"github.com/redis/go-redis/v9"
)

// Limits bound a query that a person wrote. All must be set.
type Limits struct {
	Time time.Duration
	// Bytes bounds the answer as the server sends it, and Memory what the server uses to work it out.
	Bytes, Memory int64
}

// Answer is what such a query returned. Its values can all be written as JSON: a node is its
// labels and properties, an edge its type and properties, and a path its nodes and edges.
type Answer struct {
	Columns []string // none if there are no rows
	Rows    [][]any
}

// Ask runs read-only Cypher over every user's data. Such queries run one at a time, since the
// server has two threads and one must be left for verdicts.
func (g *Graph) Ask(ctx context.Context, text string, limits Limits) (Answer, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if text == "" || strings.Contains(text, "\x00") {
		return Answer{}, errors.New("the query is empty, or is not plain UTF-8 text")
	}
	ctx, cancel := context.WithTimeout(ctx, limits.Time+time.Second) // the server's own limit comes first
	defer cancel()
	select {
	case asking <- struct{}{}:
		defer func() { <-asking }()
	case <-ctx.Done():
		return Answer{}, errors.New("another query is still running; try again")
	}
	shared, err := connectionOf(g.server)
	if err != nil {
		return Answer{}, err
	}
	if g.Status().PID != 0 { // the setting is the whole server's, so it must be ours
		restore, err := capMemory(ctx, shared, limits.Memory)
		if err != nil {
			return Answer{}, fmt.Errorf("%w: %w", ErrDown, err)
		}
		defer restore()
	}

	var left atomic.Int64
	left.Store(limits.Bytes)
	client := metered(shared, &left)
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })() // the library takes no context
	answer, err := ask(ctx, client, g.server.name, text, limits.Time)
	switch {
	case left.Load() < 0:
		return Answer{}, fmt.Errorf("the answer is larger than %d KiB; add a LIMIT, or return fewer properties", limits.Bytes>>10)
	case err == nil:
		return answer, nil
	case ctx.Err() != nil || strings.HasPrefix(err.Error(), "Query timed out"):
		return Answer{}, fmt.Errorf("the query took longer than %s; narrow its MATCH, or add a LIMIT", limits.Time)
	}
	return Answer{}, limits.explain(err)
}

// explain puts the server's refusal of a query in plain words.
func (l Limits) explain(err error) error {
	switch {
	case strings.Contains(err.Error(), "mem consumption exceeded"):
		return fmt.Errorf("the query needs more than %d MiB; narrow its MATCH, or collect less", l.Memory>>20)
	case strings.Contains(err.Error(), "only on read-only queries"):
		return errors.New("the query would change the graph, and only reading is allowed")
	}
	return err
}

// vet checks that a query parses, and reads nothing but the graph.
func vet(ctx context.Context, client *redis.Client, name, text string) error {
	plan, err := client.Do(ctx, "GRAPH.EXPLAIN", name, text).Result()
	if err == nil && strings.Contains(fmt.Sprint(plan), "Load CSV") {
		return errors.New("LOAD CSV is not allowed: a query reads only the graph")
	}
	return err
}

// asking has room for the one query that this process has running.
var asking = make(chan struct{}, 1)

func capMemory(ctx context.Context, client *redis.Client, bytes int64) (restore func(), err error) {
	const setting = "QUERY_MEM_CAPACITY"
	before, err := client.Do(ctx, "GRAPH.CONFIG", "GET", setting).Slice()
	if err != nil {
		return nil, err
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		client.Do(ctx, "GRAPH.CONFIG", "SET", setting, before[len(before)-1]) // a server that does not answer is restarted
	}, client.Do(ctx, "GRAPH.CONFIG", "SET", setting, bytes).Err()
}

// metered returns a new client of the same server, which fails once it has read more than is left.
func metered(like *redis.Client, left *atomic.Int64) *redis.Client {
	options := *like.Options()
	options.PoolSize, options.PushNotificationProcessor = 1, nil
	options.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := like.Options().Dialer(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return meteredConn{conn, left}, nil
	}
	return redis.NewClient(&options)
}

type meteredConn struct {
	net.Conn
	left *atomic.Int64
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.left.Add(-int64(n)) < 0 {
		return 0, errors.New("too large")
	}
	return n, err
}

func ask(ctx context.Context, client *redis.Client, name, text string, limit time.Duration) (answer Answer, err error) {
	if err := vet(ctx, client, name, text); err != nil {
		return Answer{}, err
	}

	// On a type that it does not know, the library panics or leaves the row out.
	unknownType := errors.New("the answer holds a date, a duration, a vector or NaN; return toString() of it")
	defer func() {
		if recover() != nil {
			answer, err = Answer{}, unknownType
		}
	}()
	db := falkordb.FalkorDB{Conn: client}
	result, err := db.SelectGraph(name).ROQuery(text, nil, falkordb.NewQueryOptions().SetTimeout(int(limit.Milliseconds())))
	if err != nil {
		return Answer{}, err
	}
	for result.Next() {
		record := result.Record()
		if record == nil {
			return Answer{}, unknownType
		}
		answer.Columns, answer.Rows = record.Keys(), append(answer.Rows, plainList(record.Values()))
	}
	return answer, nil
}

func plainList[T any](values []T) []any {
	list := make([]any, len(values))
	for i, value := range values {
		list[i] = plain(value)
	}
	return list
}

// plain turns one of the library's values into one that JSON can hold.
func plain(value any) any {
	switch v := value.(type) {
	case string:
		return unquoter.Replace(v)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	case []any:
		return plainList(v)
	case map[string]any:
		for key, item := range v {
			v[key] = plain(item)
		}
	case *falkordb.Node:
		return map[string]any{"labels": v.Labels, "properties": plain(v.Properties)}
	case *falkordb.Edge:
		return map[string]any{"type": v.Relation, "properties": plain(v.Properties)}
	case falkordb.Path:
		return map[string]any{"nodes": plainList(v.Nodes), "edges": plainList(v.Edges)}
	}
	return value
}
