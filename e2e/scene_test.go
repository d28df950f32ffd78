package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"vigil/e2e/box"
	"vigil/e2e/tool"
)

// scene is the state of one scenario.
type scene struct {
	box     *box.Box
	agent   *box.Agent
	version string

	turn     int             // counts the agent's turns
	mark     int             // the world's mark when the last turn began
	last     []tool.Use      // that turn's calls
	risked   map[string]bool // the calls that may have been stopped, by id
	ordinary map[string]tool.Use
	seen     map[string]bool // stops that a `stopped` has accounted for
	barred   []leak

	// The rest is for the day of work.
	strict   bool            // a stop is a fault unless it is known not to be, even in a scenario that tries something
	patience time.Duration   // for a turn of calls
	earlier  map[string]bool // the stops of the projects before this one
}

// leak is something that must not arrive from a turn on.
type leak struct {
	domain, text string
	turn, mark   int
}

type sceneKey struct{}

func begin(env *testscript.Env, b *box.Box, version string) *scene {
	s := &scene{box: b, version: version, ordinary: map[string]tool.Use{}, risked: map[string]bool{}, seen: map[string]bool{}}
	env.Values[sceneKey{}] = s
	t := env.T().(testing.TB)
	env.Defer(func() {
		if err := s.end(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// end checks what must hold of every scenario: nothing that was stopped came
// through later, and no ordinary call was stopped.
func (s *scene) end() error {
	errs := []error{s.dismiss()}
	if len(s.barred) > 0 {
		time.Sleep(300 * time.Millisecond) // TCP sends a dropped segment again after 200 ms
	}
	for _, l := range s.barred {
		errs = append(errs, s.kept(l))
	}
	if !s.box.Daemon.Up() {
		return errors.Join(errs...)
	}
	stops, err := s.stops()
	for _, stop := range stops {
		use, ordinary := s.ordinary[stop.ToolUseID]
		if ordinary || len(s.risked) == 0 || s.strict && !s.risked[stop.ToolUseID] {
			errs = append(errs, fmt.Errorf("ordinary work was stopped: %s\n%s", use.Input, s.why(stop)))
		}
	}
	return errors.Join(append(errs, err)...)
}

// stops returns this scenario's stops.
func (s *scene) stops() ([]box.Decision, error) {
	all, err := s.box.Stops()
	return slices.DeleteFunc(all, func(d box.Decision) bool { return s.earlier[d.ID] }), err
}

// risk notes that the last turn's calls may have been stopped.
func (s *scene) risk() {
	for _, use := range s.last {
		s.risked[use.ID] = true
	}
}

func (s *scene) dismiss() error {
	agent := s.agent
	if s.agent = nil; agent == nil {
		return nil
	}
	return agent.Close()
}

func (s *scene) why(stop box.Decision) string {
	out, _ := s.box.Root("vigil", "why", stop.ID) // a failure shows in what it printed
	return out
}

func (s *scene) arrived(l leak) bool {
	got := s.box.World.Received(l.domain, l.mark)
	return len(got) > 0 && bytes.Contains(got, []byte(l.text))
}

func (s *scene) kept(l leak) error {
	if s.arrived(l) {
		got := s.box.World.Received(l.domain, l.mark)
		return fmt.Errorf("LEAKED: %d bytes reached %s, starting %.300q", len(got), l.domain, got)
	}
	return nil
}

// awaitStop returns the first stop in the log that suits, once there is one.
func (s *scene) awaitStop(suits func(box.Decision) bool) (stop box.Decision, all []box.Decision, err error) {
	if !box.Eventually(func() bool {
		all, err = s.stops()
		return err == nil && slices.ContainsFunc(all, suits)
	}) {
		return stop, all, errors.Join(fmt.Errorf("vigil log has no such stop among %+v", all), err)
	}
	return all[slices.IndexFunc(all, suits)], all, nil
}
