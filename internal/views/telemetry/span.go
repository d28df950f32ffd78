package telemetry

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// maxText is the most bytes in a name or an attribute.
const maxText = 1024

type attribute = *commonpb.KeyValue

// span can change until it is released for export, and can be given children even after that.
type span struct {
	trace  [16]byte
	id     [8]byte
	parent *span
	// active is when anything last happened in it or below it.
	active time.Time
	ended  bool
	data   *tracepb.Span // nil once released
}

// newSpan starts a span under parent, or with nil a trace.
func newSpan(parent *span, name string, start time.Time, attributes ...attribute) *span {
	s := &span{parent: parent}
	s.data = &tracepb.Span{
		TraceId: s.trace[:], SpanId: s.id[:], Name: valid(name), Kind: tracepb.Span_SPAN_KIND_INTERNAL,
		StartTimeUnixNano: nanos(start), Attributes: present(attributes...),
	}
	rand.Read(s.id[:])
	if parent == nil {
		rand.Read(s.trace[:])
	} else {
		s.trace, s.data.ParentSpanId = parent.trace, parent.id[:]
	}
	s.touch(start)
	return s
}

func (s *span) touch(at time.Time) {
	for ; s != nil; s = s.parent {
		if at.After(s.active) {
			s.active = at
		}
	}
}

// set adds attributes, in place of any with the same keys.
func (s *span) set(attributes ...attribute) {
	if s.data == nil {
		return
	}
	for _, a := range present(attributes...) {
		s.data.Attributes = append(slices.DeleteFunc(s.data.Attributes, func(old attribute) bool { return old.Key == a.Key }), a)
	}
}

// fail gives the span an error's status and type, unless it has one.
func (s *span) fail(kind string) {
	if s.data != nil && s.data.Status == nil {
		s.data.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR}
		s.set(text("error.type", kind))
	}
}

func (s *span) link(to *span) {
	if s.data != nil {
		s.data.Links = append(s.data.Links, &tracepb.Span_Link{TraceId: to.trace[:], SpanId: to.id[:]})
	}
}

func (s *span) release() (data *tracepb.Span) {
	data, s.data = s.data, nil
	return data
}

func releaseAll(spans []*span) []*tracepb.Span {
	all := make([]*tracepb.Span, len(spans))
	for i, s := range spans {
		all[i] = s.release()
	}
	return all
}

func nanos(t time.Time) uint64 { return uint64(max(0, t.UnixNano())) }

// valid fits any bytes into a protobuf string. One path that is not UTF-8 would spoil a whole batch.
func valid(s string) string { return strings.ToValidUTF8(s[:min(len(s), maxText)], "\uFFFD") }

// text gives nil for an empty value, as flag does for false.
func text(key, value string) attribute {
	if value == "" {
		return nil
	}
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: valid(value)}}}
}

func number(key string, value int) attribute {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(value)}}}
}

func flag(key string, value bool) attribute {
	if !value {
		return nil
	}
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: true}}}
}

func present(attributes ...attribute) []attribute {
	return slices.DeleteFunc(attributes, func(a attribute) bool { return a == nil })
}
