package api

import "encoding/json"

// Query runs read-only Cypher over every user's data, for root alone.
const Query Call[string, Rows] = "query"

// Rows is a query's answer. Each value stays JSON, so that no large integer is rounded.
type Rows struct {
	Columns []string            `json:"columns"`
	Rows    [][]json.RawMessage `json:"rows"`
}
