package sensor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// exposedCall starts a call that the gate keeps shut.
func (r *rig) exposedCall() *shell {
	r.t.Helper()
	call := r.shell(asCall)
	if !call.sends() {
		r.t.Fatal("a clean call cannot send")
	}
	r.settle(call, Judgement{Exposed: true, Grown: true})
	return call
}

func (r *rig) repair() (health PinHealth) {
	r.t.Helper()
	must(r.t, r.space.Do(func() error {
		health = r.Repair()
		return nil
	}))
	return health
}

// unmountPins takes away every file system at the pins' place, the host's included, in the rig's namespace.
func unmountPins() error {
	for unix.Unmount("/sys/fs/bpf", unix.MNT_DETACH) == nil {
		continue
	}
	return nil
}

func TestRemovedPinsDetachNothingAndComeBack(t *testing.T) {
	for name, remove := range map[string]func(*rig) error{
		"the links":       func(r *rig) error { return os.RemoveAll(filepath.Join(r.pins, linksDir)) },
		"one map":         func(r *rig) error { return os.Remove(filepath.Join(r.pins, "calls")) },
		"the folder":      func(r *rig) error { return os.RemoveAll(r.options.PinDir) },
		"the file system": func(*rig) error { return unmountPins() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			call := r.exposedCall()
			if got := r.repair(); got != (PinHealth{}) {
				t.Errorf("with nothing wrong: %+v", got)
			}
			for range 2 {
				before := r.held.report().Repinned
				must(t, r.space.Do(func() error { return remove(r) }))
				if got := r.repair(); got.Repinned == before || got != (PinHealth{Repinned: got.Repinned}) || call.sends() {
					t.Fatalf("after the removal: %+v, or the call is free", got)
				}
			}
			must(t, r.Close())
			r.open()
			if calls, err := r.Calls(); err != nil || !calls[call.Call].Exposed || call.sends() {
				t.Errorf("the next daemon does not find the exposed call: %v, %v", calls, err)
			}
		})
	}
}

func TestPinsThatCannotComeBackAreReportedUntilTheyDo(t *testing.T) {
	r := newRig(t)
	call := r.exposedCall()
	must(t, r.space.Do(func() error {
		must(t, os.RemoveAll(r.options.PinDir))
		return unix.Mount("", "/sys/fs/bpf", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
	}))
	if got := r.repair(); got.Unpinned == nil || call.sends() {
		t.Errorf("on a read-only file system: %+v, or the call is free", got)
	}
	must(t, r.space.Do(func() error { return unix.Mount("", "/sys/fs/bpf", "", unix.MS_REMOUNT|unix.MS_BIND, "") }))
	if got := r.repair(); got.Unpinned != nil || got.Repinned == 0 {
		t.Errorf("once it is writable: %+v", got)
	}
}

func TestADetachedGateIsAttachedAgainAndReported(t *testing.T) {
	r := newRig(t)
	call := r.exposedCall()
	for _, p := range r.held.pins {
		if attached, ok := p.object.(link.Link); ok {
			_ = attached.Detach() // only a cgroup's links can be
		}
	}
	if !call.sends() {
		t.Fatal("the gate was not detached")
	}
	first := r.repair()
	if first.Detached == 0 || first.Unattached != nil || call.sends() {
		t.Errorf("after the repair: %+v, or the call is free", first)
	}
	if again := r.repair(); again != first {
		t.Errorf("a second repair found more: %+v, then %+v", first, again)
	}
}

func TestAnotherVersionsPinsAreHeldToo(t *testing.T) {
	r := newRig(t)
	call := r.exposedCall()
	must(t, r.Close())
	old := r.pins + "0"
	must(t, r.space.Do(func() error { return os.Rename(r.pins, old) }))
	r.open()
	must(t, r.space.Do(func() error { return os.RemoveAll(old) }))
	if got := r.repair(); got.Repinned == 0 || got.Unpinned != nil || call.sends() {
		t.Errorf("after the removal: %+v, or the call is free", got)
	}
	must(t, r.space.Do(func() error {
		_, err := os.Stat(filepath.Join(old, "procs"))
		return err
	}))
}
