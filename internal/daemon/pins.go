package daemon

import (
	"context"
	"time"

	"vigil/sensor"
)

// repairEvery is how long a pin can be missing, or a probe detached, before the daemon notices.
// The kernel has no event for a detached link.
const repairEvery = time.Second

// keepPins repairs the probes' pins until ctx ends, and once more then, so that the probes outlast the daemon.
func (d *daemon) keepPins(ctx context.Context, held *locks) error {
	var before sensor.PinHealth
	for ticks := time.Tick(repairEvery); ctx.Err() == nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		now := d.sensor.Repair()
		if now.Detached > before.Detached {
			d.Log.Error("probes were detached, and a secret may have left", "still detached", now.Unattached)
		}
		if now.Unpinned != nil && before.Unpinned == nil {
			d.Log.Error("pins are missing, so the probes would end with this process", "error", now.Unpinned)
		}
		if now.Repinned > before.Repinned {
			d.Log.Warn("pinned the probes again", "pins", now.Repinned-before.Repinned)
			if err := held.takePins(d.PinDir); err != nil { // the folder may be new
				d.Log.Warn("cannot lock the pins' folder again", "error", err)
			}
		}
		before = now
	}
	return nil
}
