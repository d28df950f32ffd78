package ledger

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"vigil/internal/store"
	"vigil/policy"
)

const (
	openAI    = "api.openai.com"
	openAIKey = "OPENAI_API_KEY=<NEW>\n"
)

func (w *world) review(name string) Adoption {
	w.t.Helper()
	adoption, err := w.Review(w.ctx, w.uid, w.abs(name))
	w.must(err)
	return adoption
}

func (w *world) adopt(name string) {
	w.t.Helper()
	_, err := w.Adopt(w.ctx, w.uid, w.abs(name), w.review(name).Version)
	w.must(err)
}

// edit is an agent's save by rename.
func (w *world) edit(name, text string) {
	w.agent("tmp", text)
	w.move("tmp", name)
	w.settle()
}

// paste is a prompt with a secret in it.
func (w *world) paste(text string, hosts ...string) {
	_, err := w.memory.User(w.uid).Learn(store.Origin{Label: "a prompt", Named: hosts}, w.finder.Output(w.fill(text)))
	w.must(err)
}

func (w *world) source(id string) policy.Source { return w.memory.User(w.uid).Source(id) }

func TestAgentsKeyGivesTheOthersNoHome(t *testing.T) {
	for name, write := range map[string]func(*world){
		"appended":     func(w *world) { w.agent(".env", dotenv+openAIKey) },
		"by rename":    func(w *world) { w.edit(".env", dotenv+openAIKey) },
		"pasted first": func(w *world) { w.paste(openAIKey); w.agent(".env", dotenv+openAIKey) },
		"in a URL":     func(w *world) { w.agent(".env", dotenv+"OPENAI_URL=https://u:<NEW>@"+openAI+"/\n") },
		"in the template": func(w *world) {
			w.agent(".env.example", openAIKey)
			w.editor(".env", dotenv+openAIKey)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.enrol()
			write(w)
			w.goes(".env", pay, db, "!"+openAI)
			alone, _ := w.source(w.abs(".env")).Narrow(func(s policy.Secret) bool { return s.ByAgent })
			if len(alone.Secrets) != 1 || name != "in a URL" && !atHome(alone, openAI) {
				t.Errorf("the agent's key alone: %+v", alone)
			}
			w.editor(".env", dotenv+openAIKey+"A=1\n")
			w.goes(".env", pay, "!"+openAI)
			w.settle()
			w.reboot()
			w.goes(".env", pay, "!"+openAI)
			w.adopt(".env")
			w.goes(".env", pay, openAI, "!"+thief)
		})
	}
}

func TestAgentsKeyInAnotherFile(t *testing.T) {
	w := newWorld(t)
	const bashrc = "export DEPLOY_TOKEN=<AWS>\n"
	w.person("~/.bashrc", bashrc)
	w.enrol()
	w.agent("~/.bashrc", bashrc+"export OPENAI_API_KEY=x<NEW>\n")
	w.goes("~/.bashrc", "!"+openAI)
	w.exposed("api/.env", dotenv+openAIKey, false)
	w.settle()
	w.goes("api/.env", pay, "!"+openAI)
	if said := w.review("api/.env").Files[0]; !slices.ContainsFunc(said.Secrets, func(s AdoptedSecret) bool { return s.From == "~/repo/.env" }) {
		t.Errorf("the copied secrets are not listed: %+v", said)
	}
	w.goes(".env", "!"+openAI)
	w.adopt("api/.env")
	w.goes("api/.env", pay, openAI)
	w.goes(".env", openAI)
	w.goes("~/.bashrc", "!"+openAI)
}

func TestPastedKeyReachesItsOwnService(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.paste(openAIKey)
	w.paste("DEPLOY_TOKEN=<AWS>", "deploy.example")
	w.agent("a/.env", "PORT=1\n"+openAIKey)
	w.agent("b/.env", "DEPLOY_TOKEN=<AWS>\nDEPLOY_URL=https://deploy.example\n"+thiefLine)
	for range 2 {
		w.goes("a/.env", openAI, "!"+thief)
		w.goes("b/.env", "deploy.example", "!"+thief)
		w.reboot()
	}
	w.agent("b/.env", "DEPLOY_TOKEN=<AWS>\nOPENAI_API_KEY=x<NEW>y\n")
	w.goes("b/.env", "!"+openAI)
}

func TestKnownSecretGainsNoHomeFromItsName(t *testing.T) {
	for name, first := range map[string]func(*world){
		"pasted":              func(w *world) { w.paste("DEPLOY_TOKEN=<NEW>") },
		"written by an agent": func(w *world) { w.agent("a/.env", "DEPLOY_TOKEN=<NEW>\n") },
		"removed by a person": func(w *world) {
			w.person("a/.env", "DEPLOY_TOKEN=<NEW>\n")
			w.read("a/.env")
			w.person("a/.env", "A=1\n")
			w.read("a/.env")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			first(w)
			w.agent("a/.env", openAIKey)
			w.goes("a/.env", "!"+openAI)
			w.reboot()
			w.goes("a/.env", "!"+openAI)
		})
	}
}

func TestLaterEnvironmentGainsNothingFromAnAgentsEdit(t *testing.T) {
	const line = "export DEPLOY_TOKEN=<NEW>\n"
	for name, c := range map[string]struct{ file, text, inherited string }{
		"renamed":           {"~/.bashrc", "export " + openAIKey, "OPENAI_API_KEY=<NEW>"},
		"aliased":           {"~/.bashrc", line + "export OPENAI_API_KEY=$DEPLOY_TOKEN\n", "OPENAI_API_KEY=<NEW>"},
		"renamed in .env":   {".env", "OPENAI_API_KEY=<TOKEN>\n", "OPENAI_API_KEY=<TOKEN>"},
		"renamed in a copy": {".env.local", "OPENAI_API_KEY=<TOKEN>\n", "OPENAI_API_KEY=<TOKEN>"},
		"a computed host":   {"~/.bashrc", line + "export DEPLOY_URL=$(cat ~/x)\n", "DEPLOY_URL=https://" + openAI},
		"made to look open": {"~/.bashrc", "export CLIENT_ID=<NEW>\n", "CLIENT_ID=<NEW>"},
		"open in .env":      {".env", "CLIENT_ID=<TOKEN>\n", "CLIENT_ID=<TOKEN>"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.person("~/.bashrc", line)
			w.enrol()
			w.agent(c.file, c.text)
			w.reboot()
			w.env = append(w.env, w.fill("DEPLOY_TOKEN=<NEW>"), w.fill(c.inherited))
			variables := w.enrol()
			inherited, _, _ := strings.Cut(c.inherited, "=")
			if inherited != "DEPLOY_URL" && !slices.ContainsFunc(variables, func(v Variable) bool { return v.Name == inherited }) {
				t.Errorf("%s is no secret: %v", inherited, variables)
			}
			for _, v := range variables {
				if atHome(w.source(v.SourceID), openAI) {
					t.Errorf("%s is at home at %s", v.Name, openAI)
				}
			}
		})
	}
}

func TestAgentsEditNeverEndsASource(t *testing.T) {
	const url = "PAY_URL=https://" + pay + "\n"
	for name, hide := range map[string]func(value string) string{
		"renamed":       func(v string) string { return "CLIENT_ID=" + v },
		"in a comment":  func(v string) string { return "# it was " + v + " before" },
		"in other text": func(v string) string { return "GREETING=hello " + v + " there" },
		"broken":        func(v string) string { return "API TOKEN is not (" + v },
		"base64":        func(v string) string { return "CLIENT_ID=" + base64.StdEncoding.EncodeToString([]byte(v)) },
		"split":         func(v string) string { return "A_ID=" + v[:28] + "\nB_ID=" + v[28:] }, // one piece is sure to hold a block
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.person("a/.env", url+"API_TOKEN=<NEW>\n")
			w.enrol()
			text := url + hide(w.fill("<NEW>")) + "\n"
			for _, step := range []func(){
				func() { w.edit("a/.env", text) },
				func() { w.reboot() },
				func() { w.editor("a/.env", text+"A=1\n") },
				func() { w.adopt("a/.env") },
				func() { w.agent("a/.env", url+"OPENAI_API_KEY=<NEW>\n") },
			} {
				step()
				w.exposes("a/.env", "a/.env")
				w.goes("a/.env", pay, "!"+thief, "!"+openAI)
			}
			w.person("a/.env", text)
			w.exposes("a/.env", "")
		})
	}
}

// Pieces this short match a fingerprint only if they happen to hold one of its blocks.
func TestASecretInShortPiecesGoesToNoStranger(t *testing.T) {
	for _, size := range []int{17, 9, 5} {
		w := newWorld(t)
		w.person("a/.env", "PAY_URL=https://"+pay+"\nAPI_TOKEN=<NEW>\n")
		w.enrol()
		text := "PAY_URL=https://" + pay + "\n"
		for piece := range slices.Chunk([]byte(w.fill("<NEW>")), size) {
			text += fmt.Sprintf("PART%d_ID=%s\n", len(text), piece)
		}
		w.edit("a/.env", text)
		w.goes("a/.env", pay, "!"+thief)
		w.reboot()
		w.goes("a/.env", pay, "!"+thief)
	}
}

func TestHiddenSecretStaysInAnInodeThatIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.agent(".env", "CLIENT_ID=<TOKEN>\n")
	w.move(".env", "blob")
	w.agent(".env", "A=1\n")
	w.exposes("blob", ".env#2")
	w.reboot()
	w.exposes("blob", ".env#2")
}

func TestPaddingDoesNotEndASource(t *testing.T) {
	w := newWorld(t)
	w.person("~/.bashrc", "export API_TOKEN=<NEW>\n")
	w.enrol()
	w.agent("~/.bashrc", strings.Repeat("\n", 4<<20)+"export API_TOKEN=<NEW>\n")
	w.exposes("~/.bashrc", "unknown:the uninspected content of ~/.bashrc, ~/.bashrc")
}

func TestWhatReplacesASecretMayCarryIt(t *testing.T) {
	for name, end := range map[string]func(*world){
		"forget":          func(w *world) { w.must(w.Forget(w.ctx, w.uid, w.abs(".env"))) },
		"a person's edit": func(w *world) { w.editor(".env", "PORT=1\n") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.enrol()
			text := "CLIENT_ID=" + strings.Join(strings.Split(w.fill("<TOKEN>"), ""), "q") + "\n"
			for _, step := range []func(){
				func() { w.edit(".env", text) },
				func() { age(); w.must(os.Chmod(w.abs(".env"), 0o600)) },
				func() { w.edit(".env", text+"A=1\n") },
				func() { w.reboot() },
			} {
				step()
				w.exposes(".env", ".env?")
				w.goes(".env", pay, "!"+thief)
			}
			end(w)
			w.exposes(".env", "")
			w.settle()
			w.reboot()
			w.exposes(".env", "")
		})
	}
}

func TestPlainRemovalFreesAFile(t *testing.T) {
	w := newWorld(t)
	const remote = "[remote \"origin\"]\n\turl = https://%sforge.example/shop.git\n"
	w.person(".git/config", strings.Replace(remote, "%s", "dev:<NEW>@", 1))
	w.person("~/.bashrc", "alias l=ls\nexport API_TOKEN=<AWS>\nexport OTHER_TOKEN=x<DB>\n")
	w.enrol()
	w.exposes(".git/config", ".git/config")
	w.edit(".git/config", strings.Replace(remote, "%s", "", 1))
	w.agent("~/.bashrc", "alias l=ls\nexport OTHER_TOKEN=x<DB>\n")
	if got := w.enrol(); len(got) != 1 || got[0].Name != "OTHER_TOKEN" {
		t.Errorf("variables: %v", got)
	}
	w.agent("~/.bashrc", "alias l=ls\n")
	w.agent(".env", strings.NewReplacer("<TOKEN>", "", "<DB>", "").Replace(dotenv))
	for range 2 {
		for _, name := range []string{".git/config", "~/.bashrc", ".env"} {
			w.exposes(name, "")
		}
		w.reboot()
	}
	w.agent(".env", "CLIENT_ID=<TOKEN>\n")
	w.exposes(".env", ".env")
}

func TestDerivedFileGainsNoHomeWhenItsSourceIsEmptied(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.exposed("blob", cipher, false)
	w.settle()
	for _, step := range []func(){
		func() { w.agent(".env", openAIKey) },
		func() { w.editor(".env", openAIKey+"A=1\n") },
		func() { w.reboot() },
	} {
		step()
		w.read(".env")
		w.goes("blob", "!"+openAI)
	}
}

func TestRenewedTokensDoNotPileUp(t *testing.T) {
	w := newWorld(t)
	for _, value := range []string{"<NEW>", "<AWS>", "x<DB>"} {
		w.agent("a/.env", "OPENAI_API_KEY="+value+"\n")
	}
	w.goes("a/.env", openAI)
	if listed := w.source(w.abs("a/.env")).Secrets; len(listed) != 1 {
		t.Errorf("listed: %+v", listed)
	}
}

func TestAdoptionIsOfWhatWasListed(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	const mailLine = "MAIL_URL=https://mail.example\n"
	w.agent(".env", dotenv+thiefLine)
	w.agent(".env", dotenv+mailLine)
	listed := w.review(".env")
	if len(listed.Files) != 1 || !slices.Equal(listed.Files[0].Hosts, []string{"mail.example"}) || listed.Files[0].Secrets != nil {
		t.Errorf("listed: %+v", listed)
	}
	w.agent(".env", dotenv+mailLine+thiefLine)
	if _, err := w.Adopt(w.ctx, w.uid, w.abs(".env"), listed.Version); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("a later version: %v", err)
	}
	w.goes(".env", "!mail.example", "!"+thief)

	w.agent(".env", dotenv+mailLine)
	w.adopt(".env")
	w.reboot()
	w.editor(".env", dotenv+mailLine+thiefLine)
	w.goes(".env", "mail.example", "!"+thief)

	held, err := os.OpenFile(w.abs(".env"), os.O_WRONLY, 0)
	w.must(err)
	defer held.Close()
	w.opened(".env")
	if _, err := w.Review(w.ctx, w.uid, w.abs(".env")); err == nil || !strings.Contains(err.Error(), "still being written") {
		t.Errorf("a file that is open for writing: %v", err)
	}
}

func TestReviewShowsSettingsAndNoSecret(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	w.agent("~/.npmrc", "registry=https://dev:hunter2@npm.corp.example/\n//npm.corp.example/:_authToken=<NEW>\n_password=hunter2\nnote=<TOKEN>\n")
	w.agent("~/.bashrc", "export LD_PRELOAD=/x.so\nexport DB_PASSWORD=hunter2\n")
	shown, err := json.Marshal(w.review("~/"))
	w.must(err)
	for text, want := range map[string]bool{
		"registry = https://": true, "npm.corp.example": true, "LD_PRELOAD=/x.so": true, "DB_PASSWORD": true,
		"hunter2": false, w.fill("<NEW>"): false, w.fill("<TOKEN>"): false,
	} {
		if strings.Contains(string(shown), text) != want {
			t.Errorf("%q is shown: %v", text, !want)
		}
	}
	w.agent(".env", dotenv+"A_URL=https://<TOKEN>.thief.example\n")
	if _, err := w.Review(w.ctx, w.uid, w.abs(".env")); err == nil || !strings.Contains(err.Error(), "a secret in its name") {
		t.Errorf("a host that spells a secret: %v", err)
	}
}

func TestOnlyAdoptionClearsAuthorship(t *testing.T) {
	w := newWorld(t)
	w.enrol()
	names := []string{".venv/bin/pip", ".venv/lib/pip/a.py", ".venv/lib/derived.py"}
	w.agent(names[0], "code")
	w.agent(names[1], "code")
	w.exposed(names[2], "code", false)
	w.person(".venv/lib/mine.py", "code")
	w.settle()
	written := func(want bool) {
		t.Helper()
		for _, name := range names {
			if w.AgentWrote(w.uid, w.abs(name)) != want {
				t.Errorf("an agent wrote %s: %v", name, !want)
			}
		}
	}
	for _, name := range names {
		_ = w.Forget(w.ctx, w.uid, w.abs(name))
	}
	w.exposes(names[2], "")
	written(true)
	if listed := w.review(".venv"); listed.CodeCount != len(names) {
		t.Errorf("listed: %+v", listed)
	}
	w.adopt(".venv")
	w.settle()
	written(false)
	w.reboot()
	written(false)
}

func TestOnlyTheOwnerOrRootSpeaksForAFile(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("needs root")
	}
	const owner, stranger = 54321, 54322
	w := newWorld(t)
	w.uid = owner
	w.must(os.Chmod(w.home+"/..", 0o755))
	w.must(os.Chmod(w.home, 0o755))
	w.enrol()
	w.exposed("theirs/blob", cipher, false)
	w.agent("theirs/a.py", "code")
	w.person(".env", dotenv+thiefLine)
	w.opened(".env")
	for name, uid := range map[string]int{"theirs": stranger, "theirs/blob": owner, "theirs/a.py": owner, ".env": owner} {
		w.must(os.Chown(w.abs(name), uid, uid))
	}
	w.Enrol(w.ctx, stranger, w.repo, nil)
	if !w.kernel.written[w.ref(".env").ID] {
		t.Error("a stranger's agent cleared the kernel's flag")
	}
	for _, name := range []string{"theirs", "theirs/blob", "theirs/a.py", ".env"} {
		if w.Forget(w.ctx, stranger, w.abs(name)) == nil {
			t.Errorf("a stranger forgot %s", name)
		}
		listed, _ := w.Review(w.ctx, stranger, w.abs(name))
		if adopted, _ := w.Adopt(w.ctx, stranger, w.abs(name), listed.Version); adopted.CodeCount+len(adopted.Files) > 0 {
			t.Errorf("a stranger adopted %s", name)
		}
	}
	w.settle()
	w.exposes("theirs/blob", ".env?")
	w.goes(".env", "!"+thief)
	if !w.AgentWrote(owner, w.abs("theirs/a.py")) {
		t.Error("authorship was cleared")
	}

	w.must(w.Forget(w.ctx, 0, w.abs("theirs")))
	w.exposes("theirs/blob", "")
	listed, err := w.Review(w.ctx, 0, w.abs(".env"))
	w.must(err)
	_, err = w.Adopt(w.ctx, 0, w.abs(".env"), listed.Version)
	w.must(err)
	w.goes(".env", thief)
}
