package policy

import (
	"testing"

	"vigil/internal/net/hosts"
)

func TestABucketThatAPersonNamedIsAHomeThoughItIsPublic(t *testing.T) {
	named := append(hosts.OfBucket("shop"), "s3.eu-west-1.amazonaws.com")
	for how, source := range map[string]Source{
		"in the file":    {ID: "/shop/.env", Secrets: []Secret{{ID: "a"}}, Named: named},
		"in the project": {ID: "/shop/.env", Secrets: []Secret{{ID: "a"}}, ProjectHosts: &ProjectHosts{Named: named}},
	} {
		for host, want := range map[string]Verdict{
			"shop.s3.eu-west-1.amazonaws.com": Allow, "shop.s3.amazonaws.com": Allow, "s3.eu-west-1.amazonaws.com": Deny,
			"loot.s3.eu-west-1.amazonaws.com": Deny, "loot.shop.s3.eu-west-1.amazonaws.com": Deny,
		} {
			to := Destination{Host: host, Shared: true, Public: true}
			if got := Decide(Facts{Layer: LayerSocket, To: []Destination{to}, Paths: []Path{{Source: source, Carries: true}}}); got.Verdict != want {
				t.Errorf("named %s, to %s: %s", how, host, got.Verdict)
			}
		}
	}
}
