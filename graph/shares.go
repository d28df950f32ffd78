package graph

import (
	"context"
	"fmt"
	"slices"
)

// sharePage is the most shares in one reply. It is below the cap on rows that
// FalkorDB's container image sets.
const sharePage = 1000

// Share is one box's word to a member's other boxes that a value is a secret.
type Share struct {
	Box   string
	ID    string // the value's
	Print string
	Name  string
	Label string   // where it was found, for people
	Homes []string // of the secret itself
	Named []string // by its source
}

// Member is a person whose boxes share fingerprints.
type Member struct {
	Name string
	// Seq counts the shares written for the member.
	Seq int64
}

// Announced receives after another box has shared something. It is for one receiver.
func (g *Graph) Announced() <-chan struct{} { return g.server.announced }

// ClaimTeam records a check value of the team's hashing key. It reports false if
// the team uses another key.
func (g *Graph) ClaimTeam(ctx context.Context, check string) (bool, error) {
	return g.claim(ctx, teamName, "claim_team", check)
}

// Members lists those for whom anything was shared.
func (g *Graph) Members(ctx context.Context) ([]Member, error) {
	return rows[Member](g.server.send(ctx, teamName, "GRAPH.RO_QUERY", "members", nil))
}

// Share stores shares for a member, and announces them. Each replaces the same
// box's share of the same value.
func (g *Graph) Share(ctx context.Context, member string, shares []Share) error {
	if len(shares) == 0 {
		return nil
	}
	type row struct {
		Key   string
		Props Share
	}
	for some := range slices.Chunk(shares, batchRows) {
		var rows []row
		for _, s := range some {
			rows = append(rows, row{digest(fmt.Sprintf("%q %q %q", member, s.Box, s.ID)), s})
		}
		if _, err := g.server.send(ctx, teamName, "GRAPH.QUERY", "put_share", struct {
			Member, Name string
			Rows         []row
		}{digest(member), member, rows}); err != nil {
			return err
		}
	}
	client, err := connectionOf(g.server)
	if err != nil {
		return err
	}
	return client.Publish(ctx, teamName, g.server.name).Err()
}

// Shares returns what was written for a member since its Seq was after, and the
// Seq to ask from next time.
func (g *Graph) Shares(ctx context.Context, member string, after int64) (shares []Share, next int64, err error) {
	for {
		page, err := rows[struct {
			Seq   int64
			Share Share
		}](g.server.send(ctx, teamName, "GRAPH.RO_QUERY", "shares", struct {
			Member      string
			After, Most int64
		}{digest(member), after, sharePage}))
		if err != nil {
			return nil, 0, err
		}
		for _, row := range page {
			shares, after = append(shares, row.Share), row.Seq
		}
		if len(page) < sharePage {
			return shares, after, nil
		}
	}
}
