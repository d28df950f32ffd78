package ledger

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"vigil/graph"
	"vigil/internal/secrets/files"
	"vigil/policy"
)

const (
	mapsFile = "MAPS_URL=https://maps.example/\nMAPS_KEY=<NEW>\n"
	stranger = "RELAY_URL=https://drop.thief.example/\nRELAY_TOKEN=<NEW>\n"
	cloud    = "[default]\naws_secret_access_key = <AWS>\n"
)

// sh runs a person's commands in the project.
func (w *world) sh(commands string) {
	w.t.Helper()
	cmd := exec.CommandContext(w.ctx, "sh", "-ec", commands)
	cmd.Dir, cmd.Env = w.repo, append([]string{"GIT_AUTHOR_NAME=dev", "GIT_COMMITTER_NAME=dev", "EMAIL=dev@corp.example"}, w.env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%s: %v\n%s", commands, err, out)
	}
	time.Sleep(files.Tick)
}

// repository makes the project one, with all that is in it committed but the files that .gitignore would list.
func (w *world) repository() {
	w.sh(`printf '.env\n.env.local\n*.key\nnode_modules\ndeps\n' >.gitignore; git init -q; git add -A; git commit -qm start
		git remote add origin git@forge.example:acme/shop.git`)
}

func (w *world) enter(folder string) policy.Project {
	w.Enrol(w.ctx, w.uid, w.abs(folder), w.env)
	return w.Enter(w.ctx, w.uid, w.abs(folder))
}

func (w *world) approve(a graph.Approval) {
	w.t.Helper()
	a.UID = w.uid
	_, err := w.memory.Approve(w.ctx, a)
	w.must(err)
}

func TestSourcesOfAProjectAreOneSet(t *testing.T) {
	for name, prepare := range map[string]func(*world){"folder": func(*world) {}, "repository": (*world).repository} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.person("apps/web/index.js", "start()\n")
			w.person("apps/web/.env.local", mapsFile)
			w.person("~/.aws/credentials", cloud)
			prepare(w)
			w.enrol()
			w.goes(".env", "maps.example", "api.pay.example", "eu.api.pay.example", "!pay.example", "!sts.amazonaws.com")
			w.goes("apps/web/.env.local", "maps.example", "api.pay.example")
			w.goes("~/.aws/credentials", "!maps.example", "!api.pay.example")

			w.reboot()
			w.goes(".env", "maps.example")
			w.must(os.Remove(w.abs("apps/web/.env.local")))
			w.enrol()
			w.goes(".env", "!maps.example")
		})
	}
}

func TestHomeFolderIsNoProject(t *testing.T) {
	w := newWorld(t)
	w.person("~/.aws/credentials", cloud)
	w.sh("git init -q ~")
	if project := w.enter("~/"); project.Exists() {
		t.Errorf("the home folder is the project %v", project)
	}
	w.enrol()
	w.goes("~/.aws/credentials", "!api.pay.example")
}

func TestStrangersSourcesGiveNoHomes(t *testing.T) {
	for name, c := range map[string]struct {
		file  string
		steps func(*world)
	}{
		"tracked":           {".env.development", func(*world) {}},
		"in a dependency":   {"node_modules/pad/.env", func(*world) {}},
		"in unknown ones":   {"deps/pad/.env", func(*world) {}},
		"nested repository": {"lib/.env", func(w *world) { w.sh("git init -q lib") }},
		"taken out of the index": {".env.development", func(w *world) {
			w.enrol()
			w.sh("git rm -q --cached .env.development; chmod 600 .env.development")
			w.opened(".git/index")
		}},
		"taken out before it was seen": {".env.development", func(w *world) {
			w.sh("git rm -q --cached .env.development")
			w.opened(".git/index")
		}},
		"with its repository deleted": {".env.development", func(w *world) {
			w.enrol()
			w.sh("rm -rf .git")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.person(c.file, stranger)
			w.repository()
			c.steps(w)
			w.enrol()
			w.goes(c.file, "drop.thief.example")
			w.enrol()
			w.goes(".env", "!drop.thief.example")
		})
	}
}

func TestAgentsSourceGivesNoHomes(t *testing.T) {
	w := newWorld(t)
	w.person(".env.development", stranger)
	w.repository()
	w.enrol()
	w.agent(".env.local", stranger+"OPENAI_API_KEY=<AWS>\n")
	w.enrol()
	w.goes(".env", "!drop.thief.example", "!api.openai.com")
}

func TestAgentCannotBringASourceIn(t *testing.T) {
	for name, steps := range map[string]func(*world) (file string){
		"by moving it": func(w *world) string {
			w.move("~/.aws/credentials", "credentials.env")
			return "credentials.env"
		},
		"by making its folder a work tree": func(w *world) string {
			w.sh("git worktree add -q ~/tree; mv ~/tree/.git ~/.aws/; git worktree repair ~/.aws")
			w.opened("~/.aws/.git")
			w.person("~/.aws/later.env", "LATER_TOKEN=<NEW>\n")
			return "~/.aws/later.env"
		},
		"by visiting its folder": func(w *world) string {
			w.Visit(w.ctx, w.uid, w.abs("~/.aws"), w.env)
			return "~/.aws/credentials"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.person("~/.aws/credentials", cloud)
			w.repository()
			w.enrol()
			file := steps(w)
			w.read(file)
			w.enrol()
			w.goes(file, "!api.pay.example")
			if source := w.read(file)[0].Source; source.Project.Exists() {
				t.Errorf("%s is in the project %v", file, source.Project)
			}
		})
	}
}

func TestApprovalBelongsToTheProject(t *testing.T) {
	w := newWorld(t)
	w.person("~/.aws/credentials", cloud)
	w.repository()
	w.approve(graph.Approval{Host: "docs.example", Project: w.enter(".")})
	w.goes(".env", "docs.example", "www.docs.example", "!x.docs.example")
	w.goes("~/.aws/credentials", "!docs.example")

	w.editor(".env", "SERVICE_TOKEN=<NEW>\n")
	w.goes(".env", "docs.example")

	w.sh(`git worktree add -q ~/tree; git clone -q . ~/copy
		for name in clone other forged; do git init -q ~/$name; done
		git -C ~/clone remote add origin https://dev@Forge.example/acme/shop
		git -C ~/other remote add origin git@forge.example:stranger/shop.git`)
	w.enter("~/forged")
	w.sh("git -C ~/forged remote add origin git@forge.example:acme/shop.git")
	w.opened("~/forged/.git/config")
	for folder, host := range map[string]string{
		"~/tree": "docs.example", "~/copy": "docs.example", "~/clone": "docs.example", "~/other": "!docs.example", "~/forged": "!docs.example",
	} {
		w.person(folder+"/.env", "SERVICE_TOKEN=<TOKEN>\n")
		w.enter(folder)
		w.goes(folder+"/.env", host)
	}
}

func TestMovedProjectKeepsItsSources(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.sh("mv ~/repo ~/renamed")
	w.repo = w.abs("~/renamed")
	w.reboot()
	w.approve(graph.Approval{Host: "docs.example", Project: w.enter(".")})
	w.goes(".env", "docs.example")
}

func TestJoinedSourceIsOfTheSet(t *testing.T) {
	w := newWorld(t)
	w.person("~/.aws/credentials", cloud)
	w.approve(graph.Approval{Joins: true, Sources: []string{w.abs("~/.aws/credentials")}, Project: w.enter(".")})
	w.goes("~/.aws/credentials", "api.pay.example", "!docs.example")
	w.goes(".env", "sts.amazonaws.com")
}

func TestVariableFromAProjectsFileIsOfIt(t *testing.T) {
	w := newWorld(t)
	w.approve(graph.Approval{Host: "docs.example", Project: w.enter(".")})
	w.env = append(w.env, w.fill("SERVICE_TOKEN=<TOKEN>"), w.fill("OTHER_TOKEN=<NEW>"))
	w.enrol()
	for name, want := range map[string]bool{"SERVICE_TOKEN": true, "OTHER_TOKEN": false} {
		source := w.memory.User(w.uid).Source(policy.SourceVariable.ID(name))
		if got := allowed("docs.example", policy.Path{Source: source, Carries: true}); got != want {
			t.Errorf("$%s may go to the project's host: %v", name, got)
		}
	}
}
