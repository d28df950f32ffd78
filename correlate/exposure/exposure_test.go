package exposure_test

import (
	"crypto/rand"
	"strings"
	"testing"

	. "vigil/correlate/correlatetest" //nolint:revive // the rig's words are the tests' vocabulary
	"vigil/policy"
)

const out, planted = Project + "/out", "/v/lib/python3/socks.py"

// standing asks the gate, and words its answer: "clean", or how strongly which source has reached the process.
func standing(r *Rig, p *Process) string {
	if p.Reaches(Thief) {
		return "clean"
	}
	decisions := r.Decisions()
	last := decisions[len(decisions)-1]
	strength := "may carry "
	if strings.Contains(last.Reason, " carries ") {
		strength = "carries "
	}
	return strength + strings.ReplaceAll(strings.Join(last.Sources, " "), r.UserHome, "~")
}

func pip(r *Rig) *Process {
	r.AddSource(r.UserHome+"/.netrc", rand.Text())
	return r.Call("x").Run("python3 -m pip list").Read(r.UserHome + "/.netrc")
}

func TestHowExposureSpreads(t *testing.T) {
	for _, row := range []struct {
		name, want string
		story      func(*Rig) *Process
	}{
		{"a file with no secret", "clean", func(r *Rig) *Process { return r.Call("x").Read(out) }},
		{"a reader", "carries " + Dotenv, func(r *Rig) *Process { return r.Call("x").Read(Dotenv) }},
		{"a reader's fork", "carries " + Dotenv, func(r *Rig) *Process { return r.Call("x").Read(Dotenv).Fork() }},
		{"a reader's sibling", "may carry " + Dotenv, func(r *Rig) *Process {
			shell := r.Call("x")
			shell.Run("cat").Read(Dotenv)
			return shell.Run("nc")
		}},
		{"the far end of a pipeline", "carries " + Dotenv, func(r *Rig) *Process {
			shell := r.Call("x")
			return shell.Run("cat").Read(Dotenv).PipeTo(shell.Run("gzip")).PipeTo(shell.Run("nc"))
		}},
		{"another call", "clean", func(r *Rig) *Process {
			r.Call("x").Read(Dotenv)
			return r.Call("y")
		}},
		{"a call that is sent data", "carries " + Dotenv, func(r *Rig) *Process { return r.Call("y").Receive(r.Call("x").Read(Dotenv)) }},
		{"a secret in the arguments", "carries " + Dotenv, func(r *Rig) *Process { return r.Call("x").Run("nc " + r.Secret) }},
		{"a derived file", "may carry " + Dotenv, func(r *Rig) *Process {
			r.Call("x").Read(Dotenv).Write(out).Judged()
			return r.Call("y").Read(out)
		}},
		{"a file written before the exposure", "clean", func(r *Rig) *Process {
			r.Call("x").Write(out).Read(Dotenv).Judged()
			return r.Call("y").Read(out)
		}},
		{"a compiler's output", "clean", func(r *Rig) *Process {
			r.Call("x").Read(Dotenv).Run("gcc").Write(out).Judged()
			return r.Call("y").Read(out)
		}},
		{"a derived file that a clean call rewrote", "clean", func(r *Rig) *Process {
			r.Call("x").Read(Dotenv).Write(out).Judged()
			return r.Call("y").Empty(out).Read(out)
		}},
		{"a lost event", "carries unknown:lost", func(r *Rig) *Process { return r.Call("x").Judged().LoseEvent() }},
		{"a keeper with its own secret", "clean", pip},
		{"a keeper that loads the person's code", "clean", func(r *Rig) *Process { return pip(r).Load(planted) }},
		{"a keeper that then loads an agent's", "carries ~/.netrc", func(r *Rig) *Process {
			r.Call("x").Author(planted).Judged()
			return pip(r).Load(planted)
		}},
		{"an entrusted call", "clean", func(r *Rig) *Process { return entrusted(r).Run("node server.js").Load(planted) }},
		{"one that runs an agent's script", "carries key", func(r *Rig) *Process {
			r.Call("x").Author(Project + "/server.js").Judged()
			return entrusted(r).Run("node server.js")
		}},
	} {
		t.Run(row.name, func(t *testing.T) {
			r := New(t)
			if got := standing(r, row.story(r)); got != row.want {
				t.Errorf("got %q, want %q", got, row.want)
			}
		})
	}
}

func entrusted(r *Rig) *Process {
	p := r.Start("proxy")
	if err := r.Entrust(p.PID, []policy.Path{{Source: policy.Source{ID: "key"}, Carries: true}}); err != nil {
		panic(err)
	}
	return p
}

func TestExportedSecrets(t *testing.T) {
	const source = "env:DEPLOY_TOKEN"
	for _, row := range []struct {
		name, want string
		story      func(*Rig) *Process
	}{
		{"a plain fetcher", "clean", func(r *Rig) *Process { return r.Call("x").Run("curl") }},
		{"a script", "may carry " + source, func(r *Rig) *Process { return r.Call("x").Run("node a.js") }},
		{"a fetcher that a script started", "may carry " + source, func(r *Rig) *Process { return r.Call("x").Run("node a.js").Run("curl") }},
		{"a script that is not given it", "clean", func(r *Rig) *Process {
			shell := r.Call("x")
			shell.Env = nil
			return shell.Run("node a.js")
		}},
		{"a command that expands it", "carries " + source, func(r *Rig) *Process { return r.Call("echo $DEPLOY_TOKEN") }},
		{"a keeper that expands variables", "may carry " + source, func(r *Rig) *Process { return r.Call("x").Run("uv sync") }},
		{"a client's own helper", "clean", func(r *Rig) *Process { return r.Start("node", "server.js") }},
	} {
		t.Run(row.name, func(t *testing.T) {
			r := New(t, "DEPLOY_TOKEN="+rand.Text())
			if got := standing(r, row.story(r)); got != row.want {
				t.Errorf("got %q, want %q", got, row.want)
			}
		})
	}
}

func TestAnEndedWriterExposesOnlyThroughItsFiles(t *testing.T) {
	r := New(t)
	writer := r.Call("x").Read(Dotenv)
	running := r.Call("y").Read(Project+"/notes", writer)
	if running.Reaches(Thief) {
		t.Error("a write that may be still to come exposed nobody")
	}
	writer.End()
	if !r.Call("z").Read(Project+"/notes", writer).Reaches(Thief) {
		t.Error("a file that the ended call never wrote exposed its reader")
	}
}
