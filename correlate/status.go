package correlate

import (
	"slices"
	"time"

	"vigil/correlate/tree"
	"vigil/internal/support/health"
	"vigil/sensor"
)

// The operations whose failures Status reports. Those with the code Gate fail shut.
var (
	opReadEvents    = health.Operation{Code: health.Events, What: "read the kernel's events", Mends: true}
	opReadCounters  = health.Operation{Code: health.Counters, What: "read the kernel's counters", Mends: true}
	opSetNames      = health.Operation{Code: health.Names, What: "tell the kernel the names of sources and clients", Mends: true}
	opListProcesses = health.Operation{Code: health.Signals, What: "find the processes of a call that is to be frozen"}
	opFindStopped   = health.Operation{Code: health.Gate, What: "look for processes that wait for a ruling", Mends: true}
	opJudge         = health.Operation{Code: health.Gate, What: "tell the kernel what a call is exposed to"}
	opSettleFile    = health.Operation{Code: health.Gate, What: "tell the kernel that a file has been judged"}
	opForget        = health.Operation{Code: health.Gate, What: "forget a call or an agent that has ended"}
	opSweep         = health.Operation{Code: health.Gate, What: "make room for files in the kernel", Mends: true}
	opLogAuthors    = health.Operation{Code: health.StateUnwritable, What: "store which files agents have written", Mends: true}
	opTakeOver      = health.Operation{Code: health.Gate, What: "clear up after the daemon before"}
)

// check records how an operation went, for Status.
func (c *Correlator) check(op health.Operation, err error) {
	if c.failures.Record(op, err) {
		c.parts.Log.Warn("could not "+op.What, "code", op.Code, "error", err)
	}
}

// Status is how the kernel side of the guard is doing.
type Status struct {
	Mode string
	// NoFentry is why the probes are not on fentry, if that was tried.
	NoFentry      error
	Agents, Calls int
	// Hooked are the running agents for which VIGIL's hook has spoken.
	Hooked []tree.HookedAgent
	// Lost counts the events that a verdict needed and that never came.
	Lost uint64
	// LostLogs counts the events that were only history.
	LostLogs uint64
	// Held counts the times that a socket has been held for a ruling.
	Held     uint64
	Warnings []health.Warning
}

// WatchHolds has see told how long each held socket waited for its ruling. It must not block.
func (c *Correlator) WatchHolds(see func(time.Duration)) {
	c.locked(func() { c.gate.SeeHold = see })
}

// Status reports every way in which the kernel side is degraded.
func (c *Correlator) Status() Status {
	kernel, err := c.parts.Kernel.Health()
	c.check(opReadCounters, err)
	status := Status{Mode: string(kernel.Mode), NoFentry: kernel.NoFentry, Lost: kernel.LostFacts, LostLogs: kernel.LostLogs}
	c.locked(func() {
		status.Agents, status.Held = c.tree.Agents(), c.gate.Holds
		status.Hooked, status.Warnings = c.tree.Hooked(), unpreparedWarnings(c.tree.Unprepared())
		status.Calls = len(c.calls) - len(c.ended)
	})
	status.Warnings = slices.Concat(kernelWarnings(kernel), c.failures.Warnings(), status.Warnings)
	return status
}

func kernelWarnings(kernel sensor.Health) (warnings []health.Warning) {
	warn := func(applies bool, w health.Warning) {
		if applies {
			warnings = append(warnings, w)
		}
	}
	warn(kernel.Unattached != nil, health.Detached.Warnf(
		"A probe was detached, and cannot be attached again: %v. Restart the agents, then vigild.", kernel.Unattached))
	warn(kernel.Unattached == nil && kernel.Detached > 0, health.Detached.Warnf(
		"Probes were detached %d times. They are attached again, but what agents did meanwhile went unseen. "+
			"Restart the agents, then vigild.", kernel.Detached))
	warn(kernel.Unpinned != nil, health.Unpinned.Warnf(
		"Pins are missing, and cannot be made again, so exposed calls go free if vigild stops: %v.", kernel.Unpinned))
	warn(kernel.Repinned > 0, health.Repinned.Warnf(
		"%d of the probes' pins had gone, and were made again.", kernel.Repinned))
	warn(kernel.Missed > 0, health.ProbesMissed.Warnf(
		"The kernel skipped a probe %d times because it was already running, so a read may have gone unseen. "+
			"Restart the agents, then vigild.", kernel.Missed))
	warn(kernel.LostFacts > 0, health.EventsLost.Warnf(
		"%d kernel events were lost under load. The calls that they belong to are judged more strictly.", kernel.LostFacts))
	warn(kernel.Full > 0, health.MapFull.Warnf(
		"A kernel map had no room %d times. The calls concerned count as exposed.", kernel.Full))
	warn(kernel.Overflowed, health.FilesUnmarked.Warnf(
		"A derived file could not be marked, so every file changed since counts as secret. "+
			"Stop vigild, run `vigild --unpin`, and start it again."))
	warn(kernel.Superseded, health.OldProbes.Warnf(
		"Agents that ran before the upgrade are still under the old probes, which keep their exposed calls shut. "+
			"Restart those agents, then vigild."))
	return warnings
}
