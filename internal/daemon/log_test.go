package daemon

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestTheLogIsMasked(t *testing.T) {
	var out strings.Builder
	log := slog.New(maskedLog{slog.NewTextHandler(&out, nil), strings.NewReplacer("tulip", "X").Replace})
	log.With("file", "/tulip").WithGroup("g").Warn("failed", "error", errors.New("/a/tulip"), "hosts", []string{"tulip.example"}, "uid", 7)
	if want := "msg=failed file=/X g.error=/a/X g.hosts=[X.example] g.uid=7\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("logged %q", out.String())
	}
}
