package detect

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"vigil/internal/support/document/documenttest"
)

func holds(c Content, value string) bool {
	return slices.ContainsFunc(c.Secrets, func(f Found) bool { return f.Value == value })
}

// No shape costs much, or hides a secret that stands beside it.
func TestHostileSources(t *testing.T) {
	finder, secret := newFinder(), newMaker().token(24)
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
	m, finder := newMaker(), newFinder()
	a, b := m.token(24), m.token(24)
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
	secret := newMaker().token(24)
	text := "base: &base {host: dev.corp.example}\nprod:\n  <<: *base\n  host: db.corp.example\n  password: " + secret + "\n"
	found := newFinder().Source("database.yml", []byte(text)).Secrets
	if len(found) != 1 || !slices.Equal(found[0].Homes, []string{"db.corp.example"}) {
		t.Errorf("found %+v", found)
	}
}

func TestJSONWithCommentsKeepsItsHomes(t *testing.T) {
	m := newMaker()
	secret, former := m.token(24), m.token(24)
	text := "{\n// \"password\": \"" + former + "\",\n\"host\": \"db.corp.example\",\n\"password\": \"" + secret + "\",\n}\n"
	content := newFinder().Source("appsettings.json", []byte(text))
	if !holds(content, secret) || !holds(content, former) || !slices.Equal(content.Secrets[0].Homes, []string{"db.corp.example"}) {
		t.Errorf("found %+v", content.Secrets)
	}
}

// A sensitive Terraform output is read twice, so each one inside another doubled the work.
func TestDocumentsWithinDocuments(t *testing.T) {
	text := `"` + newMaker().token(24) + `"`
	for range 30 {
		quoted := string(must(json.Marshal(`{"sensitive":true,"value":` + text + `}`)))
		text = strings.NewReplacer(`\\`, `\u005c`, `\"`, `\u0022`).Replace(quoted)
	}
	finder := newFinder()
	documenttest.Bounded(t, "outputs", len(text), func() { finder.Source("a.json", []byte(`{"a":`+text+`}`)) })
}

func TestHeadersThatAskForLargeWindows(t *testing.T) {
	withSum := func(text string) string {
		return string(binary.LittleEndian.AppendUint32([]byte(text), crc32.ChecksumIEEE([]byte(text))))
	}
	secret := newMaker().token(36)
	x := indexOf(secret)
	for name, header := range map[string]string{
		"xz, 64 MiB":   "\xfd7zXZ\x00" + withSum("\x00\x01") + withSum("\x02\x00\x21\x01\x1c\x00\x00\x00") + "\x7f",
		"zstd, 32 MiB": "\x28\xb5\x2f\xfd\x00\x78\x08\x00\x00a\xff\xff\xff",
	} {
		const oneWindow = 256 << 10 // as a size of text, it allows 64 MiB more
		documenttest.Bounded(t, name, oneWindow, func() {
			if ids, err := x.FindIn(strings.NewReader(strings.Repeat(header, 50) + zstandard(filler+secret))); len(ids) != 1 {
				t.Errorf("%s: found %v, %v", name, ids, err)
			}
		})
	}
}
