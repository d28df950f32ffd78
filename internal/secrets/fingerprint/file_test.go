package fingerprint

import (
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"vigil/internal/secrets/secretstest"
)

func TestSizeEndsNoSearch(t *testing.T) {
	m := secretstest.NewMaker()
	secret := m.Token(30)
	x := indexOf(secret)
	quickly := secretstest.Through(func(w io.Writer) *gzip.Writer { return secretstest.Must(gzip.NewWriterLevel(w, gzip.BestSpeed)) })
	blank, noise := strings.Repeat("\x00", maxFile), m.Noise(1<<20)
	for name, file := range map[string]string{
		"across two parts":                blank[len(secret)/2:] + secret,
		"in a stream that two parts hold": blank[len(noise)/2:] + quickly(noise+filler+secret+filler),
		"late in a long stream":           quickly(noise + blank + filler + secret + filler),
	} {
		if ids, err := x.FindIn(strings.NewReader(file)); err != nil || len(ids) != 1 {
			t.Errorf("%s: %v, %v", name, ids, err)
		}
	}
	if _, err := x.FindIn(strings.NewReader(zstandard(blank + blank + secret))); !errors.Is(err, ErrLimit) {
		t.Errorf("a bomb gave %v", err)
	}
}
