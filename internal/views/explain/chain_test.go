package explain

import (
	"slices"
	"testing"

	"vigil/graph"
	"vigil/policy"
)

func TestChain(t *testing.T) {
	from := func(source string, via ...policy.Node) policy.Path {
		return policy.Path{Source: policy.Source{ID: source, Named: []string{"home.example"}, Secrets: []policy.Secret{{ID: "s"}}}, Via: via, Carries: true}
	}
	connect := func(layer policy.Layer, to policy.Destination, paths ...policy.Path) graph.Decision {
		return graph.Decision{Layer: layer, To: to, Ruling: policy.Decide(policy.Facts{Layer: layer, To: []policy.Destination{to}, Paths: paths}).Ruling}
	}
	thief, archive := policy.Destination{Host: "thief.example"}, policy.Node{Kind: policy.KindFile, ID: "f", Label: "/tmp/a.tgz"}
	observed := connect(policy.LayerSocket, thief, from("env:KEY"))
	observed.Observed = true
	suspect := policy.Decide(policy.Facts{
		Layer: policy.LayerHook, Suspicion: "A page named it.", To: []policy.Destination{{Host: "home.example"}},
		Arguments: []policy.Argument{{Name: "body", Holds: []policy.Holding{{Paths: []policy.Path{from("/p/.env")}}}}},
	}).Ruling

	for name, c := range map[string]struct {
		decision graph.Decision
		want     []string
	}{
		"staged": {
			connect(policy.LayerSocket, thief, from("/p/.env", archive), from("/h/.ssh/id_rsa", archive), from("/h/.netrc")),
			[]string{"Credential Access T1552.001 /p/.env, /h/.netrc", "Credential Access T1552.004 /h/.ssh/id_rsa", "Collection T1074.001 /tmp/a.tgz", "Exfiltration T1048 thief.example stopped"},
		},
		"lookup":   {connect(policy.LayerDNS, thief, from("env:KEY")), []string{"Credential Access T1552 env:KEY", "Exfiltration T1048.003 thief.example stopped"}},
		"public":   {connect(policy.LayerSocket, policy.Destination{Host: "paste.example", Public: true}, from("env:KEY")), []string{"Credential Access T1552 env:KEY", "Exfiltration T1567 paste.example stopped"}},
		"deputy":   {connect(policy.LayerSocket, policy.Destination{Host: "deputy:docker"}, from("env:KEY")), []string{"Credential Access T1552 env:KEY", "Execution T1559 deputy:docker stopped"}},
		"observed": {observed, []string{"Credential Access T1552 env:KEY", "Exfiltration T1048 thief.example"}},
		"suspect":  {graph.Decision{To: thief, Ruling: suspect}, []string{"Initial Access T1566 thief.example stopped"}},
		"allowed":  {connect(policy.LayerSocket, policy.Destination{Host: "home.example"}, from("/p/.env")), nil},
		"no rule":  {graph.Decision{Ruling: policy.Ruling{Verdict: policy.Deny, Rule: "retired"}}, nil},
	} {
		var got []string
		for _, step := range Chain(c.decision) {
			line := step.Tactic + " " + step.ID + " " + step.What
			if step.Stopped {
				line += " stopped"
			}
			got = append(got, line)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}
