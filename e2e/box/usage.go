package box

import (
	"time"

	"github.com/prometheus/procfs"
)

// Usage returns the resident memory of vigild and its FalkorDB, and the CPU time that they have used.
func (d *Daemon) Usage() (bytes int, cpu time.Duration) {
	for _, pid := range d.PIDs() {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		stat, _ := process.Stat() // one that has gone uses nothing
		bytes += stat.ResidentMemory()
		threads, _ := procfs.AllThreads(pid)
		for _, thread := range threads {
			schedule, _ := thread.Schedstat()
			cpu += time.Duration(schedule.RunningNanoseconds)
		}
	}
	return bytes, cpu
}
