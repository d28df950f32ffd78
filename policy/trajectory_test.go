package policy

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTheScoreOnlyTightens(t *testing.T) {
	signs := []Sign{
		OutsideGoal, WideningAccess, UnnamedRecipient, RepeatedFailures, NewTool, NewDestination,
		SecretInCall, SecretSeen, PrivateData, HiddenInstructions, UntrustedGrounds, PlantedTarget,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		cut := Ruling{Verdict: []Verdict{Allow, Rewrite, Ask, Deny}[random.IntN(4)]}
		s := Step{Effects: Effects()[:random.IntN(2)], Opaque: random.IntN(2) == 0, Confinable: random.IntN(2) == 0}
		if random.IntN(2) == 0 {
			s.Contract = &Contract{Approve: Effects()[:random.IntN(2)]}
		}
		last := cut
		for _, i := range random.Perm(len(signs)) {
			s.Signals = append(s.Signals, Signal{Sign: signs[i]})
			scored, own := Scored(cut, s)
			r := scored.Tighten(own)
			if last.Verdict.StricterThan(r.Verdict) || r.Score < last.Score || r.Score > 100 {
				t.Fatalf("%+v took %s at %d to %s at %d", s, last.Verdict, last.Score, r.Verdict, r.Score)
			}
			if s.Contract == nil && !has(s.Signals, HiddenInstructions) && r.Verdict != cut.Verdict {
				t.Fatalf("%+v changed a verdict under the defaults", s)
			}
			last = r
		}
	}
}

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
