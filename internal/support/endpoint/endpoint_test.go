package endpoint

import (
	"errors"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text      string
		err       error
		cleartext bool
	}{
		{text: " HTTPS://api.example/v1 "},
		{text: "http://LOCALHOST:11434"},
		{text: "http://[::1]:4318"},
		{text: "http://api.example", cleartext: true},
		{text: "http://localhost.api.example", cleartext: true},
		{text: "https://me:word@api.example", err: ErrLogin},
		{text: "https://me:wo/rd@api.example", err: ErrLogin},
		{text: "grpc://me@api.example", err: ErrLogin},
		{text: "grpc://api.example", err: ErrNotHTTP},
		{text: "api.example:4318", err: ErrNotHTTP},
		{text: "https://", err: ErrNotHTTP},
	} {
		if u, err := Parse(c.text); !errors.Is(err, c.err) || err == nil && Cleartext(u) != c.cleartext {
			t.Errorf("%q gives %v, %v; want %+v", c.text, u, err, c)
		}
	}
}
