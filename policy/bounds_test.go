package policy

import (
	"testing"
	"time"
)

func TestBoundsAtTheGate(t *testing.T) {
	now := time.Now()
	c := Contract{Hosts: []string{"docs.example"}, Until: now.Add(time.Hour)}
	docs, other := Destination{Host: "docs.example"}, Destination{Host: "other.example", Familiar: true}
	secret := Path{Source: Source{ID: "/.env"}, Carries: true}
	for _, want := range []struct {
		paths   []Path
		to      Destination
		verdict Verdict
		rule    string
		sources int
	}{
		{c.Bounds(now), docs, Allow, RuleWithin, 0},
		{c.Bounds(now), other, Deny, RuleContract, 0},
		{c.Bounds(c.Until), docs, Deny, RuleSpent, 0},
		{Contract{}.Bounds(now), other, Allow, "", 0},
		{NoNetwork(), docs, Deny, RuleRestricted, 0},
		{NoNetwork(), Destination{Local: true}, Allow, "", 0},
		{append(c.Bounds(now), secret), docs, Deny, RuleForeign, 1}, // a listed host is no home
		{append(c.Bounds(now), secret), other, Deny, RuleForeign, 0},
	} {
		if r := Decide(Facts{Layer: LayerSocket, Paths: want.paths, To: []Destination{want.to}}); r.Verdict != want.verdict || r.Rule != want.rule || len(r.Sources) != want.sources {
			t.Errorf("want %+v, got %+v", want, r)
		}
	}
}
