package detect_test

import (
	"slices"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/fingerprint"
)

func values(found []detect.Found) []string {
	var out []string
	for _, f := range found {
		out = append(out, f.Value)
	}
	return slices.Compact(slices.Sorted(slices.Values(out)))
}

// minFindable is how many letters and digits a value needs to be found again.
const minFindable = 5

func indexOf(values ...string) *fingerprint.Index {
	x := fingerprint.NewIndex([]byte("a key for tests"))
	for _, value := range values {
		x.Add(x.Print(value))
	}
	return x
}
