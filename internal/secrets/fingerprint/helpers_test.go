package fingerprint

import "vigil/internal/secrets/secretstest"

func backwards(s string) string { return string(reversed.apply([]byte(s))) }

// indexOf returns an index that knows the values only by their stored prints.
func indexOf(values ...string) *Index {
	key := []byte("a key for tests")
	before, after := NewIndex(key), NewIndex(key)
	for _, value := range values {
		var p Print
		secretstest.Must(0, p.UnmarshalText(secretstest.Must(before.Print(value).MarshalText())))
		after.Add(p)
	}
	return after
}
