// Package notify tells a user's desktop about denials.
//
// The daemon never speaks to a session bus itself: a bus is the user's program,
// and admits only that user. A child with the user's rights calls [Show].
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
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
// command as that user. The command must pass its standard input to [Show].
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
	bus := filepath.Join(n.runtimeDir, strconv.FormatUint(uint64(notice.UID), 10), "bus")
	owner, ok := ownerOfSocket(bus)
	if !ok || owner.Uid != notice.UID {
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
	child := exec.CommandContext(ctx, n.command[0], n.command[1:]...)
	child.Stdin = bytes.NewReader(input) // every user can read arguments
	child.Dir, child.Env = "/", []string{"DBUS_SESSION_BUS_ADDRESS=unix:path=" + bus}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 {
		child.SysProcAttr.Credential = &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
	}
	if err := child.Run(); err != nil {
		return fmt.Errorf("%s: %w", bus, err)
	}
	return nil
}

func ownerOfSocket(path string) (*syscall.Stat_t, bool) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return nil, false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return stat, ok
}
