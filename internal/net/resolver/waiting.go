package resolver

import (
	"context"
	"time"
)

// awaitRuling returns the ruling on a lookup, which may have to wait for a person. The caller holds a slot.
//
// A person takes a minute, and over UDP a resolver gives up after seconds. So shortly before it would, awaitRuling reports
// that the asker is to be diverted: a truncated answer sends it to TCP, where glibc waits without limit, and others start
// their timer afresh.
func (s *Server) awaitRuling(ctx context.Context, lookup Lookup) (ruling Ruling, divert bool) {
	began := time.Now()
	for ruling = s.rule(ctx, lookup); ruling.Until != nil; ruling = s.rule(ctx, lookup) {
		var late <-chan time.Time
		if !lookup.TCP {
			late = time.After(ruling.Timeout*4/5 - time.Since(began))
		}
		if !s.wait(ctx, ruling.Until, late) {
			s.diverted.Add(lookup.Name, struct{}{})
			return Ruling{}, !lookup.TCP
		}
		lookup.Waited = true
	}
	return ruling, false
}

// wait reports whether until was closed in time. Meanwhile the caller's slot is free for lookups that need not wait.
func (s *Server) wait(ctx context.Context, until <-chan struct{}, late <-chan time.Time) bool {
	select {
	case s.seats <- struct{}{}:
	default:
		return false
	}
	<-s.slots
	defer func() {
		s.slots <- struct{}{}
		<-s.seats
	}()
	select {
	case <-until:
		return true
	case <-late:
	case <-ctx.Done():
	}
	return false
}
