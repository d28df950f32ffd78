package querycheck

import (
	"reflect"
	"testing"
)

func TestTheSampleSetsEveryField(t *testing.T) {
	s := newSample()
	for _, record := range []any{s.session, s.reader, s.process, s.source, s.value, s.file, s.file.Derived[0], s.approval, s.decision, s.decision.Ruling} {
		for field, value := range reflect.ValueOf(record).Fields() {
			if value.IsZero() && field.Tag.Get("graph") != "-" { // the graph is never given those
				t.Errorf("%T.%s is not set, so a query that leaves it out would pass", record, field.Name)
			}
		}
	}
}
