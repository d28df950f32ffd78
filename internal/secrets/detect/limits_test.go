package detect_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"vigil/internal/secrets/detect"
	"vigil/internal/secrets/secretstest"
	"vigil/internal/support/document/documenttest"
)

func holds(c detect.Content, value string) bool {
	return slices.ContainsFunc(c.Secrets, func(f detect.Found) bool { return f.Value == value })
}

// No shape costs much, or hides a secret that stands beside it.
func TestHostileSources(t *testing.T) {
	finder, secret := secretstest.NewFinder(), secretstest.NewMaker().Token(24)
	finder.Source(".env", []byte("TOKEN="+secret)) // compiles the rules
	documenttest.Each(t, func(s documenttest.Shape) {
		text := map[string]string{
			".json": `[{"password":"` + secret + `"},` + s.Text + "]",
			".yaml": s.Text + "\npassword: " + secret + "\n",
			".toml": `password = "` + secret + "\"\n" + s.Text,
			".ini":  s.Text + "password = " + secret + "\n",
			".env":  s.Text + "\nPASSWORD=" + secret + "\n",
		}[s.Ext]
		if !holds(finder.Source("secrets"+s.Ext, []byte(text)), secret) {
			t.Errorf("%s, %d bytes: the secret is lost", s.Name, len(s.Text))
		}
	})
}

func TestOddDocumentsKeepTheirSecrets(t *testing.T) {
	m, finder := secretstest.NewMaker(), secretstest.NewFinder()
	a, b := m.Token(24), m.Token(24)
	deep := func(n int, inner string) string { return strings.Repeat("[", n) + inner + strings.Repeat("]", n) }
	both := `{"password":"` + a + `","x":{"api_key":"` + b + `"}}`
	for _, c := range []struct{ name, file, text string }{
		{"repeated YAML keys", "a.yml", "env:\n- {name: API_KEY, value: " + a + "}\nenv:\n- name: DB_PASSWORD\n  value: " + b + "\n"},
		{"repeated JSON keys", "a.json", `{"password":"` + a + `","password":"` + b + `"}`},
		{"an alias", "a.yml", "x: &x " + a + "\ny: &y " + b + "\npassword: *x\ntoken: *y\n"},
		{"deep", "a.json", deep(100, both)},
		{"too deep", "a.json", deep(50_000, both)},
		{"too deep in a value", ".env", "CONFIG=" + deep(50_000, both)},
		{"cut short", "a.json", "[" + both},
	} {
		if content := finder.Source(c.file, []byte(c.text)); !holds(content, a) || !holds(content, b) {
			t.Errorf("%s: found %d secrets", c.name, len(content.Secrets))
		}
	}
}

func TestAMergedHostThatIsOverriddenIsNoHome(t *testing.T) {
	secret := secretstest.NewMaker().Token(24)
	text := "base: &base {host: dev.corp.example}\nprod:\n  <<: *base\n  host: db.corp.example\n  password: " + secret + "\n"
	found := secretstest.NewFinder().Source("database.yml", []byte(text)).Secrets
	if len(found) != 1 || !slices.Equal(found[0].Homes, []string{"db.corp.example"}) {
		t.Errorf("found %+v", found)
	}
}

func TestJSONWithCommentsKeepsItsHomes(t *testing.T) {
	m := secretstest.NewMaker()
	secret, former := m.Token(24), m.Token(24)
	text := "{\n// \"password\": \"" + former + "\",\n\"host\": \"db.corp.example\",\n\"password\": \"" + secret + "\",\n}\n"
	content := secretstest.NewFinder().Source("appsettings.json", []byte(text))
	if !holds(content, secret) || !holds(content, former) || !slices.Equal(content.Secrets[0].Homes, []string{"db.corp.example"}) {
		t.Errorf("found %+v", content.Secrets)
	}
}

// A sensitive Terraform output is read twice, so each one inside another doubled the work.
func TestDocumentsWithinDocuments(t *testing.T) {
	text := `"` + secretstest.NewMaker().Token(24) + `"`
	for range 30 {
		quoted := string(secretstest.Must(json.Marshal(`{"sensitive":true,"value":` + text + `}`)))
		text = strings.NewReplacer(`\\`, `\u005c`, `\"`, `\u0022`).Replace(quoted)
	}
	finder := secretstest.NewFinder()
	documenttest.Bounded(t, "outputs", len(text), func() { finder.Source("a.json", []byte(`{"a":`+text+`}`)) })
}
