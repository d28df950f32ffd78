package notify

import (
	"context"
	"encoding/json"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"vigil/correlate/questions"
	"vigil/internal/api"
	"vigil/policy"
)

// absentFor is how long a session bus that showed no question counts as no desktop, as on a server.
const absentFor = 5 * time.Minute

// Desktop shows questions in notifications with buttons. It implements questions.Desktop.
type Desktop struct {
	Notifier *Notifier
	// Answer takes a press of a button.
	Answer func(context.Context, questions.Answerer, api.Answer) (api.Receipt, error)
	// IsPersons reports whether a process runs, and under no agent.
	IsPersons func(pid int) bool
	// DoubtBus says how a call could have used the bus that a process serves, from a time on, or returns "".
	DoubtBus func(uid uint32, server int, since time.Time) string

	mu     sync.Mutex
	absent map[uint32]time.Time
}

// Present reports whether a user has a session bus that has not lately failed to show a question.
func (d *Desktop) Present(uid uint32) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, found := d.Notifier.busOf(uid)
	return found && !d.Notifier.muted.Load() && time.Since(d.absent[uid]) > absentFor
}

// Show shows a question until ctx ends, or until it is dismissed or answered there.
func (d *Desktop) Show(ctx context.Context, uid uint32, q api.Question, shown func()) {
	wasUp := false
	err := d.converse(ctx, uid, q, func() {
		wasUp = true
		shown()
	})
	if !wasUp && ctx.Err() == nil {
		d.Notifier.log.Debug("cannot ask on the desktop", "uid", uid, "error", err)
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.absent == nil {
			d.absent = map[uint32]time.Time{}
		}
		d.absent[uid] = time.Now()
	}
}

// converse runs the child that shows a question. They talk over a socket, since a call could open a pipe through /proc.
func (d *Desktop) converse(ctx context.Context, uid uint32, q api.Question, shown func()) error {
	bus, found := d.Notifier.busOf(uid)
	if !found {
		return os.ErrNotExist
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(pair[0], true) // for deadlines; it is a fresh socket
	ours, theirs := os.NewFile(uintptr(pair[0]), "daemon"), os.NewFile(uintptr(pair[1]), "child")
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	child := d.Notifier.child(life, bus, "--ask")
	child.Stdin, child.Stdout = theirs, theirs
	err = child.Start()
	_ = theirs.Close() // the child has its own
	if err != nil {
		_ = ours.Close()
		return err
	}
	defer func() {
		_ = ours.Close() // which tells it to take the notification away
		defer time.AfterFunc(timeout, kill).Stop()
		_ = child.Wait() // what it did is known by now
	}()

	from, to := json.NewDecoder(ours), json.NewEncoder(ours)
	defer context.AfterFunc(ctx, func() { _ = ours.SetDeadline(time.Now()) })()
	slow := time.AfterFunc(timeout, kill)
	var p progress
	if err = to.Encode(q); err == nil {
		err = from.Decode(&p)
	}
	// A call can put a bus of its own in the user's place, or take the service's name on the real one.
	if slow.Stop(); err != nil || !d.IsPersons(p.Bus) || !d.IsPersons(p.Desktop) {
		return err
	}
	shown()
	if err := from.Decode(&p); err != nil {
		return err
	}
	receipt, err := d.Answer(context.WithoutCancel(ctx), questions.Answerer{
		Audience: questions.Audience{UID: uid}, Place: policy.PlaceDesktop,
		Doubt: func(since time.Time) string { return d.DoubtBus(uid, p.Bus, since) },
	}, api.Answer{Question: q.ID, Choice: p.Choice})
	if err != nil {
		receipt.Text = err.Error()
	}
	return to.Encode(receipt)
}
