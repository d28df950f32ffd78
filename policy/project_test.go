package policy

import "testing"

func TestDestinations(t *testing.T) {
	shop := Workplace{Project{Root: "/shop"}, &ProjectHosts{
		Homes: []string{"api.model.example", "forge.example"}, Named: []string{"maps.example", "chat.example", "github.io"},
		Approved: []string{"docs.example", "paste.example"},
	}}
	secrets := []Secret{{ID: "a"}}
	own := Source{ID: "/shop/.env", Secrets: secrets, Project: shop.Project, ProjectHosts: shop.Hosts}
	other := Source{ID: "/books/.env", Secrets: secrets, Project: Project{Root: "/books"}, ProjectHosts: &ProjectHosts{}}
	joined := Source{ID: "env:KEY", Secrets: secrets, ProjectHosts: shop.Hosts}
	unjudged := Source{ID: "unknown:lost"}
	var (
		fonts  = Destination{Host: "fonts.example", DeadEnd: true}
		docs   = Destination{Host: "docs.example"}
		maps   = Destination{Host: "maps.example"}
		model  = Destination{Host: "api.model.example", Shared: true}
		paste  = Destination{Host: "paste.example", Shared: true, Public: true}
		tenant = Destination{Host: "thief.chat.example", Shared: true}
	)
	const carries, mayCarry = true, false
	for name, c := range map[string]struct {
		source  Source
		carries bool
		to      Destination
		rule    string
		joins   bool
	}{
		"dead end":                        {own, carries, fonts, RuleDeadEnd, false},
		"dead end, from outside":          {cloud, carries, fonts, RuleForeign, true},
		"dead end, weak from outside":     {cloud, mayCarry, fonts, RuleDeadEnd, false},
		"dead end, out of bounds":         {NoNetwork()[0].Source, carries, fonts, RuleRestricted, false},
		"another source's host":           {own, carries, maps, RuleProject, false},
		"its subdomain":                   {own, carries, Destination{Host: "eu.maps.example"}, RuleProject, false},
		"a name that ends the same":       {own, carries, Destination{Host: "thiefmaps.example"}, RuleForeign, false},
		"a shared host's subdomain":       {own, carries, tenant, RuleForeign, false},
		"a subdomain that anyone can get": {own, carries, Destination{Host: "thief.github.io"}, RuleForeign, false},
		"an issuer's subdomain":           {own, carries, Destination{Host: "x.api.model.example"}, RuleForeign, false},
		"another source's issuer":         {own, carries, model, RuleProject, false},
		"another source's public issuer":  {own, carries, forge, RuleForeign, false},
		"approved":                        {own, carries, docs, RuleProject, false},
		"approved and public":             {own, carries, paste, RuleProject, false},
		"an approved host's subdomain":    {own, carries, Destination{Host: "forms.docs.example"}, RuleForeign, false},
		"a stranger's":                    {own, mayCarry, thief, RuleForeign, false},
		"another project's secret":        {other, carries, docs, RuleForeign, false},
		"another project's weak mark":     {other, mayCarry, docs, RuleProject, false},
		"a weak mark from outside":        {cloud, mayCarry, docs, RuleForeign, true},
		"from outside, to a stranger":     {cloud, carries, thief, RuleForeign, false},
		"joined":                          {joined, carries, maps, RuleProject, false},
		"what was not judged cannot join": {unjudged, carries, maps, RuleForeign, false},
	} {
		t.Run(name, func(t *testing.T) {
			o := Decide(Facts{Layer: LayerSocket, Here: shop, To: []Destination{c.to}, Paths: []Path{{Source: c.source, Carries: c.carries}}})
			if stopped := c.rule == RuleForeign || c.rule == RuleRestricted; o.Rule != c.rule || o.Joins.Exists() != c.joins || (o.Verdict == Deny) != stopped {
				t.Errorf("got %s by %s, joining %v: %s", o.Verdict, o.Rule, o.Joins, o.Reason)
			}
		})
	}
}

func TestTheHookJudgesEachSecretByItself(t *testing.T) {
	hosts := &ProjectHosts{Named: []string{"maps.example", "pay.example"}, Approved: []string{"docs.example"}}
	source := func(homes ...string) Source {
		return Source{
			ID: "/shop/.env", Secrets: []Secret{{ID: "a", Name: "KEY", Homes: homes}}, Named: hosts.Named,
			Approved: []string{"ci.example"}, ProjectHosts: hosts,
		}
	}
	for _, c := range []struct {
		source Source
		to     Destination
		want   Verdict
	}{
		{source("pay.example"), Destination{Host: "pay.example"}, Allow},
		{source("pay.example"), Destination{Host: "api.pay.example"}, Allow},
		{source("pay.example"), Destination{Host: "ci.example"}, Allow},
		{source("pay.example"), Destination{Local: true}, Allow},
		{source("pay.example"), Destination{Host: "maps.example"}, Deny},
		{source("pay.example"), Destination{Host: "docs.example"}, Deny},
		{source("pay.example"), Destination{Host: "fonts.example", DeadEnd: true}, Deny},
		{source(), Destination{Host: "maps.example"}, Allow},
		{source(), Destination{Host: "docs.example"}, Allow},
		{source(), thief, Deny},
	} {
		paths := []Path{{Source: c.source, Carries: true, Via: []Node{{KindValue, "a", "KEY"}}}}
		arguments := []Argument{{Name: "command", Holds: []Holding{{Paths: paths, Fixed: true}}}}
		if o := Decide(Facts{Layer: LayerHook, To: []Destination{c.to}, Arguments: arguments}); o.Verdict != c.want {
			t.Errorf("with the homes %v, to %v: %s: %s", c.source.Secrets[0].Homes, c.to, o.Verdict, o.Reason)
		}
	}
}
