package store

import (
	"bytes"
	"encoding/gob"
	"testing"

	"vigil/graph"
)

func TestFactsAreEncodedAsByANewEncoder(t *testing.T) {
	gob.Register(graph.Rule{})
	source, other := spooled{UID: 1, Source: &graph.Source{ID: "a"}}, spooled{UID: 2, Other: graph.Rule{ID: "b"}}
	for i, facts := range [][]spooled{{source}, {source}, {source, other}, {other}, {source}, {other}, {}} {
		var want bytes.Buffer
		if err := gob.NewEncoder(&want).Encode(facts); err != nil {
			t.Fatal(err)
		}
		if got, err := appendGob(nil, facts); err != nil || !bytes.Equal(got, want.Bytes()) {
			t.Errorf("frame %d differs: %v", i, err)
		}
	}
}
