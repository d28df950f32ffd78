package daemon

import (
	"context"
	"fmt"
	"os"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"vigil/internal/support/health"
)

// beatsPerWatchdog lets an answer be late by two thirds of systemd's limit.
const beatsPerWatchdog = 3

// servicePart reports to systemd, if that started the daemon.
func (d *daemon) servicePart() part {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return part{}
	}
	return part{run: func(ctx context.Context) error {
		watchdog, err := systemd.SdWatchdogEnabled(false)
		if err != nil {
			return fmt.Errorf("reading the limit of systemd's watchdog: %w", err)
		}
		service{watchdog: watchdog, observing: d.Observe, ask: d.status.OfMachine, tell: func(state string) {
			if _, err := systemd.SdNotify(false, state); err != nil {
				d.Log.Warn("cannot reach systemd", "error", err)
			}
		}}.run(ctx)
		return nil
	}}
}

// service is the daemon as systemd sees it.
type service struct {
	// watchdog is how long systemd waits for a sign of life. Zero is for ever.
	watchdog  time.Duration
	observing bool
	// ask returns once the correlator has its lock and has read what the kernel reported.
	ask  func() []health.Warning
	tell func(state string)
}

// run gives a sign of life only for an answer from the correlator, so a daemon that
// runs but no longer rules is restarted. FalkorDB has no part in it: guarding goes on without.
func (s service) run(ctx context.Context) {
	s.tell(systemd.SdNotifyReady + "\n" + s.status())
	var beats <-chan time.Time
	if s.watchdog > 0 {
		beats = time.Tick(s.watchdog / beatsPerWatchdog)
	}
	for {
		select {
		case <-beats:
			s.tell(systemd.SdNotifyWatchdog + "\n" + s.status())
		case <-ctx.Done():
			s.tell(systemd.SdNotifyStopping + "\nSTATUS=Stopped; exposed calls stay shut")
			return
		}
	}
}

// status is the line in `systemctl status`. Every user can read it, so it says nothing of anyone's work.
func (s service) status() string {
	switch worst := health.Worst(s.ask()); {
	case s.observing:
		return "STATUS=Only observing"
	case worst == health.Failing:
		return "STATUS=Not guarding: see `vigil status`"
	case worst == health.Degraded:
		return "STATUS=Guarding, degraded: see `vigil status`"
	}
	return "STATUS=Guarding"
}
