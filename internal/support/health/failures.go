package health

import (
	"cmp"
	"slices"
	"sync"
)

// Operation is something that a part of the daemon does again and again, and that can fail.
type Operation struct {
	Code Code
	// What completes "Could not …".
	What string
	// Mends is set if each attempt does the whole job, so that a success makes up for earlier failures.
	// Clearing one socket does nothing for the socket before it, so that kind of failure stays on record.
	Mends bool

	user uint32
}

// For returns the operation as done for one user, whose success says nothing of another's.
func (o Operation) For(uid uint32) Operation {
	o.user = uid
	return o
}

// Failures keeps the failures of each operation apart. The zero value is empty, and safe for concurrent use.
type Failures struct {
	mu     sync.Mutex
	failed map[Operation]failure
}

type failure struct {
	count  int
	latest error
}

// Record notes how an attempt went, and reports whether it is a failure that was not on record yet.
func (f *Failures) Record(op Operation, err error) (first bool) {
	if err == nil && !op.Mends {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		delete(f.failed, op)
		return false
	}
	if f.failed == nil {
		f.failed = map[Operation]failure{}
	}
	count := f.failed[op].count + 1
	f.failed[op] = failure{count, err}
	return count == 1
}

// Warnings returns one warning for each operation with a failure on record.
func (f *Failures) Warnings() (warnings []Warning) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for op, failed := range f.failed {
		if op.Mends {
			warnings = append(warnings, op.Code.Warnf("Could not %s: %v.", op.What, failed.latest))
		} else {
			warnings = append(warnings, op.Code.Warnf("Could not %s: %v. Such failures since vigild started: %d. Restart it.",
				op.What, failed.latest, failed.count))
		}
	}
	slices.SortFunc(warnings, func(a, b Warning) int { return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Text, b.Text)) })
	return warnings
}
