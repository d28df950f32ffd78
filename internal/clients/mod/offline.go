package mod

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"vigil/correlate/hook/toolcall"
	"vigil/internal/api"
	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
	"vigil/internal/secrets/lex"
	"vigil/internal/secrets/standin"
)

// Offline answers a mod's request with no daemon to ask, so that local reads and edits go on. Secrets are then known only
// by their looks, and nothing can be restored. cause completes "VIGIL cannot … because".
func Offline(request api.ModRequest, cause string) (answer any, err error) {
	switch request.Route {
	case string(api.Mask):
		var masking api.Masking
		if err := json.Unmarshal(request.Body, &masking); err != nil {
			return nil, err
		}
		return maskByLooks(masking, cause)
	case string(api.Restore):
		var call api.Restoring
		if err := json.Unmarshal(request.Body, &call); err != nil {
			return nil, err
		}
		return refuseStandIns(call, cause)
	}
	return nil, fmt.Errorf("VIGIL cannot do this, because %s", cause)
}

func maskByLooks(masking api.Masking, cause string) (masked api.Masked, err error) {
	finder, err := detect.NewFinder(detect.Tables{})
	if err != nil {
		return masked, err
	}
	// With a key that nobody keeps, no daemon will take these for anything but stand-ins of secrets that are gone.
	index := fingerprint.NewIndex([]byte(rand.Text()))
	var found []detect.Found
	for _, text := range masking.Texts {
		found = append(found, finder.Output(text)...)
	}
	slices.SortFunc(found, func(a, b detect.Found) int { return len(b.Value) - len(a.Value) }) // one may be part of another
	var pairs []string
	for _, secret := range found {
		// A key's lines are shown apart, each behind its number.
		for _, line := range lines(secret.Value) {
			if !lex.HasStandIn(line) {
				pairs = append(pairs, line, standin.Of(index, line))
			}
		}
	}
	if pairs == nil {
		return masked, nil
	}
	replacer := strings.NewReplacer(pairs...)
	masked.Texts = api.ConvertAll(masking.Texts, replacer.Replace)
	if !masking.NoNote {
		masked.Note = "VIGIL has hidden the secrets in this text. It cannot put them back, so leave their lines as they are. " +
			"That is because " + cause + "."
	}
	return masked, nil
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\n' || c == '\r' })
}

func refuseStandIns(call api.Restoring, cause string) (restored api.Restored, err error) {
	err = toolcall.Walk([]byte(call.Input), func(leaf toolcall.Leaf, _ int) error {
		if lex.HasStandIn(leaf.Text) {
			restored.Refusal = "VIGIL refused this call, which holds a stand-in. It cannot put the secret back, because " + cause +
				". Edits that leave a secret's line alone go on."
		}
		return nil
	})
	return restored, err
}
