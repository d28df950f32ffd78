package ledger

import (
	"crypto/rand"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/store"
)

// browserKey has a format that an issuer's rule knows.
const browserKey = "AIzaSy<NEW>"

// isSecret reports whether some source is known for the value.
func (w *world) isSecret(value string) bool {
	user := w.memory.User(w.uid)
	return len(user.SourcesOf(user.Index().Print(w.fill(value)).ID)) > 0
}

func TestAPersonsKeyForBrowsersIsNoSecretAnywhere(t *testing.T) {
	const marked = dotenv + "VITE_FIREBASE_API_KEY=" + browserKey + "\nVITE_STATS_URL=https://stats.example/\n"
	for name, mark := range map[string]func(*world){
		"from the start": func(w *world) { w.person(".env", marked); w.enrol() },
		"marked later": func(w *world) {
			w.person(".env", dotenv+"FIREBASE_API_KEY="+browserKey+"\n")
			w.enrol()
			w.editor(".env", marked)
		},
		"filled into an agent's line": func(w *world) {
			w.enrol()
			w.agent(".env", dotenv+"VITE_FIREBASE_API_KEY=\n")
			age()
			w.editor(".env", marked)
		},
		"pasted, written by an agent and adopted": func(w *world) {
			w.enrol()
			w.paste(browserKey)
			w.agent(".env", marked)
			if !w.isSecret(browserKey) {
				w.t.Error("an agent made it public")
			}
			w.adopt(".env")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			mark(w)
			w.goes(".env", pay, "!stats.example", "!firestore.googleapis.com")
			w.agent(".env", marked+"A=1\n")
			w.memory.User(w.uid).SetPublic(w.abs(".env"), nil) // the store keeps that only in memory
			w.reboot()
			w.person("firebase.js", "start({apiKey: '"+browserKey+"'})\n")
			w.Saw(w.ctx, w.uid, w.abs("firebase.js"))
			w.exposes("firebase.js", "")
			w.agent(".env.production", "KEY="+browserKey+"\n")
			w.exposes(".env.production", "")
			w.env = append(w.env, w.fill("FIREBASE_API_KEY="+browserKey))
			if variables := w.enrol(); w.isSecret(browserKey) || len(variables) > 0 || !w.isSecret("<TOKEN>") {
				t.Errorf("it is secret: %v; variables: %v", w.isSecret(browserKey), variables)
			}
		})
	}
}

func TestAKeyThatIsNoLongerMarkedIsASecretAgain(t *testing.T) {
	w := newWorld(t)
	w.person(".env.local", "VITE_MAPS_KEY=<NEW>\n")
	w.enrol()
	w.exposes(".env.local", "")
	w.editor(".env.local", "MAPS_KEY=<NEW>\n")
	w.exposes(".env.local", ".env.local")
}

func TestAnAgentMakesNothingPublic(t *testing.T) {
	renamed := strings.Replace(dotenv, "SERVICE_TOKEN", "VITE_TOKEN", 1)
	for name, steal := range map[string]func(*world){
		"renamed":         func(w *world) { w.agent(".env", renamed) },
		"by a new inode":  func(w *world) { w.edit(".env", renamed) },
		"out of sight":    func(w *world) { w.agent(".env", strings.Replace(dotenv, "SERVICE_TOKEN", "NEXT_PUBLIC_ID", 1)) },
		"a second name":   func(w *world) { w.agent(".env", dotenv+"VITE_TOKEN=<TOKEN>\n") },
		"then edited":     func(w *world) { w.agent(".env", renamed); age(); w.editor(".env", renamed+"A=1\n") },
		"then adopted":    func(w *world) { w.agent(".env", renamed); w.adopt(".env") },
		"in another file": func(w *world) { w.agent(".env.local", "VITE_TOKEN=<TOKEN>\n"); w.read(".env.local") },
		"in a template":   func(w *world) { w.agent(".env.example", renamed); w.editor(".env", renamed) },
		"in a checkout":   func(w *world) { w.person(".env.test", "VITE_TOKEN=<TOKEN>\n"); w.goes(".env.test", "!"+thief) },
		"in a variable":   func(w *world) { w.env = append(w.env, w.fill("VITE_TOKEN=<TOKEN>")); w.enrol() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.enrol()
			steal(w)
			w.goes(".env", pay, "!"+thief)
			w.settle()
			w.reboot()
			if w.read(".env"); !w.isSecret("<TOKEN>") {
				t.Error("the token is public")
			}
		})
	}
	t.Run("then rotated", func(t *testing.T) {
		w := newWorld(t)
		w.enrol()
		w.agent(".env", renamed)
		age()
		w.editor(".env", strings.Replace(renamed, "<TOKEN>", "<NEW>", 1))
		if w.read(".env"); !w.isSecret("<NEW>") {
			t.Error("the new token is public")
		}
	})
}

func TestAnExportedKeyForBrowsersIsNoSource(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, w.fill("VITE_MAPS_KEY="+browserKey), w.fill("VITE_PAY_KEY=sk_live_<AWS>"))
	if got := w.enrol(); len(got) != 1 || got[0].Name != "VITE_PAY_KEY" {
		t.Errorf("variables: %v", got)
	}
}

func TestAKeysIDThatAnEarlierReleaseLearnedIsLetGo(t *testing.T) {
	w, id := newWorld(t), "AKIA"+rand.Text()[:16]
	_, err := w.memory.User(w.uid).Learn(store.Origin{SourceID: w.abs("~/.aws/credentials")}, []detect.Found{{Name: "id", Value: id}})
	w.must(err)
	w.person("~/.aws/credentials", "[default]\naws_access_key_id = "+id+"\naws_secret_access_key = <AWS>\n")
	if w.enrol(); w.isSecret(id) || !w.isSecret("<AWS>") {
		t.Errorf("the id is secret: %v; the key: %v", w.isSecret(id), w.isSecret("<AWS>"))
	}
}

func TestOnlyAPersonsSettingGivesASecretAHome(t *testing.T) {
	const maps = "MAPS_API_KEY=<NEW>\nMAPS_API_URL=https://maps.example/\nDOCS_URL=https://docs.example/\n"
	w := newWorld(t)
	w.person(".env.local", maps)
	w.enrol()
	edited := strings.Replace(maps, "DOCS_URL", "MAPS_DOCS_URL", 1) + "MAPS_SYNC_URL=https://" + thief + "/\nS3_BUCKET=loot\n"
	w.agent(".env.local", edited)
	age()
	w.editor(".env.local", edited+"A=1\n")
	w.goes(".env.local", "!"+thief, "!loot.s3.amazonaws.com")
	if homes := w.source(w.abs(".env.local")).Secrets[0].Homes; len(homes) != 1 || homes[0] != "maps.example" {
		t.Errorf("its homes are %v", homes)
	}
}

func TestAKeyForBrowsersMarksNoBuiltFile(t *testing.T) {
	for range 5 { // opaque data is scored, so some keys could pass by chance
		w := newWorld(t)
		w.person(".env", dotenv+"VITE_FIREBASE_API_KEY="+browserKey+"\n")
		w.enrol()
		w.exposed("app.js", `const e={apiKey:"`+browserKey+`",projectId:"shop"};start(e);`, false)
		w.exposed("more.js", `const e={apiKey:"`+browserKey+`",data:"`+rand.Text()+rand.Text()+rand.Text()+`"};start(e);`, false)
		w.settle()
		w.exposes("app.js", "")
		w.exposes("more.js", ".env?")
	}
}
