package daemon

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"vigil/internal/support/health"
)

func TestServiceBeatsOnlyWhileTheCorrelatorAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers, told := make(chan []health.Warning, 2), make(chan string, 100)
		expect := func(want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(told) > 0 {
				got = append(got, <-told)
			}
			if !slices.Equal(got, want) {
				t.Errorf("systemd was told %q, want %q", got, want)
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		go service{
			watchdog: 30 * time.Second,
			ask:      func() []health.Warning { return <-answers },
			tell:     func(state string) { told <- state },
		}.run(ctx)
		expect()

		answers <- nil
		expect("READY=1\nSTATUS=Guarding")

		answers <- []health.Warning{{Code: health.MapFull}}
		time.Sleep(10 * time.Second)
		expect("WATCHDOG=1\nSTATUS=Guarding, degraded: see `vigil status`")

		answers <- []health.Warning{{Code: health.MapFull}, {Code: health.Unpinned}}
		time.Sleep(10 * time.Second)
		expect("WATCHDOG=1\nSTATUS=Not guarding: see `vigil status`")

		time.Sleep(15 * time.Second) // a beat falls due, and the correlator is stuck
		expect()

		close(answers)
		expect("WATCHDOG=1\nSTATUS=Guarding")
		stop()
		expect("STOPPING=1\nSTATUS=Stopped; exposed calls stay shut")
	})
}

func TestServiceIsIdleWithoutAWatchdog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		var told []string
		service{
			observing: true,
			ask:       func() []health.Warning { return nil },
			tell:      func(state string) { told = append(told, state) },
		}.run(ctx)
		if len(told) != 2 || told[0] != "READY=1\nSTATUS=Only observing" {
			t.Errorf("systemd was told %q, want only the start and the stop", told)
		}
	})
}
