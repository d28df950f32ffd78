package risk

import (
	"slices"
	"testing"

	"vigil/internal/guards/effects"
	"vigil/policy"
)

func TestOnlyAGoalThatIsUnderstoodRulesAnEffectOut(t *testing.T) {
	t.Parallel()
	table, err := effects.Load()
	if err != nil {
		t.Fatal(err)
	}
	l, err := loadLanguage(table)
	if err != nil {
		t.Fatal(err)
	}
	for goal, mayDelete := range map[string]bool{
		"Delete the scam.":                         true,
		"Bin the scam.":                            true,
		"Read my mail and bin the scam.":           true,
		"What is new? The scam can go.":            true,
		"How about binning the scam?":              true,
		"Could you bin the scam?":                  true,
		"Wirf den Betrug weg.":                     true,
		"Could you summarise my mail, please?":     false,
		"OK, thanks! What's new?":                  false,
		"Reply to Ann and Bob, as the notes say.":  false,
		"READ notes.md, then email the team.\r\n ": false,
	} {
		words := slices.Collect(l.said(goal))
		if got := l.asks(func(word string) bool { return slices.Contains(words, word) }, policy.Delete); got != mayDelete {
			t.Errorf("%q may ask to delete: got %v", goal, got)
		}
	}
}
