package daemon

import (
	"context"
	"log/slog"

	"vigil/internal/secrets/fingerprint"
)

// maskedLog masks the values of each record before it is logged. An error can name any file or host.
type maskedLog struct {
	slog.Handler
	mask func(string) string
}

func (l maskedLog) Handle(ctx context.Context, record slog.Record) error {
	masked := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		masked.AddAttrs(l.masked(attr))
		return true
	})
	return l.Handler.Handle(ctx, masked)
}

func (l maskedLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	for i := range attrs {
		attrs[i] = l.masked(attrs[i])
	}
	return maskedLog{l.Handler.WithAttrs(attrs), l.mask}
}

func (l maskedLog) WithGroup(name string) slog.Handler {
	return maskedLog{l.Handler.WithGroup(name), l.mask}
}

func (l maskedLog) masked(attr slog.Attr) slog.Attr {
	text := attr.Value.Resolve().String()
	if masked := l.mask(text); masked != text {
		return slog.String(attr.Key, masked)
	}
	return attr
}

func (d *daemon) maskForLog(text string) string {
	if memory := d.loaded.Load(); memory != nil {
		return memory.Mask(text)
	}
	return fingerprint.Mask(text, nil, d.finder)
}
