package risk

import (
	"math/rand/v2"
	"testing"

	"vigil/policy"
)

func TestTheScoreOnlyTightens(t *testing.T) {
	signs := []policy.Sign{
		Forbidden, OutsideGoal, WideningAccess, UnnamedRecipient, RepeatedFailures, NewTool, NewDestination,
		SecretInCall, SecretSeen, PrivateData, HiddenInstructions, UntrustedGrounds, PlantedTarget,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		underContract, hasEffects, isOpaque := random.IntN(2) == 0, random.IntN(2) == 0, random.IntN(2) == 0
		var signals []policy.Signal
		last := verdict(nil, underContract, hasEffects, isOpaque)
		for _, i := range random.Perm(len(signs)) {
			signals = append(signals, policy.Signal{Sign: signs[i]})
			o := verdict(signals, underContract, hasEffects, isOpaque)
			if last.Verdict.StricterThan(o.Verdict) || o.Risk.Score < last.Risk.Score || o.Risk.Score > 100 {
				t.Fatalf("%+v took %s at %d to %s at %d", signals, last.Verdict, last.Risk.Score, o.Verdict, o.Risk.Score)
			}
			if !underContract && !has(signals, HiddenInstructions) && o.Verdict != "" {
				t.Fatalf("%+v changed a verdict under the defaults", signals)
			}
			last = o
		}
	}
}
