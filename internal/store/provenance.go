package store

import (
	"cmp"
	"context"
	"strings"
	"time"

	"vigil/graph"
	"vigil/policy"
)

// provenanceLimit is how long a verdict waits for the graph.
const provenanceLimit = 20 * time.Millisecond

// Provenance returns the paths to each known value: source, the call that read it
// last if any did, value. It asks the graph; where that is down, late or behind,
// the working set gives the same sources, and only the call's label is poorer.
func (u *User) Provenance(ctx context.Context, valueIDs []string) map[string][]policy.Path {
	if len(valueIDs) == 0 {
		return nil
	}
	stored := map[string]graph.Provenance{}
	if g := u.memory.graph; g.Status().Err == nil {
		ctx, cancel := context.WithTimeout(ctx, provenanceLimit)
		rows, err := g.Provenance(ctx, u.uid, valueIDs)
		cancel()
		if err != nil {
			u.memory.log.Debug("provenance comes from the working set", "cause", err)
		}
		for _, row := range rows {
			stored[row.Value] = row
		}
	}

	u.mu.RLock()
	defer u.mu.RUnlock()
	paths := make(map[string][]policy.Path, len(valueIDs))
	for _, id := range valueIDs {
		v, known := u.values[id]
		if !known || paths[id] != nil {
			continue
		}
		p := stored[id]
		if len(p.Sources) != len(v.Sources) { // sources are only ever added
			p.Sources = v.Sources
		}
		if p.Reader.ID != v.Reader {
			p.Reader = graph.Call{ID: v.Reader}
		}
		for _, source := range u.governing(id, p.Sources) {
			path := policy.Path{Source: source, Carries: true}
			if p.Reader.ID != "" {
				path.Via = append(path.Via, policy.Node{Kind: policy.KindCall, ID: p.Reader.ID, Label: callLabel(p.Reader)})
			}
			value := policy.Node{Kind: policy.KindValue, ID: id, Label: "a secret"}
			if secret := u.secret(source.ID, id); secret != nil {
				value.Label = cmp.Or(secret.Name, value.Label)
			}
			path.Via = append(path.Via, value)
			paths[id] = append(paths[id], path)
		}
	}
	return paths
}

func callLabel(c graph.Call) string {
	return cmp.Or(strings.Trim(c.Tool+": "+c.Summary, ": "), "an earlier call")
}
