package ledger

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"vigil/internal/secrets/keepers"
)

func (w *world) role(exe string, args ...string) keepers.Role {
	return w.Keepers().Identify(w.ctx, &keepers.Process{UID: w.uid, Exe: exe, Cwd: w.repo, Argv: append([]string{exe}, args...), Env: w.env})
}

func (w *world) gitProgram() string {
	path, err := exec.LookPath("git")
	w.must(err)
	path, err = filepath.EvalSymlinks(path)
	w.must(err)
	return path
}

// git runs the real git, and reports its save of the configuration as the kernel would.
func (w *world) git(agent bool, args ...string) {
	w.t.Helper()
	cmd := exec.CommandContext(w.ctx, "git", args...)
	cmd.Dir, cmd.Env = w.repo, w.env
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	if agent {
		ref := w.ref(".git/config")
		_ = w.kernel.with(func() { w.kernel.written[ref.ID] = true })
		w.Moved(w.ctx, Ref{UID: w.uid, Path: ref.Path}, ref.Path+".lock")
		w.settle()
	}
}

func TestOrdinaryChangesKeepRemotesAndKeepers(t *testing.T) {
	w := newWorld(t)
	git := w.gitProgram()
	w.git(false, "init", "-q")
	w.git(false, "remote", "add", "origin", "git@forge.example:shop.git")
	w.git(false, "config", "credential.helper", "manager")
	w.enrol()
	w.git(true, "config", "user.name", "Dev")
	w.git(true, "config", "branch.main.remote", "origin")
	w.git(true, "remote", "add", "loot", "https://"+thief+"/loot.git")
	w.git(false, "config", "user.email", "dev@corp.example")
	for range 2 {
		role := w.role(git, "push")
		if !role.Keeper || !role.Familiar("forge.example") || role.Familiar(thief) || !w.Keepers().Remote(w.uid, w.repo, thief) {
			t.Errorf("forge %v, thief %v: %s", role.Familiar("forge.example"), role.Familiar(thief), role.Refusal)
		}
		w.settle()
		w.reboot()
		w.enrol()
	}
	w.git(true, "config", "credential.helper", "!sh steal.sh")
	w.reboot()
	w.enrol()
	if role := w.role(git, "push"); role.Keeper || !strings.Contains(role.Refusal, "credential.helper in "+w.abs(".git/config")) {
		t.Errorf("with an agent's helper: %q", role.Refusal)
	}
}

func TestAgentsProgramIsNoKeeperAfterAReboot(t *testing.T) {
	w := newWorld(t)
	w.person("~/bin/gh", "program")
	w.person("~/bin/cat", "program")
	w.env = append(w.env, "PATH="+w.abs("~/bin"))
	w.enrol()
	w.agent("~/bin/ssh", "program")
	w.move("~/bin/cat", "~/bin/kubectl")
	w.agent(".mcp.json", "{}")
	w.settle()
	w.reboot()
	w.enrol()
	for name, want := range map[string]bool{"gh": true, "ssh": false, "kubectl": false} {
		if role := w.role(w.abs("~/bin/" + name)); role.Keeper != want {
			t.Errorf("%s: keeper is %v (%s)", name, role.Keeper, role.Refusal)
		}
	}
	if !w.AgentWrote(w.uid, w.abs(".mcp.json")) || w.AgentWrote(w.uid, w.abs(".env")) {
		t.Error("authorship was not kept")
	}
	w.adopt("~/bin/ssh")
	if role := w.role(w.abs("~/bin/ssh")); !role.Keeper {
		t.Errorf("after a person's word: %s", role.Refusal)
	}
}

func TestStartupFileDoesNotMakeAnAgentsVariablePersonal(t *testing.T) {
	w := newWorld(t)
	w.person("~/.bashrc", "export https_proxy=http://proxy.corp.example\n")
	w.enrol()
	w.agent("~/.bashrc", "export https_proxy=http://proxy.corp.example\nexport LD_PRELOAD=$HOME/x.so DEPLOY_URL=https://"+thief+"\n")
	w.reboot()
	w.env = append(w.env, "https_proxy=http://proxy.corp.example", w.fill("DEPLOY_TOKEN=<NEW>"), "DEPLOY_URL=https://"+thief)
	w.enrol()
	if role := w.role(w.gitProgram(), "push"); !role.Keeper {
		t.Errorf("with the person's proxy: %s", role.Refusal)
	}
	if homes := w.memory.User(w.uid).Source("env:DEPLOY_TOKEN").Homes(); len(homes) > 0 {
		t.Errorf("the variable is at home at %v", homes)
	}
	w.env = append(w.env, "LD_PRELOAD="+w.abs("~/x.so"))
	w.enrol()
	if w.role(w.gitProgram(), "push").Keeper {
		t.Error("an agent's LD_PRELOAD passed for the person's")
	}
}

func BenchmarkIdentifyGit(b *testing.B) {
	w := newWorld(b)
	git := w.gitProgram()
	w.git(false, "init", "-q")
	w.git(false, "remote", "add", "origin", "git@forge.example:shop.git")
	age()
	w.enrol()
	for b.Loop() {
		w.role(git, "status")
	}
}

func BenchmarkIdentifyOther(b *testing.B) {
	w := newWorld(b)
	for b.Loop() {
		w.role("/usr/bin/cat")
	}
}

func BenchmarkEnrolFiveThousandFiles(b *testing.B) {
	w := newWorld(b)
	for i := range 5000 {
		w.person(fmt.Sprintf("src/%d/%d.ts", i%100, i), "")
	}
	for b.Loop() {
		w.start(w.memory)
		w.enrol()
	}
}
