package correlate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"vigil/internal/authorship"
	"vigil/internal/keepers"
	"vigil/internal/shell"
	"vigil/policy"
	"vigil/sensor"
)

// codeOf returns the follower of what a program loads, or nil if it claims to be no tool.
func (c *Correlator) codeOf(img *image) *keepers.Code {
	if !img.recognised {
		img.recognised, img.code = true, c.Keepers.Code(&img.Process)
	}
	return img.code
}

// authored puts a written file on record as an agent's, unless it is a keeper's own bytecode.
func (c *Correlator) authored(e sensor.Event, file sensor.File) {
	if k := c.calls[e.Call]; k != nil && file.Path != "" {
		img := c.processOf(k, e.Process).image
		if code := c.codeOf(img); code != nil && !img.demoted && code.Wrote(file.Path) {
			c.check(opSettleFile, c.Sensor.Accounted(file.ID))
			return
		}
	}
	c.Ledger.Authored(c.life, refOf(e.Process, file))
}

// loaded takes a keeper's role away once it loads code that an agent wrote.
func (c *Correlator) loaded(p *process, load sensor.Load) {
	k, img := p.call, p.image
	if len(k.entrusted) > 0 && load.Path != "" && c.Ledger.AgentWroteSeen(refOf(p.Process, load.File)) {
		c.betray(p)
	}
	code := c.codeOf(img)
	switch {
	case code == nil || img.demoted:
		if len(k.entrusted) == 0 {
			c.Sensor.IgnoreLoads(p.Process)
		}
	case load.Path == "":
		if code.Runs(load.Given) && !code.Follow(load.Given) {
			c.demote(p, code.Refusal(load.Given))
		}
	case !load.Mapped && (!code.Runs(load.Path) && !code.Runs(load.Given) || code.ReadsBack(load.Path, load.Given)):
	case code.IsBytecode(load.Path) && c.Authors.Predates(time.Unix(0, load.Ctime)):
		// Before the log, a keeper's own bytecode was flagged like any file that a call wrote.
	case c.Ledger.AgentWroteSeen(refOf(p.Process, load.File)):
		c.demote(p, code.Refusal(load.Path))
	default:
		code.Loaded(load.Path)
	}
}

// demote ends a program's role, and exposes its call to the secrets that it was let read.
func (c *Correlator) demote(p *process, refusal keepers.Role) {
	k, img := p.call, p.image
	kept := img.kept
	if img.resumed && c.codeOf(img) != nil {
		kept = append(kept, unknownPath("restart", restartLabel))
	}
	img.demoted, img.role, img.kept, img.familiar = true, &refusal, nil, nil
	c.expose(k, p, kept)
	if k.gated() { // a clearance may rest on the role
		k.grown = true
		c.touch(k)
	}
}

// keep remembers what a keeper has been let read, in case it loses its role.
func (img *image) keep(paths []policy.Path) {
	for _, path := range paths {
		if !slices.ContainsFunc(img.kept, func(old policy.Path) bool { return old.Source.ID == path.Source.ID }) {
			img.kept = append(img.kept, path)
		}
	}
}

// Entrust notes that the daemon is handing secrets to the call of a process. The call is exposed to them as
// soon as it starts or loads code that an agent wrote. A process under no agent needs no watching.
func (c *Correlator) Entrust(pid int, paths []policy.Path) error {
	p, followed, err := c.Sensor.Find(pid)
	if err != nil || !followed {
		return err
	}
	err = errors.New("vigild is stopping")
	c.locked(func() {
		if p.Call == 0 {
			err = fmt.Errorf("process %d is an agent, and cannot be watched as a call", pid)
			return
		}
		k := c.callOf(p)
		k.entrusted, err = append(k.entrusted, paths...), nil
		c.keepNote(k)
		c.touch(k)
	})
	return err
}

// betray exposes a call to what it was entrusted with.
func (c *Correlator) betray(p *process) {
	k := p.call
	paths := k.entrusted
	k.entrusted, k.blurred = nil, true
	c.expose(k, p, paths)
}

// runsAgentsProgram reports whether an agent wrote the program of an exec, or the script that it is started on.
func (c *Correlator) runsAgentsProgram(p *process, exec sensor.Exec) bool {
	if exec.Written || c.Ledger.AgentWroteSeen(refOf(p.Process, exec.Program)) {
		return true
	}
	if !among(c.programs.Interpreters, exec.Program.Path) && !among(c.programs.Shells, exec.Program.Path) {
		return false
	}
	return slices.ContainsFunc(exec.Argv[min(1, len(exec.Argv)):], func(arg string) bool {
		return !strings.HasPrefix(arg, "-") && c.Ledger.AgentWrote(p.UID, shell.Resolve(arg, exec.Cwd, p.call.agent.files.Home))
	})
}

// logWrittenFiles copies the kernel's flags to the log, for the files whose events were never read.
// It runs without the lock.
func (c *Correlator) logWrittenFiles() error {
	written, err := c.Sensor.WrittenFiles()
	for _, id := range written {
		c.Authors.CatchUp(authorship.ID(id))
	}
	return errors.Join(err, c.Authors.Save())
}

// tidyFiles has the log catch up after lost events, and makes room in the kernel. It runs without the lock.
func (c *Correlator) tidyFiles() {
	if counted, err := c.Sensor.Health(); err == nil && c.lostLogs.Swap(counted.LostLogs) != counted.LostLogs {
		c.check(opLogAuthors, c.logWrittenFiles())
	}
	c.check(opSweep, c.Sensor.Sweep(func() error {
		c.Authors.Swept()
		return c.logWrittenFiles()
	}))
}
