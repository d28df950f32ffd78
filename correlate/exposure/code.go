package exposure

import (
	"slices"
	"strings"

	"vigil/correlate/tree"
	"vigil/internal/secrets/keepers"
	"vigil/internal/support/shell"
	"vigil/policy"
	"vigil/sensor"
)

// Authored puts a written file on record as an agent's, unless it is a keeper's own bytecode.
func (x *Call) Authored(p *tree.Process, file sensor.File) {
	t, own := x.tracker, false
	if code := x.call.CodeOf(p.Image); code != nil && !p.Image.Trust.Revoked {
		x.call.Queue.Unlocked(func() { own = code.Wrote(file.Path) })
	}
	if own {
		t.check(opSettleFile, t.kernelFiles.Accounted(file.ID))
	} else {
		t.files.Authored(t.tree.Life, RefOf(p.Process, file))
	}
}

// Loaded takes a keeper's role away once it loads code that an agent wrote.
func (x *Call) Loaded(p *tree.Process, load sensor.Load) {
	t, k := x.tracker, x.call
	if len(x.entrusted) > 0 && load.Path != "" {
		var planted bool
		if k.FileWork(func() { planted = t.files.AgentWroteSeen(RefOf(p.Process, load.File)) }); planted {
			x.exposeEntrusted(p)
		}
	}
	code := k.CodeOf(p.Image)
	if code == nil || p.Image.Trust.Revoked {
		if len(x.entrusted) == 0 {
			t.kernel.IgnoreLoads(p.Process)
		}
		return
	}
	var planted string
	if k.FileWork(func() { planted = plantedIn(code, t.files, p.Process, load) }); planted != "" {
		x.Revoke(p, code.Refusal(planted))
	}
}

// plantedIn returns the path of an agent's code, if that is what a tool has loaded.
func plantedIn(code *keepers.Code, files Files, by sensor.Process, load sensor.Load) string {
	if load.Path == "" { // a link
		if code.Runs(load.Given) && !code.Follow(load.Given) {
			return load.Given
		}
		return ""
	}
	runs, seen := load.Mapped || code.Runs(load.Path) || code.Runs(load.Given), keepers.Seen{Path: load.Path, Inode: load.ID.Ino, Ctime: load.Ctime}
	if runs && !load.Mapped && code.ReadsBack(load.Path, load.Given) {
		code.Compiles(seen)
		return ""
	}
	// Before the log, a keeper's own bytecode was flagged like any file that a call wrote.
	if !runs || code.IsBytecode(load.Path) && files.PredatesAuthorship(load.Ctime) {
		return ""
	}
	if files.AgentWroteSeen(RefOf(by, load.File)) && !code.Genuine(seen) {
		return load.Path
	}
	code.Loaded(load.Path)
	return ""
}

// Revoke ends a program's role, and exposes its call to the secrets that it was let read.
func (x *Call) Revoke(p *tree.Process, refusal keepers.Role) {
	kept := p.Image.Trust.Revoke(refusal)
	if p.Image.Trust.Resumed && x.call.CodeOf(p.Image) != nil {
		kept = append(kept, unknown("restart", restartLabel))
	}
	if x.Expose(p, kept); x.Gated() { // a clearance may rest on the role
		x.call.VoidClearances()
	}
}

// Entrust notes that the daemon has handed the call these secrets.
func (x *Call) Entrust(paths []policy.Path) {
	x.entrusted, x.call.Mark.Due = append(x.entrusted, paths...), true
}

// IsEntrusted reports whether the call holds secrets that do not expose it yet.
func (x *Call) IsEntrusted() bool { return len(x.entrusted) > 0 || x.holdsHidden }

func (x *Call) exposeEntrusted(p *tree.Process) {
	paths := x.entrusted
	x.entrusted, x.allCarry = nil, true
	x.Expose(p, paths)
}

// runsAgentsProgram reports whether an agent wrote the program of an exec, or the script that it is started on.
func (t *Tracker) runsAgentsProgram(k *tree.Call, p *tree.Process, exec sensor.Exec) (planted bool) {
	files, home := t.files, k.Agent.Files.Home
	runsScripts := shell.IsInterpreter(exec.Program.Path) || shell.IsShell(exec.Program.Path)
	isAgents := func(arg string) bool {
		return !strings.HasPrefix(arg, "-") && files.AgentWrote(p.UID, shell.Resolve(arg, exec.Cwd, home))
	}
	k.FileWork(func() {
		planted = exec.Written || files.AgentWroteSeen(RefOf(p.Process, exec.Program)) ||
			runsScripts && slices.ContainsFunc(exec.Argv[min(1, len(exec.Argv)):], isAgents)
	})
	return planted
}
