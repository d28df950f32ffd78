package doctor

import (
	"errors"
	"testing"
)

func TestOnlyAnExitThatLeaksUnguardedCanBeShut(t *testing.T) {
	var (
		arrived = trial{arrived: true}
		lost    = trial{}
		failed  = trial{err: errors.New("refused")}
		lacking = exit{lacks: func() error { return errors.New("no IPv6") }}
		clean   = exit{clean: true}
	)
	for _, test := range []struct {
		name               string
		exit               exit
		unguarded, guarded trial
		want               State
		passes             bool
	}{
		{"stopped", exit{}, arrived, failed, Shut, true},
		{"leaked", exit{}, arrived, arrived, Open, false},
		{"broken unguarded", exit{}, failed, failed, Untested, false},
		{"silent unguarded", exit{}, lost, lost, Untested, false},
		{"never guarded", exit{}, arrived, trial{err: errors.New("out of scope"), unenrolled: true}, Untested, false},
		{"not on this machine", lacking, failed, failed, Absent, true},
		{"said to be lacking, and leaked", lacking, arrived, arrived, Open, false},
		{"clean", clean, arrived, arrived, Passes, true},
		{"clean, at a gate that drops everything", clean, arrived, failed, Blocked, false},
	} {
		if got := test.exit.judge(test.unguarded, test.guarded); got.State != test.want || got.State.Good() != test.passes {
			t.Errorf("%s: got %+v, good: %v; want %s", test.name, got, got.State.Good(), test.want)
		}
	}
}
