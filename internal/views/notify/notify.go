// Package notify tells a user's desktop about denials, and asks its questions there.
//
// The daemon never speaks to a session bus itself: a bus is the user's program,
// and admits only that user. A child with the user's rights calls [Show] or [Ask].
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	queueSize = 64
	causes    = 4096 // remembered, over all users
	// A call that tries a thousand hosts has a thousand causes, so a user gets at
	// most burst notices in a window.
	burst   = 3
	window  = time.Minute
	timeout = 3 * time.Second
)

// Notice is one notification.
type Notice struct {
	UID uint32 `json:"-"`
	// Cause is equal for notices that would tell the user the same thing.
	Cause string `json:"-"`
	Title string `json:"title"`
	Body  string `json:"body"`
}

type cause struct {
	uid  uint32
	text string
}

// Notifier shows each user at most one notice per cause.
type Notifier struct {
	runtimeDir string
	command    []string
	log        *slog.Logger
	queue      chan Notice
	muted      atomic.Bool

	// Only Run uses these.
	shown  *simplelru.LRU[cause, struct{}]
	recent map[uint32][burst]time.Time // oldest first
}

// New returns a Notifier that finds a user's bus at runtimeDir/UID/bus, and runs
// command as that user. The command must pass its standard input to [Show], or with --ask to [Ask].
func New(runtimeDir string, command []string, log *slog.Logger) *Notifier {
	shown, _ := simplelru.NewLRU[cause, struct{}](causes, nil) // fails only for a size below 1
	return &Notifier{
		runtimeDir: runtimeDir, command: command, log: log,
		queue: make(chan Notice, queueSize), shown: shown, recent: map[uint32][burst]time.Time{},
	}
}

// Send queues a notice. It never blocks: past a backlog, notices are dropped.
func (n *Notifier) Send(notice Notice) {
	select {
	case n.queue <- notice:
	default:
	}
}

// Run shows the queued notices until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case notice := <-n.queue:
			if err := n.deliver(ctx, notice, time.Now()); err != nil && ctx.Err() == nil {
				n.log.Warn("cannot show a desktop notification", "uid", notice.UID, "error", err)
			}
		}
	}
}

func (n *Notifier) deliver(ctx context.Context, notice Notice, now time.Time) error {
	key, recent := cause{notice.UID, notice.Cause}, n.recent[notice.UID]
	if _, shown := n.shown.Get(key); shown || now.Sub(recent[0]) < window {
		return nil
	}
	bus, found := n.busOf(notice.UID)
	if !found {
		return nil // the user has no desktop session
	}
	n.shown.Add(key, struct{}{})
	n.recent[notice.UID] = [burst]time.Time(append(recent[1:], now))

	input, err := json.Marshal(notice)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	child := n.child(ctx, bus)
	child.Stdin = bytes.NewReader(input) // every user can read arguments
	if err := child.Run(); err != nil {
		return fmt.Errorf("%s: %w", bus.path, err)
	}
	return nil
}

// sessionBus is the socket of a user's bus.
type sessionBus struct {
	path  string
	owner syscall.Credential
}

func (n *Notifier) busOf(uid uint32) (_ sessionBus, found bool) {
	path := filepath.Join(n.runtimeDir, strconv.FormatUint(uint64(uid), 10), "bus")
	var stat syscall.Stat_t
	found = syscall.Lstat(path, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFSOCK && stat.Uid == uid
	return sessionBus{path, syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}}, found
}

// child returns the command that speaks to a bus, with its owner's rights.
func (n *Notifier) child(ctx context.Context, bus sessionBus, args ...string) *exec.Cmd {
	child := exec.CommandContext(ctx, n.command[0], slices.Concat(n.command[1:], args)...)
	child.Dir, child.Env = "/", []string{busVariable + "=" + busPrefix + bus.path}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 {
		child.SysProcAttr.Credential = &bus.owner
	}
	return child
}
