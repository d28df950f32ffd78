package gateway

import (
	"errors"
	"strings"
	"testing"

	"vigil/internal/support/document"
	"vigil/internal/support/document/documenttest"
)

func TestRequestsPastTheLimitsAreRefused(t *testing.T) {
	r := newRig(t)
	for name, messages := range map[string]string{
		"many items":  strings.Repeat("0,", 1<<20) + "0",
		"many values": "[" + strings.Repeat("0,", 1<<20) + "0]",
		"deep":        strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
	} {
		documenttest.Bounded(t, name, len(messages), func() {
			if _, err := r.split([]byte(`{"messages":[` + messages + "]}")); !errors.Is(err, document.ErrLimit) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func TestADeepEventDoesNotOverflowTheStack(t *testing.T) {
	data := strings.Repeat("[", 8<<20)
	documenttest.Bounded(t, "event", len(data), func() {
		if err := new(stream).handle(event{data: data}); err == nil {
			t.Error("the event is passed on")
		}
	})
}
